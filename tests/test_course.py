"""The student copies, the students' archives, the challenge, and grading."""

import ast
import csv
import json
import os
import re
import subprocess
import sys
import zipfile

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

import bsslab
from bsslab.exercises.__main__ import main
from bsslab.exercises.challenge import KEY, camera_of, mark, recording
from bsslab.exercises.work import pack, restore
from bsslab.lessons import SOLUTION, copy_lessons, originals, student_copy
from tests.browser import chromium, jupyter, running_cell

NOTEBOOKS = {path.stem: path for path in originals()}
LESSONS = list(NOTEBOOKS)[1:11]
GE, CHALLENGE = "02-ge-fitting.ipynb", "11-challenge.ipynb"


def cells(name):
    return nbformat.read(NOTEBOOKS[name], 4).cells


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_has_the_shape_that_the_start_page_promises(name):
    text = "\n".join(cell.source for cell in cells(name))
    parts = ["You will learn", "You need", r"Allow \d+ minutes", "## Questions", "<details>"]
    assert re.search(".*".join([*parts, "## What to remember", "Read on"]), text, re.S)
    assert text.count("### Your turn") >= 3
    assert f"({name}.ipynb)" in cells("00-start")[0].source
    for before, cell in zip(cells(name), cells(name)[1:], strict=False):
        if cell.cell_type == "code" and re.search(r"\.wait\(\)|^race\(", cell.source):
            assert "**Predict" in before.source


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_links_lead_to_other_notebooks(name):
    text = "\n".join(cell.source for cell in cells(name))
    assert set(re.findall(r"\]\(([\w-]+)\.ipynb\)", text)) <= NOTEBOOKS.keys()


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_student_copy_gives_nothing_away(name):
    copy = nbformat.reads(student_copy(NOTEBOOKS[name]), 4)
    nbformat.validate(copy)
    assert not any(cell.get("outputs") for cell in copy.cells)
    text = "\n".join(cell.source for cell in copy.cells)
    assert "SOLUTION" not in text
    for cell in cells(name):
        if solution := SOLUTION.search(cell.source):
            key_line = max(solution.group().splitlines()[1:-1], key=len)
            assert key_line.strip().removeprefix("return ") not in text


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_no_cell_waits_for_an_exercise(name):
    """nbval runs the solved notebook. Blanks change only functions that nothing else calls."""
    for cell in cells(name):
        if cell.cell_type != "code":
            continue
        tree = ast.parse(cell.source)
        if SOLUTION.search(cell.source):
            (function,) = ast.parse(SOLUTION.sub(r"\1pass", cell.source)).body
            assert function.name.startswith("my_")
            assert len(tree.body) == 1
        if any(getattr(node, "id", "").startswith("my_") for node in ast.walk(tree)):
            (statement,) = tree.body
            assert isinstance(statement, ast.Expr)
            assert statement.value.func.id in ("check", "race", "mark")
            assert not any(isinstance(part, ast.Call) for part in statement.value.args)


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def monday(tmp_path):
    folder = tmp_path / "monday"
    copy_lessons(folder)
    edit(folder / GE, "raise NotImplementedError()", "return 'Monday'")
    (folder / "données").mkdir()
    (folder / "données" / "notes.txt").write_text("mine")
    return folder


def test_work_comes_back_in_a_fresh_session(monday, tmp_path):
    before, fresh = contents(monday), tmp_path / "tuesday"
    first, second = pack(monday), pack(monday)
    assert first != second
    copy_lessons(fresh)
    # Opening and running a lesson is not work on it.
    opened = nbformat.read(fresh / GE, 4)
    opened.cells[1].execution_count = 1
    opened.cells.append(nbformat.v4.new_code_cell())
    nbformat.write(opened, fresh / GE)
    main(["restore", str(second), str(fresh)])
    assert contents(fresh) == before


