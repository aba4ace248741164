# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to keep watch on a cluster in which nothing happens."""

import functools
import subprocess
import time
from dataclasses import dataclass
from typing import Iterator

from . import meter
from .report import Options, Row
from .resume import Load, start_jobs
from .rig import CLOUD_POLL, Rig, on_rig, require

_REST_SECONDS = 2 * CLOUD_POLL


@dataclass(frozen=True)
class Look:
    cpu: float
    peak_mib: float


def fill(rig: Rig, nodes: int) -> None:
    start_jobs(rig, Load(1, nodes))
    rig.verify(nodes)


def _our_look(nodes: int, options: Options, rig: Rig) -> Look:
    """A pcloudd that starts must read its store, all of Slurm's nodes and every full record."""
    require(rig.box.stop_daemon(15), "pcloudd did not end")
    listed = rig.ec2.full_records_listed
    child = rig.box.spawn(*meter.perf_record(options.perf) if options.perf else [], "pcloudd",
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    rig.box.wait("a full listing", lambda: rig.ec2.full_records_listed >= listed + nodes
                 and all(call.outcome for call in rig.ec2.calls), 300)
    daemon = rig.daemon()
    look = Look(meter.settled_cpu_seconds(daemon), meter.peak_mib(daemon))
    rig.verify(nodes)
    if options.perf:
        rig.box.stop_daemon(15)
        child.wait()
        rig.box.run("pcloudd", "--detach")
    return look


def _their_look(nodes: int, rig: Rig) -> Look:
    result = rig.box.run("/usr/bin/time", "--format=%U %S %M", *rig.baseline_command, "look",
                         env=rig.baseline_environment, timeout=600)
    require(result.stdout.startswith(f"{nodes} bound, 0 stray"), f"the baseline: {result.stdout}")
    user, system, kib = map(float, result.stderr.split()[-3:])
    return Look(user + system, kib / 1024)


def _looks(nodes: int, options: Options, rig: Rig) -> tuple[list[Look], list[Look]]:
    fill(rig, nodes)
    ours = options.samples(3, lambda: _our_look(nodes, options, rig))
    rig.box.stop_daemon(15)
    return ours, options.baseline_samples(1, lambda: _their_look(nodes, rig))


def looks(nodes: int, options: Options) -> tuple[list[Look], list[Look]]:
    """Return pcloud's and the baseline's. No plugin is loaded, as it would restart pcloudd."""
    return on_rig(functools.partial(_looks, nodes, options), nodes, plugin=False)


def full_look(nodes: int, options: Options) -> Iterator[Row]:
    ours, theirs = looks(nodes, options)
    yield Row(f"A full look at {nodes:,} nodes with instances, CPU", "s",
              [each.cpu for each in ours], [each.cpu for each in theirs], 0.5)
    yield Row("- memory", "MiB", [each.peak_mib for each in ours],
              [each.peak_mib for each in theirs], 50)


def _shares_of_a_core(pids: list[int], seconds: float) -> list[float]:
    before = [meter.cpu_seconds(pid) for pid in pids]
    time.sleep(seconds)
    return [100 * (meter.cpu_seconds(pid) - used) / seconds for pid, used in zip(pids, before)]


def _rest(options: Options, rig: Rig) -> list[list[float]]:
    pids = [rig.daemon()]
    if options.baseline:
        watcher = rig.box.spawn(*rig.baseline_command, "watch", CLOUD_POLL,
                                env=rig.baseline_environment)
        require(watcher.stdout and watcher.stdout.readline(), "the baseline did not look")
        pids.append(watcher.pid)
    meter.settled_cpu_seconds(pids[0])
    with meter.profiled(pids[0], options.perf):
        shares = options.samples(1, lambda: _shares_of_a_core(pids, _REST_SECONDS))
    rig.verify(0)
    return shares


def at_rest(nodes: int, options: Options) -> Iterator[Row]:
    shares = on_rig(functools.partial(_rest, options), nodes)
    yield Row(f"At rest with {nodes:,} nodes defined, share of a core", "%",
              [each[0] for each in shares], [each[1] for each in shares if each[1:]], 0.5)
