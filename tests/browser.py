"""A real JupyterLab or Voila, started by `bsslab`, and a real Chromium to drive it."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
from playwright.sync_api import sync_playwright

LINK = re.compile(r"http://127\.0\.0\.1:(\d+)/\S*token=\w+")
BSSLAB = (sys.executable, "-m", "bsslab")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # no page may need the network
]
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": '{"fetchNews":"false","checkForUpdates":false}',
    "@jupyterlab/notebook-extension/tracker": '{"windowingMode": "none"}',
}


def jupyter(folder, command=BSSLAB):
    """Serve the lessons from folder/lessons. Yields the link that Jupyter prints."""
    for name, content in SETTINGS.items():
        path = folder / "jupyterlab_settings" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    return serving(folder, [*command, "lab", "lessons", "--no-browser"])


def dashboard(folder, *options):
    """Serve the dashboards. Yields the link that Voila prints."""
    return serving(folder, [*BSSLAB, "dashboard", "--no-browser", *options])


@contextmanager
def serving(folder, command):
    environment = os.environ | {
        f"{name}_DIR": str(folder / name.lower())
        for name in ("JUPYTER_CONFIG", "JUPYTER_DATA", "JUPYTER_RUNTIME", "JUPYTERLAB_SETTINGS")
    }
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [*command, f"--port={free_port()}"],
            cwd=folder, env=environment, stdout=output, stderr=output, stdin=subprocess.DEVNULL,
        )  # fmt: skip
    try:
        deadline = time.monotonic() + 90
        # Jupyter prints its link a moment before it listens.
        while not ((link := LINK.search(log.read_text())) and listening(int(link[1]))):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield link.group()
    finally:
        server.terminate()
        try:
            server.wait(30)
        finally:
            server.kill()


def free_port():
    """Two servers that start together may both pick Jupyter's usual port, and one then quits."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        yield browser.new_context()  # whose pages share a cache, and so load sooner
        browser.close()


@contextmanager
def visiting(browser, link, query="", size=(1280, 720)):
    """A dashboard's page. `page.errors` collects what its console reports."""
    page = new_page(browser, size)
    try:
        page.goto(f"{link}&{query}")
        page.locator(".bsslab-bar nav").wait_for()
        yield page
    finally:
        page.goto("about:blank")  # as on closing the tab, Voila stops the kernel
        page.close()


def new_page(browser, size=(1280, 1100)):
    page = browser.new_page()
    page.set_viewport_size({"width": size[0], "height": size[1]})
    page.set_default_timeout(90_000)
    page.errors = errors = []
    page.on("pageerror", lambda error: errors.append(f"{error} {error.stack}"))
    page.on("console", lambda m: m.type == "error" and errors.append(f"{m.text} {m.location}"))
    return page


def kernel_ready(page, notebook):
    """Wait for the kernel of the notebook in front: JupyterLab drops what is run before that.

    The toolbar's dot will not do, since it reads "idle" before there is a kernel.
    """
    bar = page.locator("#jp-main-statusbar", has_text=notebook)
    bar.get_by_text(re.compile(r"\| Idle")).wait_for()


def at_rest(page):
    """Wait until the lab's run has ended or is paused."""
    page.locator(".bsslab-status:not(.bsslab-busy)").wait_for(state="attached")


@contextmanager
def running_cell(browser, link, folder, source, ready=".bsslab"):
    """A page on which `source` has been run as a notebook's one cell."""
    name = f"cell-{time.monotonic_ns()}"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "lessons" / f"{name}.ipynb")
    origin, token = re.match(r"(http://[^/]+).*token=(\w+)", link).groups()
    page = new_page(browser)
    try:
        page.goto(f"{origin}/lab/workspaces/{name}/tree/{name}.ipynb?token={token}")
        kernel_ready(page, f"{name}.ipynb")
        page.locator(".jp-Cell .cm-content").first.click()
        page.began = time.perf_counter()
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
    page.locator(f"body[data-jp-theme-name='JupyterLab {shade}']").wait_for(state="attached")
    page.locator("#jupyterlab-splash").wait_for(state="detached")
