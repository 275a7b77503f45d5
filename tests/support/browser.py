"""A real Chromium, and axe. PRUDENT_SHOTS names a folder for pictures."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

NODE_VARIABLE = "PRUDENT_TEST_NODE_FOLDER"
"""It names a folder that holds tests/package.json's node_modules. `.ci/run` sets it."""
TRAP = "<img src=x onerror=\"document.title='ran'\">"

_PROGRAM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
_LOOKS = [(width, scheme) for width in (1100, 360) for scheme in ("light", "dark")]

expect.set_options(timeout=30_000)  # a busy machine must not fail a test


@pytest.fixture(scope="module")  # its event loop must not outlast the module
def browser():
    if not (_PROGRAM and NODE_VARIABLE in os.environ):
        pytest.skip(f"needs Chromium and {NODE_VARIABLE}")
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=_PROGRAM, args=_QUIET) as running,
    ):
        yield running


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context(viewport={"width": 1100, "height": 800}) as context:
        opened = context.new_page()
        opened.on("pageerror", errors.append)
        yield opened
        assert opened.title() != "ran"
    assert not errors


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def look(page, name):
    """At desk and phone width, light and dark: nothing overflows, and axe finds nothing serious."""
    axe = Path(os.environ[NODE_VARIABLE], "node_modules/axe-core/axe.min.js").read_text()
    page.evaluate(f"() => {{ {axe} }}")
    folder = os.environ.get("PRUDENT_SHOTS")
    for width, scheme in _LOOKS if folder else _LOOKS[::3]:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        if folder:
            page.screenshot(path=f"{folder}/{name}-{width}-{scheme}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        found = page.evaluate("axe.run({resultTypes: ['violations']}).then(r => r.violations)")
        serious = [own for own in found if own["impact"] in ("serious", "critical")]
        assert not serious, [(own["id"], own["nodes"][0]["html"]) for own in serious]
