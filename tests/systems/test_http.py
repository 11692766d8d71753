"""An HTTP server that the application calls."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import column
from systems.handlers import expected, fails, passes, run_handler

import workbench as wb
from workbench.errors import InputError
from workbench.parts.ids import Ids
from workbench.servers.http.wire import HttpWire
from workbench.wire.frames import ProtocolError

CALL = """
from urllib.error import HTTPError
from urllib.request import urlopen
def call(path, body=None):
    return urlopen(os.environ['HOOK'] + path, body and json.dumps(body).encode(), timeout=5).read()
"""
POST = "call('/paid/' + order['id'], order)"


def run_calls(shared, code, faults=(), hook=None, **keys):
    hook = {"hook": {"kind": "http", **(hook or {})}}
    return run_handler(shared, CALL + code, faults, hook, {"HOOK": "{hook.url}"}, **keys)


def statuses(run):
    return column(run, "select amount from steps where step = 'response' and amount <> 200 order by position")


@pytest.fixture
def own_server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            server.paths.append(self.path)
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_only_a_lost_reply_makes_the_users_server_see_a_call_twice(shared, own_server):
    faults = [
        {"kind": "http_error", "times": 2},
        {"kind": "http_error", "status": 429},
        {"kind": "http_timeout", "for": "200ms"},
        {"kind": "reset", "target": "hook", "before": "request"},
        {"kind": "lose_reply"},
    ]
    hook = {"url": f"http://127.0.0.1:{own_server.server_port}/v1"}
    run = passes(run_calls(shared, POST, faults, hook, expect="call hook POST /v1/paid/$id"))
    assert statuses(run) == [503, 503, 429]
    assert (len(own_server.paths), len(set(own_server.paths))) == (14, 13)


def test_the_stand_in_gives_the_files_replies_and_a_read_is_no_effect(shared):
    replies = [{"to": "GET /prices/*", "body": {"price": 7}}, {"to": "/paid", "status": 204}]
    code = "call('/paid', order | json.loads(call(f'/prices/{order[\"id\"]}?fresh=1')))"
    run = passes(run_calls(shared, code, [{"kind": "lose_reply", "on": "hook POST *"}], {"replies": replies}))
    assert expected(run) == {"call hook POST /paid": {"id": "$id", "n": 1, "price": 7}}
    assert set(statuses(run)) == {204}


@pytest.mark.parametrize(
    ("fault", "swallowed"),
    [({"kind": "http_error"}, "HTTPError"), ({"kind": "http_timeout", "for": "200ms"}, "OSError")],
)
def test_a_swallowed_failure_is_a_loss(shared, fault, swallowed):
    code = f"try: {POST}\nexcept {swallowed}: pass"
    run = run_calls(shared, code, [fault], expect="call hook POST /paid/*", within="3s")
    assert "call hook POST /paid" in fails(run, "no_loss")


def test_a_time_out_ends_when_the_client_gives_up(shared):
    code = "urlopen(os.environ['HOOK'], json.dumps(order).encode(), timeout=2)"
    passes(run_calls(shared, code, [{"kind": "http_timeout", "for": "10m"}], expect="call hook POST /"))


def test_a_server_of_the_users_that_is_down_is_named(shared):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        run = run_calls(shared, POST, hook={"url": f"http://127.0.0.1:{unheard.getsockname()[1]}"})
    assert run.summary.status == "not_started" and "start your server first" in run.reasons[0]


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        ({"url": "https://127.0.0.1"}, "on this machine"),
        ({"url": "http://127.0.0.1:1", "replies": [{}]}, "not both"),
        ({"replies": [{"status": 99}]}, "status"),
        ({"replies": [{"headers": {"Content-Length": 1}}]}, "Content-Length"),
    ],
)
def test_a_bad_setting_gives_one_message(hook, message):
    with pytest.raises(InputError, match=message):
        wb.load_scenario({"service": {"command": "sh"}, "dependencies": {"hook": {"kind": "http", **hook}}})


IDS = Ids(wb.load_scenario({"service": {}}))
# Some look like the start of another message.
BODIES = st.binary(max_size=30) | st.sampled_from(
    [b"HTTP/1.1 101 x\r\n\r\n", b"0\r\n\r\n", b"GET / HTTP/1.1\r\n\r\n"]
)
EXCHANGES = st.fixed_dictionaries(
    {
        "method": st.sampled_from(["GET", "HEAD", "POST"]),
        "status": st.sampled_from([200, 204, 304, 503]),
        "bodies": st.tuples(BODIES, BODIES),
        "chunked": st.tuples(st.booleans(), st.booleans()),
        "continues": st.booleans(),
        "padding": st.sampled_from([1, 1, 20_000]),
    }
)


def framed(body, is_chunked):
    """The end of a head, and what follows it."""
    if not is_chunked:
        return b"Content-Length: %d\r\n\r\n" % len(body), body
    chunks = [*filter(None, (body[:5], body[5:])), b""]
    return b"Transfer-Encoding: chunked\r\n\r\n", b"".join(
        b"%x\r\n%s\r\n" % (len(one), one) for one in chunks
    )


class Followed:
    def __init__(self, cuts=lambda size: []):
        self.answered, self.steps, self._cuts = [], [], cuts
        self.wire = HttpWire(IDS, lambda call, status: self.answered.append((call.body, status)))

    def passes_whole(self, direction, data):
        edges = [0, *sorted(self._cuts(len(data))), len(data)]
        frames = [one for a, b in pairwise(edges) if a < b for one in self.wire.frames(direction, data[a:b])]
        self.steps += [(step.kind, step.event_id, step.amount) for one in frames for step in one.steps]
        assert b"".join(one.data for one in frames) == data


@given(st.lists(EXCHANGES, min_size=1, max_size=4), st.booleans(), st.randoms(use_true_random=True))
def test_the_wire_follows_bytes_however_they_are_split(exchanges, is_pipelined, random):
    link = Followed(lambda size: [random.randint(0, size) for _ in range(random.choice([0, 3, 200]))])
    requests, responses, steps, answered = b"", b"", [], []
    for number, one in enumerate(exchanges, 1):
        event_id, asked, pad = IDS.id_of(number), b"?" + one["bodies"][0], b"x" * one["padding"]
        head = b"%s /%s HTTP/1.1\r\nHost: h\r\nCookie: %s\r\n" % (
            one["method"].encode(),
            event_id.encode(),
            pad,
        )
        end, body = framed(asked, one["chunked"][0])
        if one["continues"] and not is_pipelined:
            link.passes_whole("to_server", head + b"Expect: 100-continue\r\n" + end)
            link.passes_whole("to_client", b"HTTP/1.1 100 Continue\r\n\r\n")
            head = end = b""
        requests += head + end + body
        end, body = framed(one["bodies"][1], one["chunked"][1])
        has_a_body = one["method"] != "HEAD" and one["status"] not in (204, 304)
        responses += b"HTTP/1.1 %d X\r\nSet-Cookie: %s\r\n" % (one["status"], pad) + end + body * has_a_body
        steps += [("request", event_id, len(asked)), ("response", event_id, one["status"])]
        answered.append((asked, one["status"]))
        if not is_pipelined or number == len(exchanges):
            link.passes_whole("to_server", requests)
            link.passes_whole("to_client", responses)
            requests = responses = b""
    assert link.steps == (steps[::2] + steps[1::2] if is_pipelined else steps)
    assert link.answered == answered


def test_an_answer_that_comes_before_the_body_is_not_given_to_the_next_request():
    link, head = Followed(), b"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 1\r\n"
    link.passes_whole("to_server", head + b"Expect: 100-continue\r\n\r\n")
    link.passes_whole("to_client", b"HTTP/1.1 401 X\r\nContent-Length: 0\r\n\r\n")
    link.passes_whole("to_server", b"a" + head + b"\r\nb")
    link.passes_whole("to_client", b"HTTP/1.1 200 X\r\nContent-Length: 0\r\n\r\n")
    assert (link.answered, list(link.wire.unanswered)) == ([(b"b", 200)], [])


def test_an_upgraded_link_is_passed_on_as_it_is():
    link = Followed(range)
    link.passes_whole("to_server", b"GET / HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\n\r\n")
    link.passes_whole("to_client", b"HTTP/1.1 101 X\r\nUpgrade: websocket\r\n\r\n\x81\0")
    link.passes_whole("to_server", b"\x81\x80abcd")
    assert link.steps == [("request", None, 0), ("response", None, 101)]


def test_tls_is_named():
    with pytest.raises(ProtocolError, match="speaks TLS"):
        Followed().wire.frames("to_server", b"\x16\x03\x01\x02\0")
