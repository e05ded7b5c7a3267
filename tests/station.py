"""The page in real Chromium, driven as a reader would."""

import re
from contextlib import contextmanager
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.conftest import program

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
DESKTOP = {"viewport": {"width": 1400, "height": 860}}
PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}
HEART_LEFT = "heart, patient's left edge"
THORAX_LEFT = "thorax, patient's left edge"


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(
            executable_path=program("chromium"), args=QUIET, chromium_sandbox=False
        )


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


class Station:
    """Notes each script error, and each request to any other host, in `faults`."""

    def __init__(self, browser, url, device):
        self.page, self.faults = browser.new_page(**device), []
        self.page.set_default_timeout(60_000)
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.route(
            lambda address: not address.startswith(("http://127.0.0.1", "blob:")),
            lambda route: (self.faults.append(route.request.url), route.abort()),
        )
        self.page.goto(url)

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def point(self, name=HEART_LEFT):
        return self.page.get_by_role("slider", name=name).last

    def row(self, name):
        return self["#films li"].filter(has=self.page.get_by_text(name, exact=True))

    def add(self, files, wait=True):
        listed = self["#films li"].count()
        self.page.set_input_files(
            "#files",
            [
                {"name": name, "mimeType": "application/octet-stream", "buffer": data}
                for name, data in files.items()
            ],
        )
        expect(self["#films li"]).to_have_count(listed + len(files))
        if wait:
            self.settle()

    def settle(self):
        expect(self["#films .waiting"]).to_have_count(0)

    def open(self, name):
        self.row(name).locator(".open").click()
        expect(self["#name"]).to_have_text(name)

    def names(self):
        return self["#films b"].all_inner_texts()

    def ctr(self):
        self.settle()
        expect(self["#ctr"]).to_have_text(re.compile(r"^0\.\d+$"))
        return float(self["#ctr"].inner_text())

    def drag(self, start, across, down=0, button="left"):
        mouse = self.page.mouse
        mouse.move(*start)
        mouse.down(button=button)
        mouse.move(start[0] + across, start[1] + down, steps=2)
        mouse.up(button=button)

    def drag_to_ratio(self, ratio):
        width = centre(self.point())[0] - centre(self.point("heart, patient's right edge"))[0]
        self.drag(centre(self.point()), width * (ratio / self.ctr() - 1))

    def download(self, name):
        with self.page.expect_download() as download:
            self.button(name).click()
        return Path(download.value.path()).read_bytes()

    def check_accessible(self):
        found = Axe().run(self.page)
        assert not found.violations_count, found.generate_report()
