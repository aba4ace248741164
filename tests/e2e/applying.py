# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of `pcloud apply` share."""

import yaml

from sandbox.slurm_conf import release

RESTARTS = release() < (23, 11)


def with_own(path, **keys):
    document = yaml.safe_load(path.read_text())
    document["Pcloud"].update(keys)
    path.write_text(yaml.safe_dump(document))
    return path


def apply(box, path, *options, check=True):
    return box.run("pcloud", "apply", "--yes", *options, path, check=check, timeout=120)


def start_apply(box, path):
    with (box.paths.logs / "apply.log").open("w") as output:
        return box.spawn("pcloud", "apply", "--yes", path, stdout=output, stderr=output)


def wait_until_said(box, text):
    log = box.paths.logs / "apply.log"
    return box.wait(f"apply to say {text!r}", lambda: text in (said := log.read_text()) and said)


def reservations(box):
    records = [dict(word.partition("=")[::2] for word in line.split())
               for line in box.scontrol("-o", "show", "reservations").splitlines()]
    return {each["ReservationName"]: each["Nodes"] for each in records if "Nodes" in each}


def status(box):
    return box.run("pcloud", "status").stdout
