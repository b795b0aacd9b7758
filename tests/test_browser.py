"""The labs in real Chromium. Screenshots go to build/screenshots, to be looked at."""

import re
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from bsslab import widgets
from tests.browser import (
    at_rest,
    chromium,
    dashboard,
    jupyter,
    kernel_ready,
    new_page,
    running_cell,
    use_theme,
    visiting,
)

pytestmark = pytest.mark.slow
expect.set_options(timeout=45_000)
SCREENSHOTS = Path(__file__).parent.parent / "build" / "screenshots"
PICTURE = """() => [...document.querySelectorAll('.bsslab img, .bsslab path, .bsslab td')]
    .map(node => node.src || node.getAttribute('d') || node.textContent).join()"""
CLIPPED = """lab => [...lab.querySelectorAll('.widget-label, .widget-readout, button')]
    .filter(node => node.scrollWidth > node.clientWidth + 1).map(node => node.textContent)"""
DOT_RESTS_AT = """x => {
    const dot = document.querySelector('.bsslab-chart .object_grp').getBoundingClientRect();
    return !document.querySelector('.bsslab-busy') && Math.abs(dot.x + dot.width / 2 - x) < 2;
}"""
ALL_ENABLED = {
    "MixingLab": {"sources": "ge"},
    "GELab": {"noise": 5},
    "MCMCLab": {"estimate": False},
    "SeparationLab": {"left": "pals", "right": "gmca", "use_mad": False},
    "CBPLab": {"pair": True},
    "LPALMLab": {"sources": "maps"},
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with jupyter(folder) as link:
        yield browser, link, folder


@pytest.fixture(scope="module")
def notebook(site):
    """One page and one kernel for all, since starting them takes longer than most tests."""
    with running_cell(*site, "print('ready')", ready=".jp-OutputArea-output") as page:
        yield page


@pytest.fixture(scope="module")
def voila(browser, tmp_path_factory):
    with dashboard(tmp_path_factory.mktemp("dashboard")) as link:
        yield browser, link


def run_again(page, source):
    """Replace the text of the notebook's one cell, and run it."""
    prompt = page.locator(".jp-InputPrompt").first
    earlier = prompt.inner_text()
    page.locator(".jp-Cell .cm-content").first.fill(source)
    page.keyboard.press("Control+Enter")
    expect(prompt).not_to_have_text(re.compile(rf"\*|{re.escape(earlier)}"))
    page.locator(".bsslab-status").wait_for(state="attached")
    # bqplot logs errors if a chart leaves the page before it has been measured.
    expect(page.locator(".bsslab-chart:not(:has(.plotarea_background[width]))")).to_have_count(0)


@contextmanager
def open_lab(page, call):
    page.errors.clear()
    run_again(page, f"from bsslab.widgets import *\n{call}")
    yield page
    assert not page.errors


def settled(page, patience=0.5):
    """The picture once the run has ended. One that is still going after `patience` is paused."""
    try:
        expect(page.locator(".bsslab-busy")).to_have_count(0, timeout=1000 * patience)
    except AssertionError:
        page.get_by_role("button", name="Pause").click()
        at_rest(page)
    return page.evaluate(PICTURE)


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


def move_every_control(page, name):
    lab = page.locator(".bsslab")
    assert lab.evaluate("node => node.scrollWidth <= node.clientWidth + 1")
    assert lab.evaluate(CLIPPED) == []
    # Menus and boxes come last, and from the bottom up, since they may grey the others out.
    sliders = lab.locator(".bsslab-controls > .widget-slider").all()
    others = lab.locator(".bsslab-controls > :not(.widget-slider)").all()[::-1]
    assert len(sliders + others) == len(getattr(widgets, name).class_traits(label=bool))
    for control in sliders + others:
        assert not control.locator("[disabled]").count(), control.inner_text()
        before = settled(page)
        nudge(control)
        page.wait_for_function(f"before => ({PICTURE})() !== before", arg=before)
    settled(page)
    assert not page.get_by_role("alert").filter(visible=True).all_inner_texts()
    assert not page.errors


def tab_to(page, target):
    target.wait_for()
    for _ in range(25):
        page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return
    raise AssertionError(f"Tab never reaches {target}")


def test_the_link_needs_its_token_and_leads_to_lesson_one_which_runs(site):
    browser, link, _ = site
    with pytest.raises(HTTPError, match="403"):
        urlopen(re.match(r"http://[^/]+", link).group() + "/api/contents")
    page = new_page(browser)
    page.goto(link)
    expect(page.get_by_role("heading", name="start here")).to_be_visible()
    page.get_by_role("link", name="1. Mixtures, and how to undo them").click()
    expect(page.get_by_role("heading", name="1. Mixtures, and how to undo them")).to_be_visible()
    kernel_ready(page, "01-mixtures.ipynb")
    page.locator(".lm-MenuBar-itemLabel", has_text="Run").click()
    page.locator(".lm-Menu-itemLabel", has_text=re.compile("^Run All Cells$")).click()
    expect(page.locator(".bsslab-status", has_text="converged")).to_have_count(2)
    page.get_by_role("heading", name="1. Mixtures").scroll_into_view_if_needed()
    page.screenshot(path=SCREENSHOTS / "lesson-1.png")
    page.close()


@pytest.mark.parametrize("name", widgets.__all__)
def test_every_control_in_jupyterlab(notebook, name):
    notebook.errors.clear()
    run_again(notebook, f"from bsslab.widgets import *\n{name}(**{ALL_ENABLED.get(name, {})})")
    settled(notebook, 4)
    for first in (True, False):  # each lab starts in the theme that the last one left
        light = notebook.locator("body").get_attribute("data-jp-theme-light") == "true"
        picture = SCREENSHOTS / f"{name}-{'light' if light else 'dark'}.png"
        notebook.locator(".bsslab").screenshot(path=picture)
        if first:
            use_theme(notebook, "Dark" if light else "Light")
    move_every_control(notebook, name)


@pytest.mark.parametrize("name", widgets.__all__)
def test_every_control_in_voila(voila, name):
    theme = ("light", "dark")[widgets.__all__.index(name) % 2]
    query = urlencode({"lab": name, "theme": theme, **ALL_ENABLED.get(name, {})})
    with visiting(*voila, query.replace("True", "true").replace("False", "false")) as page:
        expect(page.locator("body")).to_have_attribute(
            "data-jp-theme-name", re.compile(theme, re.I)
        )
        page.locator(".bsslab-status").wait_for(state="attached")
        settled(page, 4)
        page.screenshot(path=SCREENSHOTS / f"{name}-dashboard.png")
        move_every_control(page, name)


def test_running_a_cell_again_closes_the_lab_that_it_showed(notebook):
    source = """import gc, bsslab.widgets
print("labs:", sum(isinstance(o, bsslab.widgets.GELab) for o in gc.get_objects()))
bsslab.widgets.GELab().wait()"""
    notebook.errors.clear()
    for _ in range(5):
        run_again(notebook, source)
    expect(notebook.locator(".jp-OutputArea")).to_contain_text(re.compile(r"labs: [12]\D"))
    assert not notebook.errors


def test_the_gallery_and_a_lab_by_keyboard_and_its_link(voila):
    with visiting(*voila) as page:
        expect(page.locator(".bsslab-gallery a")).to_have_count(len(widgets.__all__))
        page.screenshot(path=SCREENSHOTS / "gallery.png")
        tab_to(page, page.get_by_role("link", name="Sparse solvers"))
        page.keyboard.press("Enter")
        expect(page.locator(".bsslab")).to_contain_text("iteration 22, converged")
        tab_to(page, page.get_by_role("slider", name="SNR (dB)"))
        page.keyboard.press("ArrowLeft")
        expect(page).to_have_url(re.compile(r"/\?lab=SeparationLab&snr=29$"))
        at_rest(page)
        shown, link = page.locator(".bsslab-caption").all_inner_texts(), page.url
        for key, state in (("r", "1, running"), ("s", "2, running")):
            page.keyboard.press(key)
            expect(page.get_by_text(re.compile("^GMCA: "))).to_contain_text(f"iteration {state}")
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.get_by_role("button", name="Copy link").press("Enter")
        assert page.evaluate("navigator.clipboard.readText()") == link
        assert not page.errors

    # The link has no token, so whoever gets it is asked for one, and then sees the same view.
    page = new_page(voila[0].browser.new_context(), (1280, 720))
    page.goto(link)
    page.screenshot(path=SCREENSHOTS / "login.png")
    page.locator("input[type=password]").fill(voila[1].partition("token=")[2])
    page.keyboard.press("Enter")
    expect(page.locator(".bsslab-caption")).to_have_text(shown)
    expect(page.locator(".bsslab-snr .widget-readout")).to_have_text("29")
    page.goto("about:blank")
    page.close()


def test_a_links_text_stays_text(voila):
    markup = '"><i id="injected">'
    query = urlencode({"lab": "GELab", "beta": markup, "theme": markup, "template": markup})
    with visiting(*voila, query) as page:
        expect(page.get_by_role("alert").first).to_contain_text(f"not “{markup}”")
        expect(page.locator(".bsslab-status")).to_contain_text("fitted")
        assert not page.locator("#injected").count()


def test_an_enlarged_chart_keeps_its_shape_and_can_be_dragged(voila):
    with visiting(*voila, "lab=CBPLab", size=(1920, 1080)) as page:
        expect(page.locator(".bsslab-status")).to_contain_text("converged")
        chart = page.locator(".bsslab-chart").first
        box, axis = chart.bounding_box(), chart.locator("text.axislabel").first.bounding_box()
        assert box["width"] > 1.4 * 274
        assert axis["y"] + axis["height"] <= box["y"] + box["height"]
        dot = chart.locator(".object_grp").bounding_box()
        x, y = dot["x"] + dot["width"] / 2, dot["y"] + dot["height"] / 2
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + 30, y, steps=4)
        page.mouse.up()
        readout = page.locator(".bsslab-position .widget-readout")
        expect(readout).to_contain_text(re.compile(r"32\.[23]"))  # the last step, not one before
        page.wait_for_function(DOT_RESTS_AT, arg=x + 30)  # each step of the drag moves it again

        ticks = [chart.locator(".tick", has_text=tick).bounding_box() for tick in ("32", "34")]
        end = np.mean([tick["x"] + tick["width"] / 2 for tick in ticks])
        page.mouse.down()
        page.mouse.move(x + 120, y, steps=4)  # past the slider's end
        expect(readout).to_have_text("33.00")
        at_rest(page)
        page.mouse.move(x + 130, y)
        page.mouse.up()
        page.wait_for_function(DOT_RESTS_AT, arg=float(end))


