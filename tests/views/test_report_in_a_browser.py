import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from support import cli, small_run

import workbench as wb

MARKUP = "<img src=x onerror=alert(1)></script>"


@pytest.fixture
def visit():
    """Opens a file with no network, and fails on any request, dialog or script error."""
    browser_path = (
        shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    )
    trouble = []
    with sync_playwright() as playwright:
        if not browser_path and not Path(playwright.chromium.executable_path).exists():
            pytest.fail(
                "no browser: run `apt-get install chromium`, or `.venv/bin/playwright install chromium`"
            )
        browser = playwright.chromium.launch(
            executable_path=browser_path, args=["--disable-background-networking"]
        )
        page = browser.new_context(offline=True, timezone_id="Asia/Kolkata").new_page()
        page.on(
            "request",
            lambda request: (
                request.url.startswith("data:")
                or request.is_navigation_request()
                or trouble.append(request.url)
            ),
        )
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())

        def open_file(path):
            page.goto(Path(path).absolute().as_uri())
            expect(page.locator(".chart svg")).to_have_count(3, timeout=60_000)
            return page

        yield open_file
        browser.close()
    assert not trouble


def test_the_report_of_a_failing_run_works_offline_and_zooms(stored, visit):
    done = cli("report", "failing", "--output-dir", stored, "--to", "shared")
    assert (done.returncode, done.stdout.split()[0]) == (0, "fail_contract")
    page = visit("shared/report.html")
    expect(page.locator("body")).to_contain_text(
        wb.open("failing", output_dir=stored).checks["no_loss"].examples[0]
    )
    verdict, replay, shutdown = page.locator(".chart").all()
    expect(verdict).to_contain_text("violated")
    expect(replay).to_contain_text("replay_through_dedupe")
    assert shutdown.locator(".mark-rect path").count() >= 11

    ticks = replay.locator(".role-axis-label").first
    expect(ticks).to_contain_text("0:00:00")
    outage = replay.locator("path[aria-label*='lane: order_outage']").first
    outage.scroll_into_view_if_needed()
    box = outage.bounding_box()
    page.mouse.move(box["x"] - 60, box["y"] + 4)
    page.mouse.down()
    page.mouse.move(box["x"] + 60, box["y"] + 4, steps=4)
    page.mouse.up()
    expect(ticks).not_to_contain_text("0:00:00")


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
