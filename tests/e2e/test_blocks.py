# SPDX-License-Identifier: GPL-2.0-or-later
"""Capacity Blocks: their start, their fence and their end."""

import datetime
import re
import time

from scenery import (cluster, finish_job, ids_once_up, live_ids, queue, resource, start_job, under,
                     wait_for_polls, wait_until, wait_up)

BLOCK = "cr-0123456789abcdef0"
NODES = "q-st-a-1,q-st-b-1"
# EC2 starts terminating this long before a block's end.
LEAD = 1800


def block_cluster(sandbox):
    """Two resources share the block."""
    box = sandbox(cluster(
        queue(*(resource(name, MinCount=1, MaxCount=1) for name in "ab"),
              CapacityType="CAPACITY_BLOCK",
              CapacityReservationTarget={"CapacityReservationId": BLOCK}),
        own={"Healing": {"BootstrapFailures": 1}}, timeouts={"CapacityBackoff": 1}), start=False)
    return box, box.ec2.reservations[BLOCK]


def timestamp(date):
    return datetime.datetime.fromisoformat(date).timestamp()


def reservations(box):
    """Return the start of each of Slurm's reservations, by its name."""
    return {name: timestamp(start) for name, start in re.findall(
        r"ReservationName=(\S+) StartTime=(\S+)", box.scontrol("-o", "show", "reservation"))}


def wait_for_fence(box, fence):
    box.wait("the fence", lambda: reservations(box) == {f"pcloud-{BLOCK}-ends-{fence}": fence})


def wait_for_maintenance(box):
    wait_until(box, NODES, "in maintenance", lambda node: "MAINTENANCE" in node.state)
    box.wait("the fence to go", lambda: list(reservations(box)) == [f"pcloud-{BLOCK}"])


def minutes_of(box, job):
    hours, minutes, _ = map(int, box.job(job).fields["TimeLimit"].split(":"))
    return 60 * hours + minutes


def test_a_scheduled_block_keeps_jobs_waiting_until_it_is_active(sandbox):
    """R1"""
    box, block = block_cluster(sandbox)
    block.schedule(int(time.time()) + 3600)
    box.start_slurmctld()
    wait_for_maintenance(box)

    job = box.sbatch("-N2", "-t", "5")
    assert box.stop_daemon()
    wait_for_polls(box)
    assert "maint" in box.run("sinfo").stdout and box.job(job).state == "PENDING"
    assert box.ec2.calls("RunInstances") == []

    block.start = int(time.time())
    box.wait_for_job(job, "CONFIGURING", "RUNNING", "COMPLETED")
    wait_up(box, NODES)
    wait_for_fence(box, block.end - LEAD)
    for call in box.ec2.calls("RunInstances"):
        assert call.params["InstanceMarketOptions.MarketType"] == "capacity-block"
        assert BLOCK in call.params.values() and call.outcome == "ok"


def test_near_its_end_only_jobs_that_fit_start_and_then_the_nodes_return_to_maintenance(sandbox):
    """R2"""
    box, block = block_cluster(sandbox)
    block.end = int(time.time()) + LEAD + 3600
    box.start_slurmctld()
    wait_up(box, NODES)
    wait_for_fence(box, block.end - LEAD)
    too_long = box.sbatch("-t", "30", "--hold")
    open_ended = box.sbatch("--hold", script="exec sleep 600")
    assert 55 <= minutes_of(box, open_ended) < 60

    # As if they had queued for 45 minutes.
    block.end -= 2700
    wait_for_fence(box, block.end - LEAD)
    box.scontrol("release", f"{too_long},{open_ended}")
    box.wait_for_job(open_ended, "RUNNING")
    assert 10 <= minutes_of(box, open_ended) < 15
    box.run("srun", "-t", "5", "true")
    assert box.job(too_long).state == "PENDING"

    block.end -= 420
    box.wait("the warning",
             lambda: f"Capacity Block {BLOCK} is ending" in box.job_output(open_ended))

    block.end = int(time.time()) + LEAD
    wait_for_maintenance(box)
    wait_until(box, NODES, "off",
               lambda node: node.state & {"POWERED_DOWN", "DOWN"} == {"POWERED_DOWN"})
    wait_for_polls(box)
    assert live_ids(box) == [] and len(box.ec2.all_instances()) == 2
    assert "failed to boot" not in box.log()


def test_the_fence_and_our_limits_follow_an_extension_once_it_is_paid(sandbox):
    """R3"""
    box, block = block_cluster(sandbox)
    block.end = int(time.time()) + LEAD + 3600
    box.start_slurmctld()
    instances = sorted(ids_once_up(box, NODES))
    fence = block.end - LEAD
    wait_for_fence(box, fence)
    fitted, changed = start_job(box), start_job(box)
    # Slurm cannot keep apart two updates of one instant, so pcloudd's own must be over.
    box.wait("the limit of a running job", lambda: minutes_of(box, changed) ==
             (fence - timestamp(box.job(changed).fields["StartTime"])) // 60)
    box.scontrol("update", f"job={changed}", "timelimit=20")

    block.extend(7200, paid=False)
    wait_for_polls(box)
    assert list(reservations(box).values()) == [fence] and minutes_of(box, fitted) < 60

    block.extend(0)
    wait_for_fence(box, fence + 7200)
    box.wait("the limit to grow", lambda: 175 <= minutes_of(box, fitted) < 180)
    assert minutes_of(box, changed) == 20 and live_ids(box) == instances
    assert finish_job(box, fitted).restarts == 0


def test_a_block_that_leaves_the_file_takes_its_reservation_with_it(sandbox):
    box, block = block_cluster(sandbox)
    block.schedule(int(time.time()) + 3600)
    box.start_slurmctld()
    wait_for_maintenance(box)

    box.run("pcloud", "apply", "--yes", box.stage(under(
        "DRAIN", cluster(queue(*(resource(name, MinCount=1, MaxCount=1) for name in "ab"))))))

    wait_up(box, NODES)
    assert reservations(box) == {}
