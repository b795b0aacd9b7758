"""Lay the lessons out as an nbgrader course, and file the students' archives in it."""

import secrets
from pathlib import Path

from bsslab.exercises.challenge import KEY
from bsslab.exercises.work import PREFIX, read_archive
from bsslab.lessons import SOLUTION, originals
from bsslab.storage import atomic_write

CONFIG = """\
import os

c = get_config()
c.CourseDirectory.course_id = "bsslab"
c.Execute.timeout = 300  # seconds for one cell
c.OverwriteCells.add_missing_cells = True  # a deleted check comes back

# It picks the scenes on which the challenge is marked. Do not hand it out.
os.environ["{name}"] = "{key}"
"""


def create_course(folder: Path) -> list[str]:
    """One assignment for each notebook that has exercises. No file is overwritten."""
    graded = [path for path in originals() if SOLUTION.search(path.read_text("utf-8"))]
    config = CONFIG.format(name=KEY, key=secrets.token_hex(16)).encode()
    files = {folder / "source" / path.stem / path.name: path.read_bytes() for path in graded}
    for target, content in (files | {folder / "nbgrader_config.py": config}).items():
        if not target.exists():
            _write(target, content)
    return [path.stem for path in graded]


def collect(folder: Path, archive: Path) -> str:
    """File the lessons in STUDENT.zip under submitted/STUDENT, and say what needs a look."""
    if not (folder / "source").is_dir():
        raise ValueError(f"{folder} is not a course. Make it with the `course` command.")
    student, filed, notes = archive.stem, 0, []
    if student.startswith(PREFIX):
        raise ValueError(f"Rename {archive.name} to its student's ID, such as ada.zip.")
    for name, content in read_archive(archive).items():
        target = folder / "submitted" / student / name.stem / name
        if name.suffix != ".ipynb" or name.name.startswith("00-"):
            continue
        if not (folder / "source" / name.stem / name).is_file():
            notes.append(f"{name} is not the name of an assignment, and was left out.")
        elif not target.exists():
            _write(target, content)
            filed += 1
        elif target.read_bytes() != content:
            notes.append(f"An earlier {name} was kept. Move {target} away to replace it.")
    return "\n  ".join([f"{student}: {filed} notebooks filed.", *notes])


def _write(target: Path, content: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(target) as draft:
        draft.write_bytes(content)
