"""Binder's files and links, run.py's installs, and the site."""

import json
import re
import runpy
import subprocess
from html import unescape
from urllib.parse import parse_qs, urlsplit

import pytest
from traitlets.config import Config

import run
from bsslab import lessons, widgets
from tools import binder_links
from tools.binder_links import ROOT

URL = "https://github.com/owner/name"


@pytest.mark.parametrize(
    ("url", "path"),
    [
        (URL, "gh/owner/name"),
        (f"{URL}.git", "gh/owner/name"),
        (f"{URL}/", "gh/owner/name"),
        ("https://gitlab.com/group/team/name", "gl/group%2Fteam%2Fname"),
        ("https://example.org/a/b.git", "git/https%3A%2F%2Fexample.org%2Fa%2Fb.git"),
    ],
)
def test_binder_links(url, path):
    link = urlsplit(binder_links.dashboard_link(url, "GELab"))
    assert link.path == f"/v2/{path}/HEAD"
    notebook = parse_qs(link.query)["urlpath"][0].removeprefix("voila/render/")
    assert notebook.endswith("?lab=GELab")
    assert (ROOT / notebook.partition("?")[0]).is_file()


@pytest.mark.parametrize(
    "url",
    ["owner/name", "git@github.com:a/b.git", f"{URL}/tree/main", "https://me:pw@example.org/a"],
)
def test_an_address_that_binder_cannot_use(url):
    with pytest.raises(ValueError, match="Repository must be"):
        binder_links.launch(url, "lab")


def test_the_one_setting_gives_a_link_for_every_lesson_and_lab(tmp_path, monkeypatch):
    links = binder_links.markdown(URL)
    assert all(f"%2F{file.name})" in links for file in lessons.originals())
    assert all(f"%3D{name})" in links for name in widgets.__all__)
    monkeypatch.setattr(binder_links, "ROOT", tmp_path)
    for line, expected in (("", None), (f'Repository = "{URL}"', URL)):
        (tmp_path / "pyproject.toml").write_text(f"[project.urls]\n{line}")
        assert binder_links.repository() == expected


def test_binder_agrees_with_the_pins_and_opens_the_first_lesson(monkeypatch):
    pins = (ROOT / "constraints.txt").read_text().split()
    conda = dict(re.findall(r"- (\S+)=(\S+)", (ROOT / "binder/environment.yml").read_text()))
    assert {f"numpy=={conda['numpy']}", f"torch=={conda['pytorch-cpu']}"} <= set(pins)
    monkeypatch.setattr("os.environ", {})
    config = runpy.run_path(ROOT / "binder/jupyter_server_config.py", {"get_config": Config})["c"]
    assert config.LabApp.default_url.endswith(
        f"{binder_links.LESSONS}/{lessons.originals()[0].name}"
    )
    assert config.MappingKernelManager.cull_idle_timeout == 600


@pytest.mark.parametrize(
    ("platform", "failing", "steps"),
    [
        ("linux", [], ["--no-index", ".[all]", "lab"]),
        ("linux", ["--no-index"], ["--no-index", run.CPU_TORCH, ".[all]", "lab"]),
        ("linux", ["torch"], ["--no-index", run.CPU_TORCH, ".[io]", "lab"]),
        ("darwin", [], [".[all]", "lab"]),
    ],
)
def test_a_student_is_never_sent_to_the_cuda_build(tmp_path, monkeypatch, platform, failing, steps):
    commands = []

    def pretend(command, **_):
        commands.append(" ".join(map(str, command)))
        return subprocess.CompletedProcess(command, any(word in command for word in failing))

    monkeypatch.setattr(run.subprocess, "run", pretend)
    monkeypatch.setattr(run.venv, "create", lambda *_, **__: None)
    monkeypatch.setattr(run.sys, "platform", platform)
    monkeypatch.setattr(run, "ENVIRONMENT", tmp_path)
    run.main(["lab"])
    assert all(step in command for step, command in zip(steps, commands, strict=True))
    assert any(tmp_path.iterdir()) == (".[all]" in steps)  # so that torch is tried again


@pytest.mark.slow
def test_the_site_builds_with_figures_and_without_solutions(tmp_path):
    from tools.build_site import build

    def words(html):
        return "".join(unescape(re.sub("<[^>]*>", "", html)).split())

    assert build(tmp_path / "site", URL) == 0
    pages = {file.stem: file.read_text("utf-8") for file in (tmp_path / "site").rglob("*.html")}
    hidden = 0
    for original in lessons.originals():
        page, notebook = pages[original.stem], original.read_text("utf-8")
        assert page.count('src="../_images/') >= notebook.count('"image/png"')
        assert f"%2F{original.name}" in page
        student = json.loads(lessons.student_copy(original))["cells"]
        given = words("".join(line for cell in student for line in cell["source"]))
        for cell in json.loads(notebook)["cells"]:
            for answer in re.findall(
                r"BEGIN SOLUTION(.*?)[#= ]*END", "".join(cell["source"]), re.S
            ):
                if (answer := "".join(answer.strip("= ").split())) not in given:
                    assert answer not in words(page)
                    hidden += 1
    assert hidden >= 25
    assert "howmanysources;Noneestimatesit" in words(pages["bsslab"])
