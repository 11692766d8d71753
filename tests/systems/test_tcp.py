"""A server whose protocol the workbench does not know."""

import pytest
from support import column, write
from systems.handlers import fails, passes, run_handler

from workbench.errors import InputError

# It says whether it has been told a line before, and keeps them in its folder.
SERVER = """
import pathlib, socketserver, sys
kept = pathlib.Path(sys.argv[2], "lines")
kept.touch()

class Lines(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            is_old = line in (old := kept.read_bytes())
            with kept.open("ab") as file:
                file.write(line)
            self.wfile.write(b"old\\n" if is_old else b"new\\n")

socketserver.ThreadingTCPServer.allow_reuse_address = socketserver.ThreadingTCPServer.daemon_threads = True
server = socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Lines)
print("starting with", len(kept.read_bytes().split()), flush=True)
server.serve_forever()
"""
ASK = """
import socket
global link
try:
    link = globals().get('link') or socket.create_connection(('127.0.0.1', os.environ['CACHE'])).makefile('rw')
    print(order['id'], file=link, flush=True)
    is_new = {'new': True, 'old': False}[link.readline().strip()]
except Exception:
    link = None
    raise
"""


def run_with_a_cache(
    shared, code, faults=(), command=("{python}", "cache.py", "{port}", "{cache.folder}"), **keys
):
    write("cache.py", SERVER)
    cache = {"cache": {"kind": "tcp", "command": command}}
    return run_handler(
        shared, ASK + code, faults, cache, {"CACHE": "{cache.port}"}, expect="message events/done", **keys
    )


def test_a_careful_service_survives_the_network_and_a_restart(shared):
    faults = [
        {"kind": "lose_reply"},
        {"kind": "reset", "target": "cache", "before": "request"},
        {"kind": "latency", "target": "cache", "delay": "20ms", "for": "200ms", "before": "request"},
        {"kind": "partition", "target": "cache", "for": "200ms", "before": "request"},
        {"kind": "half_open", "target": "cache", "for": "200ms", "ends": "reset", "before": "request"},
        {"kind": "dependency_restart", "for": "100ms", "after": "response"},
    ]
    run = passes(run_with_a_cache(shared, "send('done', order)", faults))
    first, second = (
        int(line.split()[-1]) for line in (run.folder / "cache.log").open() if "starting" in line
    )
    assert first == 0 < second
    assert len(column(run, "select distinct event_id from steps where step = 'response'")) >= 14


def test_a_service_that_marks_before_it_acts_fails_when_the_reply_is_lost(shared):
    run = run_with_a_cache(shared, "is_new and send('done', order)", [{"kind": "lose_reply"}], within="3s")
    assert "message events/done" in fails(run, "no_loss")


def test_a_server_that_does_not_start_is_named_with_its_output(shared):
    run = run_with_a_cache(shared, "", command=["sh", "-c", "echo no licence for {port}"])
    assert run.summary.status == "not_started"
    assert "cache did not listen" in run.reasons[0] and "no licence" in run.reasons[0]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["sh"], r"put \{port\}"),
        (["no-such-server", "{port}"], "no program"),
        (["sh", "{cache.prot}"], "prot"),
    ],
)
def test_a_bad_command_gives_one_message(shared, command, message):
    with pytest.raises(InputError, match=f"dependencies.cache.command: .*{message}"):
        run_with_a_cache(shared, "", command=command)
