# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the benchmarks that are named, or all of them."""

import argparse
import gc
import sys
from pathlib import Path

from .cases import TABLES, Case
from .report import Options, Row, table
from .rig import WorkNotDone


def _read_arguments() -> tuple[set[str], Options]:
    names = [name for cases in TABLES.values() for name in cases]
    parser = argparse.ArgumentParser("bench", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter,
                                     epilog="\n  ".join(["cases:", *names]))
    parser.add_argument("cases", nargs="*", metavar="CASE", help="a name, or the start of several")
    parser.add_argument("-n", "--repeat", type=int, metavar="N", help="take N samples of each")
    parser.add_argument("-B", "--no-baseline", action="store_true", help="measure only pcloud")
    parser.add_argument("--perf", type=lambda name: Path(name).absolute(), metavar="FILE",
                        help="record pcloudd with perf during the last sample")
    arguments = parser.parse_args()
    if arguments.repeat is not None and arguments.repeat < 1:
        parser.error("N must be 1 or more")
    chosen: set[str] = set()
    for word in arguments.cases or [""]:
        matches = [word] if word in names else [name for name in names if name.startswith(word)]
        if not matches:
            parser.error(f"there is no case '{word}'")
        chosen.update(matches)
    return chosen, Options(arguments.repeat, not arguments.no_baseline, arguments.perf)


def _print_table(title: str, cases: dict[str, Case], options: Options) -> bool:
    """Return whether all the work was done. A target that is missed is no failure."""
    rows: list[Row] = []
    all_done = True
    for name, case in cases.items():
        print(f"Running {name}", file=sys.stderr)
        try:
            rows += case(options)
        except WorkNotDone as error:
            print(f"bench: {name}: {error}", file=sys.stderr)
            all_done = False
    if rows:
        print(f"## {title}\n\n{table(rows)}\n", flush=True)
    return all_done


def main() -> int:
    chosen, options = _read_arguments()
    # A collection that went through botocore's model would hold up the emulator's answers.
    gc.freeze()
    done = [_print_table(title, {name: cases[name] for name in cases if name in chosen}, options)
            for title, cases in TABLES.items()]
    return 0 if all(done) else 1


if __name__ == "__main__":
    sys.exit(main())
