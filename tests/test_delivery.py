"""Outboxes, and their delivery to a real HTTP server that refuses, fails or dawdles."""

import random
import socket
import threading
import time
from contextlib import closing, suppress
from functools import partial
from types import SimpleNamespace

import pytest
from servers import wait_until

from scd_edge.monitor.settings import Areas
from scd_edge.service.config import WebhookSettings
from scd_edge.service.receivers import delivery, webhook
from scd_edge.service.store import outbox as outbox_module
from scd_edge.service.store.database import Database
from scd_edge.service.store.state import State, StoredEvent

pytestmark = pytest.mark.quick

STATUS = SimpleNamespace(title="Yard", areas=Areas())


def announce(state, *texts, camera="yard"):
    """Each text is an event's id and a line's type, such as "a new"."""
    for id_, type_ in map(str.split, texts):
        line = {"kind": "camera", "state": "offline", "camera": camera, "since": 0, "time": 1}
        state.commit([StoredEvent(line | {"id": id_, "type": type_}, None, 0)])


def told(lines):
    return [f"{line['id']} {line['type']}" for line in lines]


class Site:
    """The stores of two cameras, and their way to a webhook."""

    def __init__(self, url, folder=None):
        self.yard, self.shed = State(Database(folder)), State(Database(None))
        cameras = [
            SimpleNamespace(
                name=name,
                subscribe=partial(state.add_receiver, bounded=True),
                status=lambda: STATUS,
            )
            for name, state in (("yard", self.yard), ("shed", self.shed))
        ]
        self.dispatcher = delivery.Dispatcher([webhook.Webhook(WebhookSettings(url=url))], cameras)
        self.outbox = self.yard.outboxes["webhook"]
        self.dispatcher.start()

    def close(self):
        self.dispatcher.close()
        self.yard.database.close()


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    for name, seconds in (("FIRST_RETRY_S", 0.005), ("LONGEST_RETRY_S", 0.02)):
        monkeypatch.setattr(delivery, name, seconds)


@pytest.fixture
def site(peer):
    with closing(Site(peer.url)) as site:
        yield site


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_refused_line_is_kept_and_does_not_get_the_last_word(peer, tmp_path, status):
    tried = []
    peer.hook_status = lambda line: tried.append(line) or (status if len(tried) == 1 else 200)
    with closing(Site(peer.url, tmp_path)) as site:
        announce(site.yard, "a new", "b new", "a end")
        wait_until(lambda: not len(site.outbox))
    with closing(Site(peer.url, tmp_path)) as site:
        (entry,) = site.outbox.refused()
        assert (told([entry.line]), entry.refusal) == (["a new"], f"it answered {status}")
        site.outbox.resend()
        wait_until(lambda: not len(site.outbox))
        assert site.yard.database.rows("SELECT * FROM outbox") == []
    assert told(tried) == ["a new", "b new", "a end", "a new", "a end"]


@pytest.mark.parametrize("status", [302, 401, 403, 404, 408, 415, 429, 500, 503])
def test_a_failure_of_every_event_sets_none_aside(site, peer, status):
    tried, lines = [], ["a new", "b new", "a end", "c new"]
    peer.hook_status = lambda line: tried.append(line) or (status if len(tried) < 14 else 200)
    announce(site.yard, *lines)
    wait_until(lambda: not len(site.outbox))
    assert (told(peer.posts)[-4:], site.outbox.refused()) == (lines, [])
    assert len(peer.posts) <= (5 if status in (403, 404, 415, 500) else 4)


@pytest.mark.parametrize("status", [404, 500])
def test_an_event_that_alone_fails_lets_others_by_and_is_tried_again(site, peer, status):
    peer.hook_status = lambda line: status if line["id"] == "a" else 200
    announce(site.yard, "a new", "a end", "b new", "b end", "c new")
    wait_until(lambda: told(peer.posts) == ["b new", "b end", "c new"])
    peer.hook_status = 200
    wait_until(lambda: told(peer.posts)[-2:] == ["a new", "a end"])


