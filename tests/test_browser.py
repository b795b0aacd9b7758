"""The labs in real Chromium. Screenshots go to build/screenshots, to be looked at."""

import re
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from bsslab import widgets
from tests.browser import chromium, jupyter, running_cell, use_theme

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)
SCREENSHOTS = Path(__file__).parent.parent / "build" / "screenshots"
PICTURE = """() => [...document.querySelectorAll('.bsslab img, .bsslab path, .bsslab td')]
    .map(node => node.src || node.getAttribute('d') || node.textContent).join()"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with jupyter(folder) as link, chromium() as browser:
        yield browser, link, folder


def open_lab(site, call):
    return running_cell(*site, f"from bsslab.widgets import *\n{call}")


def settled(page):
    """The picture, once it has stopped changing."""
    previous, deadline = None, time.monotonic() + 90
    while (picture := page.evaluate(PICTURE)) != previous:
        assert time.monotonic() < deadline
        previous = picture
        page.wait_for_timeout(400)
    return picture


def nudge(control):
    if control.locator("select").count():
        menu = control.locator("select")
        menu.select_option(index=menu.evaluate("m => (m.selectedIndex + 1) % m.length"))
    elif control.locator("[type=checkbox]").count():
        control.locator("input").click()
    elif control.locator("input").count():
        control.locator("input").fill("7")
        control.locator("input").press("Enter")
    else:
        control.locator(".noUi-handle").press("PageUp")


def test_the_link_needs_its_token_and_opens_lesson_one_which_runs(site):
    browser, link, _ = site
    with pytest.raises(HTTPError, match="403"):
        urlopen(re.match(r"http://[^/]+", link).group() + "/api/contents")
    page = browser.new_page(viewport={"width": 1280, "height": 1100})
    page.goto(link)
    expect(page.get_by_role("heading", name="1. Mixtures, and how to undo them")).to_be_visible()
    page.get_by_text(re.compile(r"\| Idle")).wait_for()
    page.locator(".lm-MenuBar-itemLabel", has_text="Run").click()
    page.locator(".lm-Menu-itemLabel", has_text=re.compile("^Run All Cells$")).click()
    expect(page.locator(".bsslab-status", has_text="converged")).to_have_count(2)
    page.get_by_role("heading", name="1. Mixtures").scroll_into_view_if_needed()
    page.screenshot(path=SCREENSHOTS / "lesson-1.png")
    page.close()


@pytest.mark.parametrize("name", widgets.__all__)
def test_every_control_changes_the_picture(site, name):
    with open_lab(site, f"{name}()") as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        expect(page.locator(".bsslab")).to_contain_text(re.compile("converged|fitted"))
        settled(page)
        lab = page.locator(".bsslab")
        lab.screenshot(path=SCREENSHOTS / f"{name}-light.png")
        assert lab.evaluate("node => node.scrollWidth <= node.clientWidth + 1")

        moved = 0
        for control in lab.locator(".widget-inline-hbox:not(.widget-html)").all():
            if control.locator("[disabled]").count():
                continue
            before = settled(page)
            nudge(control)
            page.wait_for_function(f"before => ({PICTURE})() !== before", arg=before)
            moved += 1
        assert moved >= 3
        use_theme(page, "Dark")
        settled(page)
        lab.screenshot(path=SCREENSHOTS / f"{name}-dark.png")
        assert not lab.get_by_role("alert").count()
        assert not errors
        use_theme(page, "Light")


def test_buttons_and_export(site):
    with open_lab(site, "SeparationLab()") as page:
        lab = page.locator(".bsslab")
        expect(lab).to_contain_text(re.compile(r"GMCA: .*iteration \d\d, converged"))
        for button, state in (
            ("Reset", "1, running"),
            ("Step", "2, running"),
            ("Play", "22, conv"),
        ):
            lab.get_by_role("button", name=button).click()
            expect(lab.get_by_text(re.compile("^GMCA: "))).to_contain_text(f"iteration {state}")
        lab.get_by_role("button", name="Export").click()
        with page.expect_download() as download:
            lab.get_by_role("link", name="SeparationLab.png").click()
        assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_clicking_and_brushing_the_sensitivity_map(site):
    with open_lab(site, "SensitivityLab()") as page:
        lab = page.locator(".bsslab")
        expect(lab).to_contain_text(re.compile(r"Two-step \d"))
        settled(page)
        cells = lab.locator("rect.heatmapcell")
        cells.nth(30 * 9 + 19).click()
        expect(lab.locator(".bsslab-lam_1 .widget-readout")).to_have_text("6.0")
        expect(lab.locator(".bsslab-lam_2 .widget-readout")).to_have_text("3.0")
        expect(lab.locator(".bsslab-status")).to_contain_text("running")
        expect(lab.locator(".bsslab-status")).to_contain_text("converged")
        picked, outline = (
            np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
            for box in (
                cells.nth(30 * 9 + 19).bounding_box(),
                lab.locator("path.line").first.bounding_box(),
            )
        )
        np.testing.assert_allclose(outline, picked, atol=2)

        lab.get_by_role("button", name="Brush to zoom").click()
        start, end = (cells.nth(31 * k).bounding_box() for k in (12, 17))
        page.wait_for_timeout(1000)
        page.mouse.move(start["x"], start["y"])
        page.mouse.down()
        page.mouse.move(end["x"], end["y"], steps=5)
        page.mouse.up()
        expect(lab.locator(".bqplot").first).to_contain_text("4.5")
        lab.get_by_role("button", name="Zoom out").click()
        expect(lab.locator(".bqplot").first).not_to_contain_text("4.5")


def test_uploading_an_image(site):
    with open_lab(site, "GELab()") as page:
        lab = page.locator(".bsslab")
        expect(lab).to_contain_text("16384 coefficients")
        picture = site[2] / "mine.png"
        Image.effect_noise((100, 60), 30).convert("RGB").save(picture)
        for file, outcome in ((picture, "1500 coefficients"), (Path(__file__), "choose a PNG")):
            with page.expect_file_chooser() as chooser:
                lab.get_by_role("button", name="Your image").click()
            chooser.value.set_files(file)
            expect(lab).to_contain_text(outcome)


def test_voices_can_be_played(site):
    with open_lab(site, "MixingLab(sources='voices')") as page:
        expect(page.locator(".bsslab audio")).to_have_count(6)
        page.wait_for_function("[...document.querySelectorAll('audio')].every(a => a.duration > 3)")
