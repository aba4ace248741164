# SPDX-License-Identifier: GPL-2.0-or-later
"""One pcloudd, what it holds, and how much of that counts as growth."""

import contextlib
import os
import re
import struct
import subprocess
import time
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Iterator

from sandbox import layout
from sandbox.cluster import Sandbox

KIB = 1024
# What may be added between the end of the warm-up and the end of the soak, however long that is.
HEAP_GROWTH = 16 * KIB
RESIDENT_GROWTH = 1024 * KIB
# SQLite keeps statements, and pages of the store up to the size of its cache.
SQLITE_STATEMENTS = 512 * KIB
SQLITE_CACHE = 2000 * KIB
KEPT_CONNECTIONS = 16
_SAMPLES = 25


@dataclass(frozen=True)
class Vitals:
    heap: int  # given out by malloc, to all but SQLite
    sqlite: int
    resident: int  # anonymous pages, in memory or swapped out
    store: int
    descriptors: int  # but for the connections
    connections: int  # to EC2, and alive
    threads: int


class Daemon:
    """Runs in the foreground, as under systemd, with heap_probe.c inside."""

    def __init__(self, box: Sandbox) -> None:
        self._store = box.paths.state / "store.db"
        self._numbers = box.paths.root / "heap"
        self._numbers.write_bytes(bytes(16))
        probe = box.paths.root / "heap_probe.so"
        box.run("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-pthread", "-o", probe,
                Path(__file__).resolve().with_name("heap_probe.c"), "-ldl")
        # What is freed into a thread's cache would count as given out.
        self._process = box.spawn(
            "pcloudd", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            env={"LD_PRELOAD": str(probe), "HEAP_PROBE": str(self._numbers),
                 "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"})
        self._proc = Path("/proc", str(self._process.pid))
        box.wait("pcloudd", lambda: self.check_alive() and "in control" in box.log())

    def check_alive(self) -> bool:
        if (status := self._process.poll()) is not None:
            raise layout.SandboxError(f"pcloudd has ended with status {status}")
        return True

    def cpu_seconds(self) -> float:
        fields = (self._proc / "stat").read_text().rpartition(") ")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def vitals(self) -> Vitals:
        """Return the least of each over several polls, which leaves out work in progress."""
        samples = []
        for _ in range(_SAMPLES):
            time.sleep(0.2)
            self.check_alive()
            samples.append(astuple(self._sample()))
        return Vitals(*(min(column) for column in zip(*samples)))

    def _sample(self) -> Vitals:
        heap, sqlite = struct.unpack("qq", self._numbers.read_bytes())
        if heap <= 0 or sqlite <= 0:
            raise layout.SandboxError("the probe in pcloudd does not report")
        status = dict(re.findall(r"(\w+):\s+(\d+)", (self._proc / "status").read_text()))
        to_ec2 = self._sockets_to_ec2()
        files = list(self._open_files())
        to_ec2 |= self._sockets_to_ec2()
        connections = sum(each in to_ec2 for each in files)
        return Vitals(heap, sqlite, (int(status["RssAnon"]) + int(status["VmSwap"])) * KIB,
                      self._store.stat().st_size, len(files) - connections, connections,
                      int(status["Threads"]))

    def _sockets_to_ec2(self) -> set[str]:
        rows = map(str.split, (self._proc / "net/tcp").read_text().splitlines()[1:])
        return {f"socket:[{row[9]}]" for row in rows
                if row[2].endswith(f":{layout.EC2_PORT:04X}") and row[3] == "01"}

    def _open_files(self) -> Iterator[str]:
        for link in (self._proc / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                yield os.readlink(link)


def growth(warm: Vitals, last: Vitals) -> Iterator[str]:
    """Say in what ways LAST is not flat."""
    limits = [
        ("bytes of heap", last.heap, warm.heap + HEAP_GROWTH),
        ("bytes in SQLite", last.sqlite, min(last.store, SQLITE_CACHE) + SQLITE_STATEMENTS),
        ("resident bytes outside SQLite", last.resident - last.sqlite,
         warm.resident - warm.sqlite + RESIDENT_GROWTH),
        ("descriptors", last.descriptors, warm.descriptors),
        ("connections to EC2", last.connections, KEPT_CONNECTIONS),
        ("threads", last.threads, warm.threads)]
    for what, amount, limit in limits:
        if amount > limit:
            yield f"pcloudd has {amount:,} {what}, and flat would be {limit:,} at most"