def test_the_dashboards_explorer_takes_a_large_upload_and_lists_no_files(voila, tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "mine.npy", rng.normal(size=(6, 2)) @ rng.laplace(size=(2, 250_000)))
    with visiting(*voila, "lab=Explorer&folder=.") as page:
        expect(page.get_by_role("alert")).to_contain_text("There is no setting “folder”")
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Upload files").click()
        chooser.value.set_files(tmp_path / "mine.npy")  # 12 MB, above Jupyter's usual limit
        expect(page.locator(".bsslab")).to_contain_text("6 channels of 250000")
        assert not page.locator("select[multiple]").count()


def test_kernels_stop_when_their_tab_closes_or_is_left_idle(browser, tmp_path):
    log = tmp_path / "server.log"
    with dashboard(tmp_path, "--idle", "0.2") as link:
        with visiting(browser, link):
            pass
        with visiting(browser, link, "lab=GELab&beta=1") as page:
            assert "Kernel shutdown" in log.read_text()
            assert "Culling 'idle' kernel" not in log.read_text()
            expect(page.get_by_role("alert")).to_contain_text("Reload the page")
            assert log.read_text().count("Culling 'idle' kernel") == 1
            assert page.url.endswith("/?lab=GELab&beta=1")


def test_buttons_and_export(notebook):
    with open_lab(notebook, "SeparationLab()") as page:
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


