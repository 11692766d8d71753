"""Whether each aimed fault of a run struck on its frame, going by the steps alone."""

_CUT = "reset refuse half_open service_kill relay_kill broker_kill database_reset lose_reply"
_STAND_STILL = "partition latency service_freeze"
_STEPS = """
    select position, at_ms, part, server, link, step, event_id, lost from steps
    where link is not null and event_id is not null order by position
"""


def misses(run):
    """A sentence for each that did not."""
    steps, found = run.rows(_STEPS), []
    for fault in run.rows("from faults order by fault"):
        if problem := _miss(fault, steps):
            found.append(f"fault {fault['fault']} ({fault['kind']} {fault['aim']}): {problem}")
    return found


def _miss(fault, steps):
    if not (fault["aim"] and fault["witnessed"]):
        return fault["detail"]
    side, kind = fault["aim"].split()
    earlier = [step for step in steps if step["position"] < fault["start_position"] and not step["lost"]]
    later = [step for step in steps if step["position"] >= fault["start_position"]]
    aimed = (kind, fault["aimed_at"])
    if side == "after":
        # One frame can settle several messages.
        last_frame = []
        while earlier and earlier[-1]["step"] == kind:
            last_frame.append(earlier.pop())
        if aimed not in ((step["step"], step["event_id"]) for step in last_frame):
            return "another step came between the aimed one and the fault"
    elif aimed not in ((step["step"], step["event_id"]) for step in later):
        return "the aimed frame had already passed"
    passed = [step for step in later if not step["lost"]]
    # A step's time is kept only to the microsecond.
    if passed and passed[0]["at_ms"] < fault["in_effect_ms"] - 0.001:
        return "a frame passed before the fault was in effect"
    target = fault["target"]
    links = {step["link"] for step in steps if step["position"] < fault["start_position"]}
    concerned = [
        step for step in passed if step["link"] in links and target in (step["part"], step["server"])
    ]
    if fault["kind"] in _CUT.split() and concerned:
        return f"the {concerned[0]['step']} of {concerned[0]['event_id']} got through a link that was cut"
    if fault["kind"] == "service_freeze":
        concerned = [step for step in concerned if step["step"] in ("publish", "ack")]
    length_ms = fault["requested_end_ms"] - fault["requested_start_ms"]
    if (
        fault["kind"] in _STAND_STILL.split()
        and concerned
        and concerned[0]["at_ms"] < fault["in_effect_ms"] + length_ms / 2
    ):
        return f"the {concerned[0]['step']} of {concerned[0]['event_id']} was not held up"
    return None
