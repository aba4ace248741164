# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the benchmarks that are named, or all of them."""

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Callable, Iterable

from sandbox.aws.model import ec2_model

from . import fast_start, growth, hook_latency, resume, watching
from .report import HEADING, Options, Row
from .resume import Load
from .rig import WorkNotDone

CASES: dict[str, Callable[[Options], Iterable[Row]]] = {
    "first-request-1000": partial(hook_latency.compare, 1000),
    "first-request-10000": partial(hook_latency.compare, 10_000),
    "resume-1000": partial(resume.compare, Load(1, 1000), wall_target=0.5),
    "resume-5000": partial(resume.compare, Load(1, 5000), wall_target=1.2, cpu_target=0.4),
    "resume-200-jobs": partial(resume.compare, Load(200, 4, 10), wall_target=0.6, calls_target=10),
    "full-look": partial(watching.full_look, 10_000),
    "at-rest": partial(watching.at_rest, 10_000),
    "steady": partial(watching.steady, 10_000),
    "growth-nodes": partial(growth.compare, "nodes", Load(1, 5000), Load(1, 50_000)),
    "growth-resources": partial(growth.compare, "resources", Load(50, 10, 50), Load(500, 10, 500)),
    "throttled-1000": partial(resume.throttled, Load(1, 1000, throttled=True)),
    "throttled-200-jobs": partial(resume.throttled, Load(200, 4, 10, throttled=True)),
    "fast-start": fast_start.compare,
}


def main() -> int:
    parser = argparse.ArgumentParser("bench", description=__doc__,
                                     epilog=f"Cases: {' '.join(CASES)}")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="a name, or the start of several")
    parser.add_argument("-n", "--repeat", type=int, metavar="N", help="take N samples of each")
    parser.add_argument("-B", "--no-baseline", action="store_true", help="measure only pcloud")
    parser.add_argument("--perf", type=lambda name: Path(name).absolute(), metavar="FILE",
                        help="record pcloudd with perf during the last sample")
    arguments = parser.parse_args()
    names = []
    for word in arguments.cases or [""]:
        matches = [word] if word in CASES else [name for name in CASES if name.startswith(word)]
        if not matches:
            parser.error(f"there is no case '{word}'")
        names += matches
    options = Options(arguments.repeat, not arguments.no_baseline, arguments.perf)
    # Once, and not in each sandbox.
    ec2_model()
    print(HEADING)
    status = 0
    for name in names:
        try:
            for row in CASES[name](options):
                print(row, flush=True)
        except WorkNotDone as error:
            print(f"bench: {name}: {error}", file=sys.stderr)
            status = 1
    return status


sys.exit(main())