def test_restoring_keeps_both_versions_and_can_be_repeated(monday, tmp_path):
    fresh = tmp_path / "tuesday"
    copy_lessons(fresh)
    for name in (GE, CHALLENGE):
        edit(fresh / name, "raise NotImplementedError()", "return 'Tuesday'")
    before, archive = contents(fresh), pack(monday)
    assert "as 02-ge-fitting-restored-1.ipynb" in restore(archive, fresh)
    after = contents(fresh)
    assert after.items() >= before.items()
    assert after.keys() - before.keys() == {"02-ge-fitting-restored-1.ipynb", "données/notes.txt"}
    assert after["02-ge-fitting-restored-1.ipynb"] == (monday / GE).read_bytes()
    assert "Nothing to restore" in restore(archive, fresh)
    assert contents(fresh) == after


def test_an_archive_that_the_browser_unpacked_and_the_student_zipped_again(monday, tmp_path):
    with zipfile.ZipFile(tmp_path / "again.zip", "w") as archive:
        archive.write(monday / GE, f"bsslab-work-20270101-0900/{GE}")
        archive.writestr(f"__MACOSX/._{GE}", "")
    restore(tmp_path / "again.zip", tmp_path / "fresh")
    assert contents(tmp_path / "fresh") == {GE: (monday / GE).read_bytes()}


def test_a_bad_archive_changes_nothing(monday, tmp_path):
    whole, bad = pack(monday).read_bytes(), tmp_path / "bad.zip"
    middle = len(whole) // 2
    for damaged in (whole[:middle], whole[:middle] + bytes(200) + whole[middle + 200 :]):
        bad.write_bytes(damaged)
        with pytest.raises(ValueError, match="not a whole ZIP"):
            restore(bad, tmp_path / "fresh")
    with zipfile.ZipFile(bad, "w") as archive:
        archive.writestr("fine.txt", "")
        archive.writestr("../outside.txt", "")
    with pytest.raises(ValueError, match="outside the folder"):
        restore(bad, tmp_path / "fresh")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.zip", "monday"]


@pytest.mark.slow
def test_the_buttons_download_and_restore(tmp_path):
    source = cells("00-start")[-2].source
    lesson = tmp_path / "lessons" / GE
    with (
        jupyter(tmp_path) as link,
        chromium() as browser,
        running_cell(browser, link, tmp_path, source, ready=".widget-upload") as page,
    ):
        edit(lesson, "raise NotImplementedError()", "return 'Monday'")
        np.save(lesson.with_name("data.npy"), np.random.default_rng(0).random(500_000))  # 4 MB
        page.get_by_role("button", name="Pack my work").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="bsslab-work-").click()
        archive = tmp_path / download.value.suggested_filename
        download.value.save_as(archive)
        lesson.write_text(student_copy(NOTEBOOKS[lesson.stem]), "utf-8")
        for outcome in (f"Restored {GE}.", "Nothing to restore"):
            with page.expect_file_chooser() as chooser:
                page.get_by_role("button", name="Restore my work").click()
            chooser.value.set_files(archive)
            expect(page.locator(".jp-OutputArea")).to_contain_text(outcome, timeout=60_000)
    assert "Monday" in lesson.read_text("utf-8")


def repair_for(student, skip=None):
    camera = camera_of(student)

    def mixing(X):
        X = np.where(X == -9999, np.nan, X)
        if skip != "mirror":
            X[camera.mirrored] = X[camera.mirrored, :, ::-1]
        if skip != "shift":
            X[camera.displaced] = np.roll(X[camera.displaced], np.negative(camera.shift), (0, 1))
        if skip != "decibels":
            X[camera.in_decibels] = 10 ** (X[camera.in_decibels] / 10)
        return bsslab.separate(X, camera.n_sources, mask=np.isnan).mixing

    return mixing


def test_the_challenge_rewards_only_ones_own_repairs():
    assert mark("ada", repair_for("ada")) == 10
    assert mark("ada", repair_for("demo")) <= 3
    for skip in ("mirror", "shift", "decibels"):
        assert mark("ada", repair_for("ada", skip)) <= 5
    assert mark("ada", lambda X: np.eye(6)) == 0


