"""Entries of a definitions file."""


def _dashed(settings, prefix=""):
    return {prefix + key.replace("_", "-"): value for key, value in settings.items()}


def queue(name, **arguments):
    return {"name": name, "durable": True, "auto_delete": False, "arguments": _dashed(arguments, "x-")}


def exchange(name, kind="topic"):
    return {"name": name, "type": kind, "durable": True, "auto_delete": False, "arguments": {}}


def binding(source, destination, key):
    return {"source": source, "destination": destination, "destination_type": "queue", "routing_key": key}


def policy(name, pattern, priority=0, apply_to="queues", **definition):
    scope = {"pattern": pattern, "priority": priority, "apply-to": apply_to}
    return {"name": name, **scope, "definition": _dashed(definition)}
