import dataclasses
import logging
import pickle
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.server import HURRIED, Reply, Server
from yieldcast.core import http
from yieldcast.core.errors import HostDownError, HttpError
from yieldcast.core.http import Client

FILE = bytes(range(256)) * 40
ANSWER = {"answer": list(range(100))}
FAULTS = [429, 500, 503, "html", "stall", "drip", "cut", "drop"]
QUICK = dataclasses.replace(HURRIED, silence=0.25, failures=3)


@pytest.fixture
def server():
    with Server() as server:
        server.route("/file", FILE)
        server.route("/json", ANSWER)
        yield server


@pytest.fixture
def client():
    with Client(QUICK) as client:
        yield client


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_does_not_change_the_answer(server, client, fault):
    server.fail("json", fault)
    server.fail("file", fault)
    assert client.get_json(f"{server.url}/json") == ANSWER
    assert client.get_range(f"{server.url}/file", 300, 900) == FILE[300:900]
    assert len(server.log) >= 4


@pytest.mark.parametrize("fault", [503, "html", "cut", "drop"])
def test_retries_are_bounded_and_secrets_stay_out_of_errors_and_logs(server, client, fault, caplog):
    caplog.set_level(logging.DEBUG)
    server.fail("json", fault, forever=True)
    secret = "hush" + "hush"
    address = server.url.replace("//", f"//me:{secret}@") + f"/json?sig={secret}"
    with pytest.raises(HttpError, match="/json") as failure:
        client.get_json(address, {"apikey": secret})
    assert [request.params for request in server.log] == [{"sig": secret, "apikey": secret}] * 4
    assert secret not in "".join(traceback.format_exception(failure.value)) + caplog.text


@pytest.mark.parametrize("status", [400, 401, 403, 404, 412])
def test_a_refusal_is_not_repeated_and_tells_its_status(server, client, status):
    server.fail("json", status)
    with pytest.raises(HttpError) as failure:
        client.get_json(f"{server.url}/json")
    assert pickle.loads(pickle.dumps(failure.value)).status == status
    assert len(server.log) == 1


def test_retry_after_is_obeyed(server, client):
    times = []
    server.route("/busy", lambda _: times.append(time.monotonic()) or replies.pop(0))
    replies = [Reply(status=429, headers={"Retry-After": "1"}), ANSWER]
    assert client.get_json(f"{server.url}/busy") == ANSWER
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize("pause", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_host_that_asks_for_a_long_pause_is_left_alone(server, client, pause):
    server.fail("json", Reply(status=429, headers={"Retry-After": pause}))
    for _ in range(2):
        with pytest.raises(HostDownError, match="429"):
            client.get_json(f"{server.url}/json")
    assert len(server.log) == 1


def test_a_host_that_refuses_connections_is_down(server, client):
    server.close()
    with pytest.raises(HostDownError, match="no connection"):
        client.get_json(f"{server.url}/json")


def test_a_host_is_down_only_when_many_addresses_fail_in_a_row(server, client):
    server.fail("bad", 503, forever=True)

    def failure(name):
        with pytest.raises(HttpError) as caught:
            client.get_json(f"{server.url}/bad/{name}")
        return type(caught.value)

    assert [failure(name) for name in "aaab"] == [HttpError] * 4
    assert client.get_json(f"{server.url}/json") == ANSWER
    assert [failure(name) for name in "cdef"] == [HttpError] * 2 + [HostDownError] * 2
    assert not server.asked("bad/f")


def test_ranges_are_exact_at_the_end_of_a_file_and_where_range_is_ignored(server, client):
    assert client.get_range(f"{server.url}/file", 10_000, 99_999) == FILE[10_000:]
    assert client.get_range(server.route("/whole", Reply(FILE)), 70, 700) == FILE[70:700]


def test_another_part_than_the_one_asked_for_is_refused(server, client):
    wrong = Reply(FILE[:10], 206, {"Content-Range": f"bytes 0-9/{len(FILE)}"})
    with pytest.raises(HttpError, match="not the part"):
        client.get_range(server.route("/wrong", wrong), 10, 20)


def test_posts_carry_json(server, client):
    address = server.route("/echo", lambda request: request.body.decode())
    assert client.post_json(address, [1]) == "[1]"


def test_a_reply_too_large_or_too_deep_is_an_error(server, client, monkeypatch):
    with pytest.raises(HttpError, match="not JSON"):
        client.get_json(server.route("/deep", b"[" * 200_000))
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 100)
    with pytest.raises(HttpError, match="is over"):
        client.get_json(f"{server.url}/json")


@pytest.mark.parametrize("port", ["80", "mistyped"])
def test_a_bare_address_holds_no_secret(port):
    assert http.bare(f"http://me:p@ss@127.0.0.1:{port}/a?key=1#b") == f"http://127.0.0.1:{port}/a"


def test_many_threads_share_a_client_that_was_pickled(server):
    with pickle.loads(pickle.dumps(Client(HURRIED))) as client, ThreadPoolExecutor(8) as pool:
        starts = range(0, len(FILE), 256)
        parts = pool.map(lambda at: client.get_range(f"{server.url}/file", at, at + 256), starts)
        assert b"".join(parts) == FILE
