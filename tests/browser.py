"""A real JupyterLab, started by `bsslab lab`, and a real Chromium to drive it."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": '{"fetchNews":"false","checkForUpdates":false}',
    "@jupyterlab/notebook-extension/tracker": '{"windowingMode": "none"}',
}


@contextmanager
def jupyter(folder, command=(sys.executable, "-m", "bsslab")):
    """Serve the lessons from folder/lessons. Yields the link that Jupyter prints."""
    environment = os.environ | {
        f"{name}_DIR": str(folder / name.lower())
        for name in ("JUPYTER_CONFIG", "JUPYTER_DATA", "JUPYTER_RUNTIME", "JUPYTERLAB_SETTINGS")
    }
    for name, content in SETTINGS.items():
        path = folder / "jupyterlab_settings" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [*command, "lab", "lessons", "--no-browser"],
            cwd=folder, env=environment, stdout=output, stderr=output, stdin=subprocess.DEVNULL,
        )  # fmt: skip
    try:
        deadline = time.monotonic() + 90
        while not (link := re.search(r"http://127\.0\.0\.1:\d+/\S*token=\w+", log.read_text())):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield link.group()
    finally:
        server.terminate()
        server.wait(30)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        yield browser
        browser.close()


@contextmanager
def running_cell(browser, link, folder, source, ready=".bsslab"):
    """A page on which `source` has been run as a notebook's one cell."""
    name = f"cell-{time.monotonic_ns()}"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "lessons" / f"{name}.ipynb")
    origin, token = re.match(r"(http://[^/]+).*token=(\w+)", link).groups()
    page = browser.new_page(viewport={"width": 1280, "height": 1100})
    page.set_default_timeout(90_000)
    try:
        page.goto(f"{origin}/lab/workspaces/{name}/tree/{name}.ipynb?token={token}")
        page.get_by_text(re.compile(r"\| Idle")).wait_for()
        page.locator(".jp-Cell .cm-content").first.click()
        page.keyboard.press("Control+Enter")
        page.locator(ready).first.wait_for()
        yield page
    finally:
        headers = {"Authorization": f"token {token}"}
        for session in page.request.get(f"{origin}/api/sessions", headers=headers).json():
            page.request.delete(f"{origin}/api/sessions/{session['id']}", headers=headers)
        page.close()


def use_theme(page, shade):
    page.locator(".lm-MenuBar-itemLabel", has_text="Settings").click()
    page.locator(".lm-Menu-itemLabel", has_text=re.compile("^Theme$")).click()
    page.locator(".lm-Menu-itemLabel", has_text=re.compile(f"^JupyterLab {shade}$")).click()
    page.locator("#jupyterlab-splash").wait_for(state="detached")