def test_one_cameras_slow_event_holds_up_no_other_camera(site, peer):
    gate = threading.Event()
    peer.hook_status = lambda line: (line["camera"] == "shed" or gate.wait(30)) and 200
    announce(site.yard, "a new")
    announce(site.shed, "b new", camera="shed")
    wait_until(lambda: told(peer.posts) == ["b new"], 5)
    gate.set()


def test_an_answer_that_comes_a_byte_at_a_time_is_cut_off(monkeypatch):
    def dawdle():
        with listener.accept()[0] as connection, suppress(OSError):
            for _ in range(1000):
                connection.send(b"H")
                time.sleep(0.02)

    monkeypatch.setattr(webhook, "ANSWER_WITHIN_S", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=dawdle, daemon=True).start()
        hook = webhook.Webhook(WebhookSettings(url=f"http://127.0.0.1:{listener.getsockname()[1]}"))
        started_s = time.monotonic()
        with pytest.raises(delivery.DeliveryError, match="no answer in"):
            hook.deliver(SimpleNamespace(to_dict=dict))
        assert time.monotonic() - started_s < 5


@pytest.mark.parametrize(("failures", "has_failed"), [(2, False), (99, True)])
def test_a_run_with_no_store_tries_again_as_it_ends_and_admits_a_loss(peer, failures, has_failed):
    tried = []
    peer.hook_status = lambda line: tried.append(line) or (503 if len(tried) <= failures else 200)
    with closing(Site(peer.url)) as site:
        announce(site.yard, "a new")
        site.dispatcher.drain(threading.Event())
    assert (site.dispatcher.has_failed, len(peer.posts)) == (has_failed, not has_failed)


@pytest.mark.parametrize(("live", "kept"), [(True, "cde"), (False, "abcde")])
def test_only_a_live_cameras_outbox_drops_lines_and_it_says_so(monkeypatch, caplog, live, kept):
    monkeypatch.setattr(outbox_module, "MAX_LINES", 3)
    state = State(Database(None))
    outbox = state.add_receiver("webhook", threading.Event(), bounded=live)
    announce(state, *(f"{id_} new" for id_ in "abcde"))
    assert (outbox.dropped, "up to event a" in caplog.text) == (5 - len(kept), live)
    for each in (outbox, state.add_receiver("webhook", threading.Event(), bounded=live)):
        assert "".join(entry.event for entry in each.first_of_each_event()) == kept


def test_reminders_do_not_pile_up_for_a_receiver_that_is_down():
    state = State(Database(None))
    up, down = (state.add_receiver(name, threading.Event(), True) for name in ("up", "down"))
    announce(state, "a new")
    for _ in range(3):
        up.delivered(up.first())
        state.commit([StoredEvent(state.open["a"].line | {"reminder": True}, None, 0)])
    assert (len(up), len(down), "reminder" in down.first().line) == (1, 1, False)


@pytest.mark.parametrize("seed", range(20))
def test_whatever_is_refused_and_resent_every_line_arrives_and_the_last_comes_last(seed):
    rng, state, heard = random.Random(seed), State(Database(None)), []
    reopen = partial(state.add_receiver, "webhook", threading.Event(), bounded=True)
    outbox = reopen()
    lines = [f"{id_} {type_}" for type_ in ("new", "update", "end") for id_ in "abc"]
    announce(state, *lines)
    while len(outbox) or outbox.refused():
        entry = outbox.first()
        if rng.random() < 0.2:  # perhaps while that one is on its way
            outbox.resend(rng.choice([None, ["a"], ["b", "c"]]))
        if entry and rng.random() < 0.3:
            outbox.set_aside(entry, "no")
        elif entry:
            heard += told([entry.line])
            outbox.delivered(entry)
        if rng.random() < 0.2:
            outbox = reopen()
    assert set(heard) == set(lines)
    assert dict(map(str.split, heard)) == dict.fromkeys("abc", "end")
    assert state.database.rows("SELECT * FROM outbox") == []
