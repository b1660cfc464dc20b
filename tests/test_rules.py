"""Active hours, reminders and arming."""

import json
from datetime import datetime
from pathlib import Path

import pytest
from commands import json_lines
from servers import write_site
from time_lapse import Recording, hour, outcomes

from scd_edge.io.hours import is_within


@pytest.mark.quick
@pytest.mark.parametrize(
    ("period", "inside", "outside"),
    [
        ("18:00-08:00", ["1 18:00", "2 07:59"], ["1 17:59", "2 08:00"]),
        ("Mon-Fri 9.00 \N{EN DASH} 17:30", ["2 09:00", "6 17:29"], ["1 12:00", "7 12:00"]),
        ("sat, sunday", ["7 00:00", "1 23:59"], ["2 00:00", "6 23:59"]),
        ("fri-sun 22:00-06:00", ["2 05:00", "6 22:00"], ["6 05:00", "2 22:00"]),
        ("00:00-24:00", ["1 00:00", "3 23:59"], []),
    ],
)
def test_hours(period, inside, outside):
    """The 1st is a Sunday."""
    dates = [datetime.strptime(f"2026-03-{text}", "%Y-%m-%d %H:%M") for text in inside + outside]
    assert [is_within([period], d) for d in dates] == [True] * len(inside) + [False] * len(outside)


@pytest.mark.quick
def test_a_zones_hours_hold_alerts_back_and_reminders_go_on_after_a_restart(peer):
    mat = {"points": "0.55,0.6, 0.72,0.6, 0.72,0.85, 0.55,0.85", "title": "The mat"}
    zones = {"mat": mat | {"hours": ["mon", "sun 10:00-16:00"]}}
    usual = {"hours": "02:00-09:00", "remind_every": 7200, "zones": zones}
    Path("site.yaml").write_text(json.dumps({"defaults": usual}))
    record, options = Recording(), ("--config", "site.yaml", "--webhook", f"{peer.url}/hook")
    lines = json_lines(record("...##..#####", *options)) + json_lines(record("#####..", *options))
    told = [(hour(line["time_iso"]), line["type"], "reminder" in line) for line in lines]
    assert told == [
        (10, "new", False),
        (12, "update", True),
        (14, "update", True),
        (18, "end", False),
    ]
    assert outcomes() == ["restored", "restored"]
    share = lines[0]["shares"]["mat"]
    assert 0.2 < share < 0.7
    assert [post["text"] for post in peer.posts[2:]] == [
        "yard, The mat: an object appeared at 07:00 and is still there. "
        f"{share:.0%} of The mat has changed.",
        "yard, The mat: an object appeared at 07:00 and was taken away at 18:00.",
    ]


@pytest.mark.slow
def test_arming_and_a_dismissal_over_mqtt_outlast_a_restart(start, peer, broker):
    def send(command, payload):
        count = len(heard.on("/result"))
        heard.client.publish(f"scd/box/yard/{command}/set", payload)
        return json.loads(run.until(lambda: heard.on("/result")[count:])[0])

    def state():
        return json.loads(heard.last("/state") or "{}")

    heard, site = broker.listen(), write_site(broker, {"yard": f"{peer.url}/mjpeg"})
    run = start(*site)
    run.until(lambda: state().get("sees"))
    assert "send ON or OFF" in send("arm", "perhaps")["error"]
    assert send("arm", "OFF")["done"]
    peer.yard.box = True
    (box,) = run.until(lambda: state()["changes"])
    assert (state()["armed"], run.lines, heard.on("/alert")) == (False, [], [])
    send("arm", "on")
    run.told("new change")
    send("dismiss", box)
    run.told("new change", "end dismissed")
    send("arm", "OFF")
    run.stop()
    assert [json.loads(alert)["event_type"] for alert in heard.on("/alert")] == ["new"]

    run = start(*site).shows("clear")
    for peer.yard.box in (False, True):  # both looks are normal now
        run.watch_for(10)
    assert (state()["armed"], state()["changes"]) == (False, [])
    assert len(json.loads(run.request("api/cameras/yard/events")[1])) == 1
    assert send("undo", "PRESS")["done"]
    run.until(lambda: state()["changes"] == [box])
    assert run.lines == []
    send("arm", "ON")
    run.told("new change")
    peer.yard.box = False
    run.told("new change", "end restored")
    assert {line["id"] for line in heard.events()} == {box}
