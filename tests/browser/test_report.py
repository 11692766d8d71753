from pathlib import Path

import pytest
from playwright.sync_api import expect
from support import cli, small_run

import workbench as wb

MARKUP = "<img src=x onerror=alert(1)></script>"


@pytest.fixture
def visit(browser):
    """Opens a file with no network, and fails on any request, dialog or script error."""
    trouble = []
    page = browser.new_context(offline=True, timezone_id="Asia/Kolkata").new_page()
    page.on(
        "request", lambda r: r.url.startswith("data:") or r.is_navigation_request() or trouble.append(r.url)
    )
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())

    def open_file(path):
        page.goto(Path(path).absolute().as_uri())
        expect(page.locator(".chart svg")).to_have_count(4)
        return page

    yield open_file
    assert not trouble


def test_the_report_of_a_failing_run_works_offline_and_one_brush_moves_every_panel(stored, visit):
    done = cli("report", "failing", "--output-dir", stored, "--to", "shared")
    assert (done.returncode, done.stdout.split()[0]) == (0, "fail_contract")
    page = visit("shared/report.html")
    expect(page.locator("body")).to_contain_text(
        wb.open("failing", output_dir=stored).checks["no_loss"].examples[0]
    )
    verdict, timeline, recovery, shutdown = page.locator(".chart").all()
    expect(verdict).to_contain_text("violated")
    expect(timeline).to_contain_text("replay_through_dedupe")
    expect(recovery).to_contain_text("order_outage")
    assert shutdown.locator(".mark-rect path").count() >= 11

    # Four panels, and the overview that is brushed.
    starts = timeline.locator(".role-axis-label text", has_text="0:00:00")
    expect(starts).to_have_count(5)
    latency = timeline.locator(".mark-line path").first
    before = latency.get_attribute("d")
    outage = timeline.locator("path[aria-label*='lane: order_outage']").first
    outage.scroll_into_view_if_needed()
    box = outage.bounding_box()
    page.mouse.move(box["x"] - 60, box["y"] + 4)
    page.mouse.down()
    page.mouse.move(box["x"] + 60, box["y"] + 4, steps=4)
    page.mouse.up()
    expect(starts).to_have_count(1)
    expect(latency).not_to_have_attribute("d", before)

    def brightness_of_the_title():
        fill = verdict.locator(".role-title-text text").evaluate("text => getComputedStyle(text).fill")
        return int(fill.removeprefix("rgb(").split(",")[0])

    on_light = brightness_of_the_title()
    page.emulate_media(color_scheme="dark")
    assert on_light < 80 and brightness_of_the_title() > 180


def test_users_text_stays_text(visit):
    def order(context, emit):
        return wb.reference.order(
            context, lambda event: emit(event.replace(id=MARKUP) if event.sequence == 1 else event)
        )

    run = small_run(
        "monitor-transport-outage-burst", name=MARKUP, node_ids=[MARKUP, "b\\"], pipeline={"order": order}
    )
    page = visit(run.report())
    expect(page.get_by_role("cell", name=MARKUP, exact=True).first).to_be_visible()
    assert page.locator("img[src=x]").count() == 0
