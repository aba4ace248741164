# SPDX-License-Identifier: GPL-2.0-or-later
"""From the exec of ResumeProgram until every node of its jobs has an instance."""

import functools
import time
from dataclasses import dataclass
from typing import Iterator, Optional

from sandbox.aws.throttle import Throttle

from . import meter
from .report import Options, Row
from .rig import LATENCY, HookRun, Rig, on_rig, require


@dataclass(frozen=True)
class Load:
    """Jobs of one size, that fill a cluster."""

    jobs: int
    job_size: int
    resources: int = 1
    throttled: bool = False

    @property
    def nodes(self) -> int:
        return self.jobs * self.job_size

    def __str__(self) -> str:
        return (f"One job of {self.nodes:,} nodes" if self.jobs == 1 else
                f"{self.jobs} jobs of {self.job_size} nodes over {self.resources} resources"
                ) + ", throttled" * self.throttled

    def floor(self) -> float:
        """Each resource takes a call. They go side by side, as far as their bucket allows."""
        size, refill = Throttle().request_limits["RunInstances"]
        return LATENCY + self.throttled * max(self.resources - size, 0) / refill


@dataclass(frozen=True)
class Resume:
    wall: float
    cpu: float
    peak_mib: float
    launch_calls: int
    emulator_cpu: float
    emulator_lateness: float


def start_jobs(rig: Rig, load: Load) -> HookRun:
    partitions = ",".join(rig.box.run("sinfo", "-h", "-o", "%R").stdout.split())
    rig.box.sbatch(f"--nodes={load.job_size}", "--exclusive", f"--partition={partitions}",
                   *[f"--array=1-{load.jobs}"] * (load.jobs > 1))
    return rig.await_hook()


def _measure(load: Load, options: Options, baseline: bool, rig: Rig) -> Resume:
    daemon = None if baseline else rig.daemon()
    cpu = -meter.settled_cpu_seconds(daemon) if daemon else 0.0
    if load.throttled:
        rig.box.ec2.throttle()
    with meter.profiled(daemon or 0, options.perf if daemon else None):
        own_cpu = time.process_time()
        hook = start_jobs(rig, load)
        own_cpu = time.process_time() - own_cpu
        launches = rig.calls("RunInstances")
        cpu += meter.settled_cpu_seconds(daemon) if daemon else 0.0
    rig.verify(load.nodes)
    require(len(rig.calls("RunInstances")) == len(launches) and not rig.other_hooks_ran(),
            "Slurm split the jobs between several resumes")
    # pcloudd's own look may come a moment before the hook.
    began = min(hook.began, launches[0].time)
    return Resume(hook.ended - began, cpu + hook.cpu,
                  hook.peak_mib + (meter.peak_mib(daemon) if daemon else 0), len(launches), own_cpu,
                  rig.ec2.lateness)


def measure(load: Load, options: Options, baseline: bool = False) -> Resume:
    return on_rig(functools.partial(_measure, load, options, baseline), load.nodes, load.resources,
                  baseline)


def compare(load: Load, options: Options, wall_target: float, cpu_target: Optional[float] = None,
            calls_target: Optional[int] = None) -> Iterator[Row]:
    ours = options.samples(3 if load.throttled else 5, lambda: measure(load, options))
    theirs = options.baseline_samples(3, lambda: measure(load, options, baseline=True))

    def row(work: str, unit: str, figure: str, target: Optional[float] = None,
            floor: Optional[float] = None) -> Row:
        return Row(work, unit, [getattr(each, figure) for each in ours],
                   [getattr(each, figure) for each in theirs], target, floor)
    yield row(str(load), "s", "wall", wall_target, load.floor())
    yield row("- launch calls", "", "launch_calls", calls_target, load.resources)
    if not load.throttled:
        yield row("- CPU", "s", "cpu", cpu_target)
        yield row("- memory", "MiB", "peak_mib")
        yield Row("- the emulator's CPU", "s", [each.emulator_cpu for each in ours])
        yield Row("- the emulator's worst delay", "s", [each.emulator_lateness for each in ours])