def test_each_student_has_a_camera_and_the_key_changes_the_marked_scenes(monkeypatch):
    assert len({camera_of(f"student{number}") for number in range(40)}) >= 39
    np.testing.assert_array_equal(recording(" Ada"), recording("ada"))
    seen = []
    for key in ("", "secret"):
        monkeypatch.setenv(KEY, key)
        mark("ada", seen.append)
    assert not np.allclose(*seen)


def test_collecting_never_replaces_a_submission(monday, tmp_path, capsys):
    course, archive = str(tmp_path / "course"), tmp_path / "ada.zip"
    main(["course", course])
    with pytest.raises(SystemExit, match="1"):
        main(["collect", course, str(pack(monday))])
    assert "student's ID" in capsys.readouterr().err
    main(["collect", course, str(pack(monday).replace(archive))])
    before = contents(tmp_path / "course")
    edit(monday / GE, "Monday", "Late")
    main(["course", course])
    main(["collect", course, str(pack(monday).replace(archive))])
    assert f"An earlier {GE} was kept" in capsys.readouterr().out
    assert contents(tmp_path / "course") == before


@pytest.mark.slow
def test_from_student_copies_to_marks_through_nbgrader(tmp_path, monkeypatch):
    # nbgrader looks for alembic on the PATH, as in an activated environment.
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    course = tmp_path / "course"
    main(["course", str(course)])

    def nbgrader(*arguments):
        subprocess.run([sys.executable, "-m", "nbgrader", *arguments], cwd=course, check=True)

    def write(path, grade_id, source):
        notebook = json.loads(path.read_text("utf-8"))
        for cell in list(notebook["cells"]):
            if cell["metadata"].get("nbgrader", {}).get("grade_id") == grade_id:
                cell["source"] = source
                if source is None:
                    notebook["cells"].remove(cell)
        path.write_text(json.dumps(notebook), "utf-8")

    solutions = {
        cell.metadata.nbgrader.grade_id: cell.source
        for name in ("02-ge-fitting", "11-challenge")
        for cell in cells(name)
        if "nbgrader" in cell.metadata
    }
    # "demo" solves two exercises, gets one wrong and silences its check, and leaves one blank.
    for student in ("demo", "bob"):
        copy_lessons(tmp_path / student)
        write(tmp_path / student / CHALLENGE, "mixing", solutions["mixing"])  # bob copies it all
    lesson = tmp_path / "demo" / GE
    for name in ("kurtosis", "ge_scale"):
        write(lesson, name, solutions[name])
    write(lesson, "kurtosis-check", None)
    write(lesson, "ge_likelihood", solutions["ge_likelihood"].replace("np.mean", "np.sum"))
    write(lesson, "ge_likelihood-check", "pass")
    archives = [pack(tmp_path / name).rename(tmp_path / f"{name}.zip") for name in ("demo", "bob")]
    main(["collect", str(course), *map(str, archives)])

    for assignment in ("02-ge-fitting", "11-challenge"):
        nbgrader("generate_assignment", assignment)
    nbgrader("autograde", "02-ge-fitting", "--student", "demo")
    nbgrader("autograde", "11-challenge")
    nbgrader("generate_feedback", "02-ge-fitting")
    nbgrader("export")

    with (course / "grades.csv").open() as table:
        marks = {(r["student_id"], r["assignment"]): r["score"] for r in csv.DictReader(table)}
    assert marks["demo", "02-ge-fitting"] == "2.0"
    assert (marks["demo", "11-challenge"], marks["bob", "11-challenge"]) == ("10.0", "0.0")
    feedback = course / "feedback" / "demo" / "02-ge-fitting" / "02-ge-fitting.html"
    assert "Take the mean over the samples" in feedback.read_text("utf-8")
    released = nbformat.read(course / "release" / "02-ge-fitting" / GE, 4)
    ours = nbformat.reads(student_copy(NOTEBOOKS["02-ge-fitting"]), 4)
    assert [cell.source for cell in released.cells] == [cell.source for cell in ours.cells]
