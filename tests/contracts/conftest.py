import json
from types import SimpleNamespace

import pytest
from support import write

import workbench as wb


def _rules(rules):
    return {path: {"matchers": [matcher]} for path, matcher in (rules or {}).items()}


def _message(body, rules=None, key="k", description="an event", headers=None, header_rules=None):
    return {
        "type": "Asynchronous/Messages",
        "description": description,
        "metadata": {"routing_key": key, **(headers or {})} if key else {},
        "contents": {"contentType": "application/json", "encoded": False, "content": body},
        "matchingRules": {"body": _rules(rules), "metadata": _rules(header_rules)},
    }


def _stand_in(body, rules=None, key="k", description="an event"):
    return {
        "type": "Synchronous/HTTP",
        "description": description,
        "request": {"method": "POST", "path": f"/pact-events/{key}"},
        "response": {
            "status": 200,
            "headers": {"Content-Type": ["application/json"]},
            "body": {"contentType": "application/json", "encoded": False, "content": body},
            "matchingRules": {"body": _rules(rules), "header": {}, "status": {}},
        },
    }


def _pact(*interactions, name="pact.json", version="4.0", consumer="ledger"):
    parties = {"consumer": {"name": consumer}, "provider": {"name": "billing"}}
    about = {"pactSpecification": {"version": version}}
    return write(name, json.dumps(parties | {"interactions": interactions, "metadata": about}))


def _lines(*bodies, key="k", headers=None):
    return [{"routing_key": key, "headers": headers or {}, "body": body} for body in bodies]


def _verify(pacts, lines):
    return wb.verify_contracts(pacts, messages=write("sent.jsonl", "\n".join(map(json.dumps, lines))))


@pytest.fixture
def make():
    """Small pacts and traffic, in the test's own folder."""
    return SimpleNamespace(message=_message, stand_in=_stand_in, pact=_pact, lines=_lines, verify=_verify)
