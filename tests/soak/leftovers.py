# SPDX-License-Identifier: GPL-2.0-or-later
"""What a cluster without jobs or faults must come to be rid of."""

import re
from typing import Iterator

from sandbox.cluster import Sandbox

_STATE_FILES = re.compile(r"store\.db(-journal)?|job-table|cluster-id|hosts|consoles/[^/]+\.log|"
                          r"run/[^/]+/(socket|lock|pid)")
# Slurm 22.05 leaves NOT_RESPONDING on a node that was resumed while powered down. PLANNED is its
# backfill scheduler's mark, which can outlast the plan.
_OFF = {"IDLE", "CLOUD", "POWERED_DOWN", "NOT_RESPONDING", "PLANNED"}


def leftovers(box: Sandbox) -> Iterator[str]:
    spare = {each.id: each for each in box.ec2.all_instances()
             if each.state not in ("shutting-down", "terminated")}
    for name, node in box.nodes().items():
        if "-st-" not in name:
            in_order = "POWERED_DOWN" in node.state and node.state <= _OFF
        else:
            instance = box.ec2.instance_at(node.addr)
            in_order = node.up and instance is not None and bool(spare.pop(instance.id, None))
        if not in_order:
            yield f"node {name} is {'+'.join(sorted(node.state))} at {node.addr} {node.reason}"
    for instance in spare.values():
        yield f"instance {instance.id} at {instance.address} is {instance.state}"
    for name in re.findall(r"ReservationName=(\S+)", box.scontrol("show", "reservations")):
        yield f"reservation {name} is left"
    for pid, name in box.primary.processes().items():
        if name.startswith("pcloud") and pid != box.daemon_pid():
            yield f"process {pid}, {name}, is left"
    for path in box.paths.state.rglob("*"):
        if not path.is_dir() and not _STATE_FILES.fullmatch(str(path.relative_to(box.paths.state))):
            yield f"file {path} is left"
