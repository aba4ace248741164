# SPDX-License-Identifier: GPL-2.0-or-later
"""What a running process has used, as the kernel tells it."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path
from typing import Iterator, Optional

_STILLNESS = 0.3


def _stat(directory: Path) -> list[str]:
    """Return the fields of proc(5)'s stat from the third on."""
    return (directory / "stat").read_text().rpartition(") ")[2].split()


def cpu_seconds(pid: int) -> float:
    """Count all its threads, and the children that it has waited for."""
    children = sum(map(int, _stat(Path(f"/proc/{pid}"))[13:15])) / os.sysconf("SC_CLK_TCK")
    # The clock that clock_getcpuclockid() gives, which Python lacks.
    return time.clock_gettime(~pid << 3 | 2) + children


def peak_mib(pid: int) -> float:
    [kib] = re.findall(r"^VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    return int(kib) / 1024


def is_busy(pid: int) -> bool:
    try:
        return any(_stat(task)[0] in "RD" for task in Path(f"/proc/{pid}/task").iterdir())
    except (FileNotFoundError, ProcessLookupError):
        return True


def settled_cpu_seconds(pid: int) -> float:
    """Wait for PID to finish what it is doing, so that work put off is counted too."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        before = cpu_seconds(pid)
        time.sleep(_STILLNESS)
        if cpu_seconds(pid) - before < 0.001 and not is_busy(pid):
            return cpu_seconds(pid)
    raise TimeoutError(f"process {pid} does not come to rest")


def perf_record(output: Path) -> list[str]:
    return ["perf", "record", "--quiet", "--freq=2000", "--call-graph=dwarf", f"--output={output}"]


@contextlib.contextmanager
def profiled(pid: int, output: Optional[Path]) -> Iterator[None]:
    if output is None:
        yield
        return
    # perf obeys its first order only once it is recording.
    with subprocess.Popen([*perf_record(output), f"--pid={pid}", "--control=fd:0,1"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as perf:
        assert perf.stdin and perf.stdout
        perf.stdin.write(b"ping\n")
        perf.stdout.readline()
        try:
            yield
        finally:
            perf.send_signal(signal.SIGINT)
            perf.wait()
