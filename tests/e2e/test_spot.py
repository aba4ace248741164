# SPDX-License-Identifier: GPL-2.0-or-later
"""Spot instances: what their agents publish, and what follows EC2's warnings."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from scenery import (FAST_START, cluster, finish_job, ids_once_up, power_up, queue, resource,
                     start_job, wait_for_log, wait_for_polls, wait_for_reason, wait_replaced,
                     wait_until)

ONE = "q-dy-c-1"
BOTH = "q-dy-c-[1-2]"
EARLY_SIGNAL = "--interrupt-signal=USR1"
# Slurm's own, so that a job which waits out its delay fails the test.
USUAL_REQUEUE_DELAY = "AuthInfo=cred_expire=120"
# The first run lasts until it is signalled; any other ends at once.
SCRIPT = """\
run=${{SLURM_RESTART_COUNT:-0}}
trap 'echo TERM >> story; exit 0' TERM
trap 'echo USR1 >> story; {on_usr1}' USR1
echo "run $run" >> story
while [ "$run" = 0 ]; do sleep 0.2; done
"""


def spot(subnets=("subnet-0000000a",), **keys):
    return cluster(queue(resource(**keys), CapacityType="SPOT", subnets=subnets),
                   own=FAST_START)


def boot(box, hostlist):
    return [box.ec2.instances[each] for each in power_up(box, hostlist)]


def story(box):
    path = box.paths.work / "story"
    return path.read_text().splitlines() if path.exists() else []


def start_story(box, *options, on_usr1=":"):
    job = box.sbatch(*options, script=SCRIPT.format(on_usr1=on_usr1))
    box.wait("the job to begin", lambda: story(box) == ["run 0"])
    return job


def wait_drained(box, hostlist, reason):
    return wait_until(box, hostlist, f"drained for {reason!r}",
                      lambda node: "DRAIN" in node.state and reason in node.reason)


def wait_requeued(box, job, timeout=60):
    box.wait(f"job {job} to be requeued", lambda: box.job(job).restarts, timeout)


def agent_pid(box, instance):
    return box.machines.pid_of(instance, "pcloud-agent")


@pytest.mark.parametrize("capacity_type, name", [("SPOT", "spot"), ("ONDEMAND", "on-demand")])
def test_the_environment_file_describes_the_instance(sandbox, capacity_type, name):
    box = sandbox(cluster(queue(resource(), CapacityType=capacity_type)))
    [instance] = boot(box, ONE)
    path = Path(f"/proc/{agent_pid(box, instance)}/root/run/pcloud/environment")
    assert path.read_text().splitlines() == [
        f"PCLOUD_INSTANCE_ID={instance.id}", "PCLOUD_INSTANCE_TYPE=c5.large",
        f"PCLOUD_ZONE={instance.subnet.zone}", f"PCLOUD_CAPACITY_TYPE={name}"]
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o644, 0o755)


def test_the_environment_file_follows_the_note(sandbox):
    box = sandbox(cluster(timeouts={"HeadNode": 30}), plugin=False)
    [instance] = boot(box, ONE)
    path = Path(f"/proc/{agent_pid(box, instance)}/root/run/pcloud/environment")
    box.stop_daemon()
    for deadline, ending in ((1900000000, "=reserved\nPCLOUD_DEADLINE=1900000000\n"),
                             (0, "=reserved\n")):
        box.scontrol("update", f"nodename={ONE}",
                     f'extra={{"pcloud_capacity":"reserved","pcloud_deadline":{deadline}}}')
        box.wait(f"the file to end in {ending!r}", lambda: path.read_text().endswith(ending))


def test_a_notice_on_two_nodes_requeues_their_job_once(sandbox):
    box = sandbox(spot(), overrides=USUAL_REQUEUE_DELAY)
    instances = boot(box, BOTH)
    job = start_story(box, "-N2")
    dependant = box.sbatch(f"--dependency=afterok:{job}", script="echo dependant >> story")

    noticed = time.monotonic()
    for instance in instances:
        box.machines.warn_of_interruption(instance)
    for name in box.hostnames(BOTH):
        assert re.fullmatch(r"Spot interruption at 2\d{3}-\S+Z \[pcloud\]",
                            wait_for_reason(box, name, "Spot interruption"))
    wait_requeued(box, job)
    assert time.monotonic() - noticed < 10

    box.wait_for_job(dependant, "COMPLETED")
    assert story(box) == ["run 0", "TERM", "run 1", "dependant"]
    assert box.job(job).restarts == 1
    box.wait("the instances to end", lambda: all(each.ended for each in instances))


def test_a_notice_for_one_part_requeues_a_heterogeneous_job_whole(sandbox):
    box = sandbox(spot(), overrides=USUAL_REQUEUE_DELAY)
    boot(box, "q-dy-c-[1-3]")
    job = start_story(box, "--exclusive", "-w", ONE, ":", "--exclusive")
    box.machines.warn_of_interruption(box.instance_of(box.job(job + 1).node_list))
    box.wait("the job to run again", lambda: story(box) == ["run 0", "TERM", "run 1"])
    assert (box.job(job).restarts, box.job(job + 1).restarts) == (1, 1)


def test_a_job_that_ends_on_its_early_signal_is_requeued_then(sandbox):
    box = sandbox(spot(), overrides=USUAL_REQUEUE_DELAY)
    [instance] = boot(box, ONE)
    job = start_story(box, EARLY_SIGNAL, on_usr1="exit 0")
    box.machines.warn_of_interruption(instance)
    wait_requeued(box, job, timeout=40)
    assert box.wait_for_job(job, "COMPLETED").restarts == 1
    assert story(box) == ["run 0", "USR1", "run 1"]


@pytest.mark.long
def test_a_job_that_outlasts_its_early_signal_has_a_minute_whatever_befalls_pcloudd(sandbox):
    box = sandbox(spot(), overrides=USUAL_REQUEUE_DELAY)
    [instance] = boot(box, ONE)
    job = start_story(box, EARLY_SIGNAL)
    noticed = time.monotonic()
    box.machines.warn_of_interruption(instance)
    box.wait("the signal", lambda: "USR1" in story(box))
    signalled = time.monotonic()
    box.stop_daemon()

    wait_requeued(box, job, timeout=90)
    assert noticed + 60 <= time.monotonic() < signalled + 75
    assert box.wait_for_job(job, "COMPLETED").restarts == 1
    assert story(box) == ["run 0", "USR1", "TERM", "run 1"]


def test_a_new_pcloudd_lets_a_requeued_job_run_again(sandbox):
    box = sandbox(spot(), overrides=USUAL_REQUEUE_DELAY)
    [instance] = boot(box, ONE)
    job = start_story(box)
    box.machines.warn_of_interruption(instance)
    wait_requeued(box, job)
    box.stop_daemon()
    assert box.wait_for_job(job, "COMPLETED").restarts == 1
    assert story(box) == ["run 0", "TERM", "run 1"]


def test_a_job_that_cannot_be_requeued_runs_on(sandbox):
    box = sandbox(spot())
    [instance] = boot(box, ONE)
    job = start_job(box, "--no-requeue")
    box.machines.warn_of_interruption(instance)
    wait_for_log(box, f"job {job} is interrupted, and cannot be requeued")
    wait_for_polls(box)
    assert instance.alive and finish_job(box, job).restarts == 0
    box.wait("the instance to end", lambda: instance.ended)
    assert box.log().count("is interrupted") == 1


def test_the_hook_runs_once_and_waits_for_no_controller(sandbox):
    box = sandbox(spot(), site_files={
        "the hook; true": '#!/bin/sh\necho "hook ran with $# arguments"\nexec sleep 600\n'})
    box.machines.agent_options = ["--interruption-hook", str(box.paths.etc / "the hook; true")]
    box.machines.restart_agents = True
    [instance] = boot(box, ONE)
    start_job(box, "--no-requeue")

    box.primary.freeze()
    box.machines.warn_of_interruption(instance)
    box.wait("the hook", lambda: "hook ran with 0 arguments" in box.console(instance))
    box.primary.thaw()
    wait_drained(box, ONE, "Spot interruption")

    os.kill(agent_pid(box, instance), signal.SIGKILL)
    box.wait("the next agent to see the notice",
             lambda: box.console(instance).count("warning: Spot interruption at") == 2)
    wait_for_polls(box, 1)
    assert box.console(instance).count("hook ran") == 1


def test_the_drain_waits_for_a_controller_that_is_away(sandbox):
    box = sandbox(spot(), overrides="MessageTimeout=4")
    [instance] = boot(box, ONE)
    job = start_job(box)
    box.stop_slurmctld()
    box.machines.warn_of_interruption(instance)
    box.wait("the agent to fail", lambda: "the controller is silent" in box.console(instance))
    box.start_slurmctld()
    wait_requeued(box, job)
    wait_for_log(box, f"job {job} is interrupted")


def test_the_next_launch_avoids_the_pool(sandbox):
    box = sandbox(spot(subnets=("subnet-0000000a", "subnet-0000000b"), MinCount=1, MaxCount=1))
    old = box.ec2.instances[ids_once_up(box, "q-st-c-1")[0]]
    box.machines.warn_of_interruption(old)
    new = box.ec2.instances[wait_replaced(box, "q-st-c-1", old.id)]
    assert new.market == "spot" and new.subnet.id != old.subnet.id
    wait_for_log(box, f"avoiding Spot c5.large in {old.subnet.id}")


@pytest.mark.parametrize("drains", [True, False])
def test_a_rebalance_requeues_nothing_but_a_later_notice_does(sandbox, drains):
    box = sandbox(spot(DrainOnRebalance=drains))
    [instance] = boot(box, ONE)
    job = start_story(box)
    box.machines.recommend_rebalance(instance)
    box.wait("the agent to see it", lambda: "Spot rebalance" in box.console(instance))
    if drains:
        wait_drained(box, ONE, "Spot rebalance")
    wait_for_polls(box)
    assert ("DRAIN" in box.node(ONE).state) == drains
    assert (box.job(job).state, story(box)) == ("RUNNING", ["run 0"])

    box.machines.warn_of_interruption(instance)
    wait_requeued(box, job)
    wait_for_log(box, f"job {job} is interrupted")
