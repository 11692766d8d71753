"""What a run would do, before it does it."""

from workbench.explore.launch import Plan
from workbench.judge.check import checks_for
from workbench.scenario.durations import format_duration
from workbench.views.document import Block, Document, Heading, Paragraph, Table


def plan_document(plan: Plan) -> Document:
    scenario, drill = plan.scenario_as_written, plan.scenario.drill
    settings = {name: str(value) for name, value in plan.subject.settings().items() if value is not None}
    checks = [*checks_for(settings | ({"drill": drill.name} if drill else {})), *plan.checks]
    claims = {check.name: check.header.get("claim", "") for check in checks}
    load = f"{scenario.steady_rate:g} events a second for {format_duration(scenario.duration_ms)}."
    blocks: list[Block] = [
        Heading(f"The plan of {scenario.name}; nothing has been started"),
        Paragraph(scenario.description),
        Paragraph(f"Subject: {plan.subject.description}."),
        Paragraph(f"Load: {load}" if scenario.has_load else "It only reads, through the management API."),
    ]
    if keys := [
        (key, str(value))
        for key, value in (drill.to_table() if drill else {}).items()
        if key != "name" and value != []
    ]:
        blocks += [Heading("Settings"), Table(("setting", "value"), keys)]
    if scenario.faults:
        rows = []
        for fault in scenario.faults:
            table = fault.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"kind"})
            rows.append((table.pop("at", None), fault.kind, ", ".join(f"{k} {v}" for k, v in table.items())))
        blocks += [Heading("Faults"), Table(("at", "fault", ""), rows)]
    blocks += [Heading("Checks, where they apply"), Table(("check", "claim"), list(claims.items()))]
    return Document(
        blocks, {"subject": plan.subject.description, "scenario": scenario.to_table(), "checks": claims}
    )