def test_clicking_and_brushing_the_sensitivity_map(notebook):
    with open_lab(notebook, "SensitivityLab()") as page:
        lab = page.locator(".bsslab")
        expect(lab).to_contain_text(re.compile(r"Two-step \d"))
        at_rest(page)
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
        lab.locator(".selector .overlay").wait_for()
        page.mouse.move(start["x"], start["y"])
        page.mouse.down()
        page.mouse.move(end["x"], end["y"], steps=5)
        page.mouse.up()
        expect(lab.locator(".bqplot").first).to_contain_text("4.5")
        lab.get_by_role("button", name="Zoom out").click()
        expect(lab.locator(".bqplot").first).not_to_contain_text("4.5")


def test_uploading_an_image(notebook, tmp_path):
    with open_lab(notebook, "GELab()") as page:
        lab = page.locator(".bsslab")
        expect(lab).to_contain_text("16384 coefficients")
        picture = tmp_path / "mine.png"
        Image.effect_noise((100, 60), 30).convert("RGB").save(picture)
        for file, outcome in ((picture, "1500 coefficients"), (Path(__file__), "choose a PNG")):
            with page.expect_file_chooser() as chooser:
                lab.get_by_role("button", name="Your image").click()
            chooser.value.set_files(file)
            expect(lab).to_contain_text(outcome)


def test_voices_can_be_played(notebook):
    with open_lab(notebook, "MixingLab(sources='voices')") as page:
        expect(page.locator(".bsslab audio")).to_have_count(6)
        page.wait_for_function("[...document.querySelectorAll('audio')].every(a => a.duration > 3)")


def test_charts_that_begin_hidden_are_drawn_at_their_size(notebook):
    with open_lab(notebook, "Explorer(data='your own')") as page:
        lab = page.locator(".bsslab")
        expect(lab.get_by_role("alert")).to_be_visible()
        areas = lab.locator(".plotarea_background").all()
        assert [area.get_attribute("width") for area in areas] == ["266", "406"]
        expect(lab.get_by_text("How many sources?")).to_be_hidden()
        lab.locator(".bsslab-data select").select_option("Mixed photos")
        expect(lab.get_by_text("principal direction")).to_be_visible()


def test_values_set_in_python_are_not_overwritten_by_the_sliders(notebook):
    source = """lab = CBPLab(snr=20.5)
lab.observe(lambda _: [setattr(lab, "position", p) for p in (31.74, 32.27)], "pair")
lab"""
    with open_lab(notebook, source) as page:
        nudge(page.locator(".bsslab-pair"))
        expect(page.locator(".bsslab-position .widget-readout")).to_have_text("32.27")
        at_rest(page)
        page.get_by_role("button", name="Copy as Python").click()
        expect(page.locator(".bsslab-drawer")).to_contain_text(re.compile(r"\[32\.27, .*=20\.5,"))
        # A slider still answers while it is held.
        page.locator(".bsslab-position .noUi-handle").hover()
        page.mouse.down()
        page.locator(".bsslab-position label").hover()
        expect(page.locator(".bsslab-drawer pre")).to_have_count(0)
        page.mouse.up()
