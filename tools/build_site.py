"""Build the lessons, the docs and the API reference into one site, with Sphinx.

The pages are gathered in the layout of the repository, so that the links between them hold.
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from sphinx.cmd.build import build_main

import bsslab
from bsslab import lessons, widgets
from bsslab.widgets.controls import parameters_of
from tools.binder_links import ROOT, UNSET, dashboard_link, lesson_link, repository

THUMBNAILS = "bsslab/dashboard/thumbnails"
MODULES = [
    "bsslab",
    *(f"bsslab.{name}" for name in ("bayes", "sar", "learned", "io", "datasets", "metrics")),
    *(f"bsslab.{name}" for name in ("diagnostics", "transforms", "prox", "estimator", "exercises")),
]
SECTIONS = {"Course": "notebooks/*", "Manual": "docs/*", "API reference": "api/*"}


def lesson(original: Path, url: str | None) -> str:
    """The student's copy, with the stored figures and a screenshot in place of each lab."""
    notebook, solved = json.loads(lessons.student_copy(original)), json.loads(original.read_bytes())
    cells = []
    for cell, stored in zip(notebook["cells"], solved["cells"], strict=True):
        cells.append(cell)
        if cell["cell_type"] == "markdown" or "nbgrader" in cell["metadata"]:
            continue  # a check's verdict is on a solution that is not shown
        if lab := re.search(r"(\w+): an interactive lab", json.dumps(stored["outputs"])):
            cells.append(markdown(f"{cell['id']}-lab", still(lab[1], "".join(cell["source"]), url)))
        else:
            cell["outputs"] = stored["outputs"]
    if url:
        cells.insert(
            1, markdown("launch", f"[Run it on Binder]({lesson_link(url, original.name)})")
        )
    return json.dumps(notebook | {"cells": cells})


def still(lab: str, source: str, url: str | None) -> str:
    if f"{lab}()" not in source:  # the screenshot is of the defaults
        return f"*In the notebook, this cell opens {lab}.*"
    return (
        f"![A screenshot of {lab}](../{THUMBNAILS}/{lab}.webp)\n\n"
        "*In the notebook, and in `bsslab dashboard`, this lab answers as you drag.*"
    ) + (f" [Open it on Binder]({dashboard_link(url, lab)})." if url else "")


def markdown(identifier: str, source: str) -> dict:
    return {"cell_type": "markdown", "id": identifier, "metadata": {}, "source": source}


def reference(name: str) -> str:
    module = import_module(name)
    page = f"{name}\n{'=' * len(name)}\n\n.. automodule:: {name}\n"
    if module is not widgets:
        page += "   :members:\n   :undoc-members:\n"
        repeats = [item for item in getattr(module, "__all__", ()) if item in bsslab.__all__]
        if module is not bsslab and repeats:
            page += f"   :exclude-members: {', '.join(repeats)}\n"
        return page
    page += "\n.. autoclass:: bsslab.widgets.lab.Lab\n   :members: wait, code, arrays, figure\n"
    for lab in widgets.__all__:
        kind = getattr(widgets, lab)
        page += f"\n.. autoclass:: {lab}\n\n   {sys.modules[kind.__module__].__doc__}\n\n"
        for setting, trait in parameters_of(kind).items():
            allowed = ", ".join(f"`{value!r}`" for value in getattr(trait, "values", ()))
            allowed = f"{trait.min} to {trait.max}" if hasattr(trait, "min") else allowed
            about = "; ".join(filter(None, [trait.metadata.get("label"), trait.help, allowed]))
            page += f"   * `{setting}={trait.default()!r}`: {about.replace('_', chr(92) + '_')}\n"
    return page


def front_page(url: str | None) -> str:
    online = f"*{UNSET}*"
    if url:
        start = lesson_link(url, lessons.originals()[0].name)
        online = f"On Binder: [the lessons]({start}), or [the dashboards]({dashboard_link(url)})."
    contents = "".join(
        f"```{{toctree}}\n:caption: {caption}\n:glob:\n:hidden:\n\n{pages}\n```\n"
        for caption, pages in SECTIONS.items()
    )
    return f"{(ROOT / 'README.md').read_text('utf-8')}\n## Online\n\n{online}\n\n{contents}"


def gather(source: Path, url: str | None) -> None:
    for folder in ("docs", THUMBNAILS):
        shutil.copytree(ROOT / folder, source / folder)
    shutil.copy(ROOT / "LICENSE", source)
    pages = {"index.md": front_page(url)}
    for name in ("CHANGELOG.md", "bsslab/datasets/data/CREDITS.md"):
        pages[name] = f"---\norphan: true\n---\n{(ROOT / name).read_text('utf-8')}"
    pages |= {f"notebooks/{file.name}": lesson(file, url) for file in lessons.originals()}
    pages |= {f"api/{name}.rst": reference(name) for name in (*MODULES, widgets.__name__)}
    for name, content in pages.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(content, "utf-8")


def build(site: Path, url: str | None) -> int:
    """Any warning, such as a broken link, fails the build."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        gather(work / "source", url)
        options = ["--quiet", "--fail-on-warning", f"--conf-dir={ROOT / 'tools' / 'sphinx'}"]
        options.append(f"--doctree-dir={work / 'doctrees'}")
        status = build_main([*options, str(work / "source"), str(work / "site")])
        shutil.rmtree(site, ignore_errors=True)
        shutil.copytree(work / "site", site)
    return status


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    status = build(ROOT / "build" / "site", repository())
    print(f"Built {'with faults' if status else 'it'}: {(ROOT / 'build/site/index.html').as_uri()}")
    sys.exit(status)
