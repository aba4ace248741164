# SPDX-License-Identifier: GPL-2.0-or-later
"""The throttled resumes on the simulator's time, where half an hour takes seconds."""

import os
import re
import subprocess
from pathlib import Path
from typing import Iterator

from .report import Options, Row
from .resume import NEAR_THE_FLOOR
from .rig import require

_RESULT = re.compile(r"ok \d+ - (.+): ([\d.]+) s, floor ([\d.]+) s, .* (\d+) launch calls")


def throttled(_options: Options) -> Iterator[Row]:
    program = Path(os.environ.get("PCLOUD_BUILD", "build"), "tests/sim/throttled")
    require(program.exists(), f"{program} is missing: `make bench` builds it")
    result = subprocess.run([program], stdout=subprocess.PIPE, text=True)
    for work, seconds, floor, calls in _RESULT.findall(result.stdout):
        yield Row(work.capitalize(), "s", [float(seconds)], (), NEAR_THE_FLOOR * float(floor),
                  float(floor))
        yield Row("- launch calls, refused ones too", "", [int(calls)])
    require(result.returncode == 0 and _RESULT.search(result.stdout),
            f"the simulator says:\n{result.stdout}")
