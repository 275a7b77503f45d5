"""The page in a real Chromium, driven by keyboard. PRUDENT_SHOTS names a folder for pictures."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.judge import saying

BROWSER = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
TRAP = "<img src=x onerror=\"document.title='ran'\">"
QUIET = ["--no-sandbox", "--disable-background-networking", "--disable-component-update"]

pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium")


@pytest.mark.parametrize(("width", "scheme"), [(1000, "light"), (360, "dark")])
def test_asking_abstaining_and_claims(proxy, endpoint, width, scheme):
    served = proxy()
    endpoint.respond = lambda request: saying(request, *["Elmo"] * 6, *["Grover"] * 3, TRAP)
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=BROWSER, args=QUIET) as browser,
    ):
        page = browser.new_page(viewport={"width": width, "height": 760}, color_scheme=scheme)

        def look(name):
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            if folder := os.environ.get("PRUDENT_SHOTS"):
                page.screenshot(path=f"{folder}/{name}-{scheme}.png")

        def press(*keys):
            for key in keys:
                page.keyboard.press(key)

        page.goto(served.url)
        expect(page.locator("#question")).to_be_focused()
        page.keyboard.type("Who pushed Big Bird?\n")
        expect(page.locator("#answer")).to_have_text("Probably Elmo, but it might be Grover.")
        expect(page.locator("summary")).to_have_text(["60%Elmo", "30%Grover", f"10%{TRAP}"])
        press("Tab", "Tab", "Tab", *["PageUp"] * 6, "Tab", "Tab", "Enter")
        expect(page.locator("details[open] li")).to_have_text(["Grover"] * 3)
        expect(page.locator("#answer")).to_contain_text("Elmo")
        look("meanings")
        press("Shift+Tab", "Shift+Tab", "ArrowRight")
        expect(page.locator("#answer")).to_have_text("I don't know.")

        life = "😀 Ada was born in 1815. Ada lived in London."
        endpoint.respond = lambda r: saying(
            r, f"{life} Ada kept a parrot.", f"{life[:24]}Ada wrote of a parrot."
        )
        press("Home", "Shift+Tab", "Space", "Shift+Tab", "Enter")
        expect(page.locator(".claims .strong")).to_have_text(life[:23])
        expect(page.locator(".claims .mixed").first).to_be_visible()
        page.locator("#threshold").fill("60")
        expect(page.locator("#answer")).to_have_text(life[:23])
        look("claims")
        assert page.title() == "Prudent"
