"""Times `contracts verify` on 100,000 distinct messages, as a whole process. Prints a Markdown table."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

MESSAGES, KEYS, TARGET_S = 100_000, 10, 20
RULES = {
    "$.id": {"match": "regex", "regex": r"e-\d+"},
    "$.at": {"match": "datetime", "format": "yyyy-MM-dd'T'HH:mm:ss"},
    "$.payload.cents": {"match": "integer"},
    "$.payload.customer": {"match": "type"},
    "$.payload.lines": {"match": "type", "min": 1},
}


def body(number, is_broken=False):
    lines = [{"sku": f"s-{number + line}", "count": line + 1} for line in range(1 + number % 3)]
    payload = {"cents": str(number) if is_broken else number, "customer": f"c-{number}", "lines": lines}
    return {"id": f"e-{number}", "at": f"2026-01-01T00:00:{number % 60:02}", "version": 1, "payload": payload}


def pact():
    rules = {"body": {path: {"matchers": [matcher]} for path, matcher in RULES.items()}}
    messages = [
        {"metadata": {"routing_key": f"event.{key}"}, "contents": body(0), "matchingRules": rules}
        for key in range(KEYS)
    ]
    return {"consumer": {"name": "a"}, "provider": {"name": "b"}, "messages": messages}


def seconds(folder, is_broken):
    lines = ({"routing_key": f"event.{n % KEYS}", "body": body(n, is_broken)} for n in range(MESSAGES))
    (folder / "messages.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (folder / "pact.json").write_text(json.dumps(pact()))
    arguments = ["contracts", "verify", "pact.json", "--messages", "messages.jsonl", "--json"]
    began = perf_counter()
    done = subprocess.run([sys.executable, "-m", "workbench", *arguments], cwd=folder, capture_output=True)
    taken = perf_counter() - began
    counted = sum(
        one["failed" if is_broken else "matched"] for one in json.loads(done.stdout)["interactions"]
    )
    assert (done.returncode, counted) == (is_broken, MESSAGES), done.stderr
    return taken


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print("| What | Seconds | Target |\n|---|--:|--:|")
        for what, is_broken in (("that match", False), ("that each break a rule", True)):
            print(
                f"| Verifying {MESSAGES:,} messages {what} | {seconds(Path(scratch), is_broken):.1f} | {TARGET_S} |"
            )
