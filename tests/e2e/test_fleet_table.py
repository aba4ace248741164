# SPDX-License-Identifier: GPL-2.0-or-later
"""FleetStatusTable: the fleet's status in ParallelCluster's DynamoDB item."""

import itertools
import re
from datetime import datetime, timezone

import pytest

from scenery import (cluster, end_daemon, live_ids, wait_bound, wait_down, wait_for_log,
                     wait_for_polls)

TABLE = "parallelcluster-demo"
NODE = "q-st-c-1"
TIME = "lastStatusUpdatedTime"


def start(sandbox, prepare=lambda box: None):
    box = sandbox(cluster(MinCount=1, MaxCount=2, own={"FleetStatusTable": TABLE}),
                  records_only=True, start=False)
    prepare(box)
    box.start_slurmctld()
    return box


def start_running(sandbox):
    box = start(sandbox)
    wait_bound(box, NODE)
    wait_for_status(box, "RUNNING")
    return box


def item(box):
    return box.ec2.add_table(TABLE).get("COMPUTE_FLEET", {})


def field(box, name):
    return item(box).get("Data", {}).get("M", {}).get(name, {}).get("S")


def put_data(box, data):
    with box.ec2.lock:
        box.ec2.add_table(TABLE)["COMPUTE_FLEET"] = {
            **item(box), "Id": {"S": "COMPUTE_FLEET"}, "Data": data}


def put_status(box, status):
    now = datetime.now(timezone.utc).isoformat(" ", "microseconds")
    put_data(box, {"M": {"status": {"S": status}, TIME: {"S": now}}})


def wait_for_status(box, status):
    box.wait(f"the table to say {status}", lambda: field(box, "status") == status)


def statuses_written(box):
    def status(values):
        return (values[":data"]["M"]["status"] if ":data" in values else values[":status"])["S"]
    written = [status(call.arguments["ExpressionAttributeValues"])
               for call in box.ec2.calls("UpdateItem") if call.result is not None]
    return [each for each, _ in itertools.groupby(written)]


def local_status(box):
    return box.run("pcloud", "fleet", "status").stdout.strip()


def wait_for_local_status(box, status):
    box.wait(f"the fleet to be {status}", lambda: local_status(box) == status)


def wait_for_complaint(box, code):
    box.wait(f"{code} in the status", lambda: f"cannot use FleetStatusTable: (Code:{code})"
             in box.run("pcloud", "status", check=False).stdout)


def lose_store(box):
    box.stop_slurmctld()
    end_daemon(box)
    files = list(box.paths.state.glob("*.db*"))
    assert files
    for path in files:
        path.unlink()


def test_the_item_is_created_and_follows_the_commands(sandbox):
    box = start_running(sandbox)
    assert "FleetStatusTable" not in box.warnings
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}\+00:00", field(box, TIME))
    assert abs(datetime.now(timezone.utc) - datetime.fromisoformat(field(box, TIME))).seconds < 120

    item(box)["Note"] = item(box)["Data"]["M"]["note"] = {"S": "theirs"}
    box.run("pcloud", "fleet", "stop")
    wait_for_status(box, "STOPPED")
    assert live_ids(box) == []
    box.run("pcloud", "fleet", "start")
    wait_for_status(box, "RUNNING")
    assert (item(box)["Note"], field(box, "note")) == ({"S": "theirs"}, "theirs")
    assert all(call.arguments["ConsistentRead"] for call in box.ec2.calls("GetItem"))

    writes = len(box.ec2.calls("UpdateItem"))
    wait_for_polls(box)
    assert len(box.ec2.calls("UpdateItem")) == writes


def test_requests_are_obeyed_at_the_first_read(sandbox):
    box = start_running(sandbox)
    with box.ec2.hold("TerminateInstances") as gate:
        put_status(box, "STOP_REQUESTED")
        gate.wait()
        wait_for_status(box, "STOPPING")
    wait_for_status(box, "STOPPED")
    assert live_ids(box) == []
    wait_down(box, NODE, "fleet is stopped")

    put_status(box, "START_REQUESTED")
    box.wait("a new instance", lambda: live_ids(box))
    wait_for_status(box, "RUNNING")
    assert statuses_written(box) == ["RUNNING", "STOPPING", "STOPPED", "STARTING", "RUNNING"]
    assert sum("_REQUESTED" in str(call.result) for call in box.ec2.calls("GetItem")) == 2


