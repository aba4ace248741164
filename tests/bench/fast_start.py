# SPDX-License-Identifier: GPL-2.0-or-later
"""How long after its last node registers a batch job begins, with FastStart and without.

Registration is timed by slurmctld's log, and the beginning by the job's first command. The jobs
are submitted a few seconds apart, so that they meet Slurm's 30 s pass at different points.
"""

import re
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from typing import Iterator

from sandbox.cluster import Sandbox

from .report import Options, Row
from .rig import isolated

SAMPLES = 8
JOB_SIZE = 2
SPACING = 30 / SAMPLES
CLUSTER = """
Pcloud: {{FastStart: {fast}}}
Scheduling:
  SlurmQueues:
    - Name: q
      Networking: {{SubnetIds: [subnet-0000000a]}}
      ComputeResources: [{{Name: c, InstanceType: c5.large, MaxCount: {size}}}]
"""


def delay_of(box: Sandbox, job: int) -> float:
    nodes = box.hostnames(box.wait_for_job(job, "COMPLETED").node_list)
    registrations = {name: datetime.fromisoformat(stamp).timestamp() for stamp, name in re.findall(
        r"^\[(\S+)\] Node (\S+) now responding", box.slurmctld_log(), re.MULTILINE)}
    return float(box.job_output(job)) - max(registrations[name] for name in nodes)


def _delays(fast: bool) -> list[float]:
    box = Sandbox(CLUSTER.format(fast=fast, size=SAMPLES * JOB_SIZE))
    box.start_slurmctld()
    jobs = []
    for sample in range(SAMPLES):
        nodes = f"q-dy-c-[{sample * JOB_SIZE + 1}-{(sample + 1) * JOB_SIZE}]"
        jobs.append(box.sbatch("-w", nodes, script="date +%s.%N"))
        time.sleep(SPACING)
    delays = [delay_of(box, job) for job in jobs]
    box.close()
    return delays


def _isolated_delays(fast: bool) -> list[float]:
    return isolated(lambda: _delays(fast))


def compare(_options: Options) -> Iterator[Row]:
    # Both mostly wait.
    with ProcessPoolExecutor(2) as pool:
        on, off = pool.map(_isolated_delays, (True, False))
    yield Row("From the last registration to a job's start, with FastStart", "s", on)
    yield Row("- without", "s", off)
