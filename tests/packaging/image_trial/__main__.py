# SPDX-License-Identifier: GPL-2.0-or-later
"""Each trial runs in namespaces of its own, which have no route out."""

import sys
from pathlib import Path

from sandbox import isolation

from . import boot, offline
from .roots import Places

TRIALS = {"apt": offline.try_apt, "dnf": offline.try_dnf, "boot": boot.try_boot}


def run(name: str, places: Places) -> bool:
    def trial() -> int:
        TRIALS[name](places)
        return 0
    print(f"=== {name}")
    return isolation.run_isolated(trial) == 0


def main(work: str, build: str, *names: str) -> int:
    if unknown := set(names) - set(TRIALS):
        print(f"check_image.sh: there is no trial '{unknown.pop()}'", file=sys.stderr)
        return 2
    results = [run(name, Places(Path(work), Path(build).resolve())) for name in names or TRIALS]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


sys.exit(main(*sys.argv[1:]))