def test_the_item_shows_protected_mode(sandbox):
    box = sandbox(cluster(MinCount=1, MaxCount=1, timeouts={"CapacityBackoff": 600}, own={
        "FleetStatusTable": TABLE, "Healing": {"BootstrapFailures": 1}}), records_only=True)
    [instance] = wait_bound(box, NODE)
    box.ec2.terminate(instance, "Client.InstanceInitiatedShutdown")
    wait_for_status(box, "PROTECTED")
    put_status(box, "START_REQUESTED")
    wait_for_status(box, "RUNNING")


def test_a_request_between_a_read_and_a_write_is_not_lost(sandbox):
    box = start_running(sandbox)
    with box.ec2.hold("UpdateItem") as gate:
        box.run("pcloud", "fleet", "stop")
        [write] = gate.wait()
        put_status(box, "START_REQUESTED")
    wait_for_status(box, "RUNNING")
    assert write.outcome == "ConditionalCheckFailedException"
    assert local_status(box) == "RUNNING"
    assert "cannot use FleetStatusTable" not in box.log()


def test_a_write_that_is_sent_twice_is_no_error(sandbox):
    box = start_running(sandbox)
    box.ec2.lose_replies("UpdateItem")
    put_status(box, "STOP_REQUESTED")
    wait_for_status(box, "STOPPED")
    assert [call.outcome for call in box.ec2.calls("UpdateItem")[1:3]] == [
        "lost", "ConditionalCheckFailedException"]
    assert "cannot use FleetStatusTable" not in box.log()


@pytest.mark.parametrize("code, prepare", [
    ("ResourceNotFoundException", lambda box: box.ec2.tables.clear()),
    ("AccessDeniedException", lambda box: box.ec2.fail("GetItem", "AccessDeniedException")),
    ("InvalidItem", lambda box: put_data(box, {"M": {"status": {"N": "1"}}})),
])
def test_an_unusable_table_is_shown_and_stops_nothing(sandbox, code, prepare):
    box = start(sandbox, prepare)
    wait_for_complaint(box, code)
    wait_bound(box, NODE)

    box.ec2.clear_switches()
    put_data(box, {"M": {"note": {"S": "theirs"}}})
    wait_for_status(box, "RUNNING")
    assert field(box, "note") == "theirs"
    box.wait("the complaint to go",
             lambda: "FleetStatusTable" not in box.run("pcloud", "status", check=False).stdout)
    assert box.log().count("cannot use FleetStatusTable") == 1


def test_a_request_is_obeyed_once_while_writes_are_denied(sandbox):
    box = start_running(sandbox)
    box.ec2.fail("UpdateItem", "AccessDeniedException")
    put_status(box, "STOP_REQUESTED")
    wait_for_local_status(box, "STOPPED")
    wait_for_complaint(box, "AccessDeniedException")

    box.run("pcloud", "fleet", "start")
    wait_for_local_status(box, "RUNNING")
    assert box.stop_daemon()
    wait_for_polls(box)
    assert (local_status(box), field(box, "status")) == ("RUNNING", "STOP_REQUESTED")

    put_status(box, "STOP_REQUESTED")
    wait_for_local_status(box, "STOPPED")


def test_a_first_start_waits_for_a_table_that_says_stopped(sandbox):
    def prepare(box):
        put_status(box, "STOPPED")
        box.ec2.hold("GetItem")
    box = start(sandbox, prepare)
    wait_for_polls(box)
    box.ec2.clear_switches()
    wait_down(box, NODE, "fleet is stopped")
    wait_for_local_status(box, "STOPPED")
    wait_for_status(box, "STOPPED")
    assert box.ec2.calls("RunInstances") == []
    assert "RUNNING" not in statuses_written(box)

    put_status(box, "START_REQUESTED")
    wait_bound(box, NODE)


@pytest.mark.parametrize("readable", [True, False])
def test_a_lost_store_does_not_start_a_stopped_fleet(sandbox, readable):
    box = start_running(sandbox)
    put_status(box, "STOP_REQUESTED")
    wait_for_status(box, "STOPPED")
    wait_down(box, "q-st-c-1,q-dy-c-1", "fleet is stopped")
    lose_store(box)
    if not readable:
        box.ec2.fail("GetItem", "AccessDeniedException")
    box.start_slurmctld()
    wait_for_polls(box)
    wait_for_local_status(box, "STOPPED")
    wait_for_log(box, "that the fleet was stopped")
    assert len(box.ec2.all_instances()) == 1
