# SPDX-License-Identifier: GPL-2.0-or-later
"""Includes point one way, as docs/architecture.md says."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BELOW = {
    "util": set(),
    "config": {"util"},
    "aws": {"config", "util"},
    "slurm": {"config", "util"},
    "policy": {"config", "util"},
    "engine": {"policy", "aws", "slurm", "config", "util"},
}
PROGRAMS = ["ready", "resume", "suspend", "plugins/*", "tools/*"]
# Other people's headers, and the only directories that may include them.
HOMES = {"slurm/": ("lib/slurm/", "plugins/"), "curl/": ("lib/aws/",), "libxml/": ("lib/aws/",),
         "sqlite3": ("lib/engine/",), "yaml": ("lib/config/",)}
WITHOUT_IO = {"inttypes.h", "limits.h", "stdbool.h", "stddef.h", "stdint.h", "stdlib.h", "string.h"}


def may_include(top, path, name):
    """Whether the source at PATH, below TOP, may include NAME."""
    part = "/".join(path.parts[:2 if path.parts[0] in ("lib", "plugins", "tools") else 1])
    found = [each for each in (top / path.parent / name, top / "lib" / name) if each.is_file()]
    if not found:
        return (part != "lib/policy" or name in WITHOUT_IO) and all(
            str(path).startswith(homes) for start, homes in HOMES.items() if name.startswith(start))
    header = found[0].resolve()
    if header.is_relative_to(top / part) or header.parent == top / "lib":
        return True
    layers = BELOW[path.parts[1]] if path.parts[0] == "lib" else BELOW
    return any(header.is_relative_to(top / "lib" / layer) for layer in layers)


def wrong_includes(top):
    sources = [path for part in ("lib/*", *PROGRAMS) for path in top.glob(f"{part}/**/*.[ch]")]
    assert sources
    return [(str(path.relative_to(top)), name) for path in sources
            for name in re.findall(r'(?m)^\s*#\s*include\s*["<](.*?)[">]', path.read_text())
            if not may_include(top, path.relative_to(top), name)]


def test_includes_point_one_way():
    assert {path.parent.name for path in SOURCE.glob("lib/*/*.c")} == set(BELOW)
    assert wrong_includes(SOURCE) == []


@pytest.mark.parametrize("source, name", [
    ("lib/util/a.c", '"config/b.h"'),
    ("lib/policy/a.h", "<aws/b.h>"),
    ("lib/aws/deep/a.c", '"../../engine/b.h"'),
    ("lib/engine/a.c", '"../../tools/agent/b.h"'),
    ("tools/pcloud/apply/a.c", '"../../agent/b.h"'),
    ("ready/a.c", '"../resume/b.h"'),
    ("lib/policy/a.c", "<unistd.h>"),
    ("lib/engine/a.c", "<slurm/slurm.h>"),
])
def test_a_wrong_include_is_found(tmp_path, source, name):
    headers = [f"{each}/b.h" for each in ("lib/config", "lib/aws", "lib/engine", "tools/agent",
                                          "resume")]
    for path in (*headers, source):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"#include {name}\n" if path == source else "")
    assert wrong_includes(tmp_path.resolve()) == [(source, name[1:-1])]
