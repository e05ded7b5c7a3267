import os
from pathlib import Path

import pydicom
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.processes import service
from tests.conftest import program
from tests.forms import PLAIN

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
MARKUP = "<img src=x onerror=alert(1)>.dcm"


@pytest.fixture
def page(request):
    """Fails if the page logs a script error, or asks any other host for anything."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=QUIET, chromium_sandbox=False
        )
        opened, faults = browser.new_page(viewport={"width": 1400, "height": 860}), []
        opened.on("pageerror", lambda error: faults.append(error))
        opened.route(
            lambda url: not url.startswith("http://127.0.0.1"),
            lambda route: (faults.append(route.request.url), route.abort()),
        )
        expect.set_options(timeout=30_000)
        yield opened
        if folder := os.environ.get("CXR_TEST_SCREENSHOTS"):
            opened.screenshot(path=Path(folder) / f"{request.node.name}.png")
        assert not faults


def choose(page, files):
    page.set_input_files(
        "#files",
        [
            {"name": name, "mimeType": "application/octet-stream", "buffer": data}
            for name, data in files.items()
        ],
    )


def test_screen_correct_and_download(page, server, plain):
    page.goto(server.url)
    choose(page, {MARKUP: PLAIN, "report.pdf": b"%PDF-1.4"})
    ctr = page.locator("#ctr")
    expect(ctr).not_to_be_empty()
    measured = float(ctr.inner_text())
    assert measured == pytest.approx(plain["ctr"]["value"], abs=6e-4)
    expect(page.locator("#films button").first).to_contain_text(MARKUP)

    point = page.get_by_label("heart, patient's left edge")
    point.hover()
    page.mouse.down()
    page.mouse.move(point.bounding_box()["x"] + 60, point.bounding_box()["y"])
    page.mouse.up()
    dragged = float(ctr.inner_text())
    assert dragged > measured + 0.04
    point.press("Shift+ArrowLeft")
    assert measured < float(ctr.inner_text()) < dragged
    page.get_by_text("Restore the model's lines").click()
    assert float(ctr.inner_text()) == measured

    with page.expect_download() as download:
        page.get_by_text("DICOM SR").press("Enter")
    assert pydicom.dcmread(download.value.path()).Modality == "SR"

    page.locator("#films button").last.click()
    expect(page.get_by_role("alert")).to_contain_text("The file is a PDF")
    page.locator("#films button").first.click()
    expect(page.locator("#regions")).to_be_hidden()
    page.get_by_label("Regions").press("Space")
    expect(page.locator("#regions rect:visible")).to_have_count(16)


def test_a_dropped_film_with_a_key_and_the_covid_task(page):
    with service(CXR_API_KEYS="secret") as server:
        page.goto(server.url)
        page.get_by_label("Screen for").select_option("covid")
        choose(page, {"film.dcm": PLAIN})
        expect(page.get_by_role("alert")).to_contain_text("API key")
        page.get_by_label("API key").fill("secret")
        page.keyboard.press("Tab")
        expect(page.locator("#headline")).to_contain_text("COVID-like pattern")
        dropped = page.evaluate_handle(
            "() => { const d = new DataTransfer(); d.items.add(new File([], 'x')); return d; }"
        )
        page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
        expect(page.get_by_role("alert")).to_contain_text("empty")
        page.locator("#films button").first.click()


def test_the_api_docs_work_offline(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.get_by_text("/screen/cardiomegaly").first).to_be_visible()
