"""`bsslab lab`, from the checkout, a wheel and a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bsslab.cli import main

ROOT = Path(__file__).parent.parent
LESSONS = sorted(path.name for path in (ROOT / "notebooks").glob("*.ipynb"))


def test_a_students_work_is_never_overwritten(tmp_path):
    command = ["lab", str(tmp_path), "--copy-only"]
    main(command)
    (tmp_path / LESSONS[0]).write_text("my answers")
    (tmp_path / LESSONS[1]).unlink()
    main(command)
    assert (tmp_path / LESSONS[0]).read_text() == "my answers"
    assert sorted(path.name for path in tmp_path.iterdir()) == LESSONS


def test_a_file_in_place_of_the_folder(tmp_path, capsys):
    (tmp_path / "taken").write_text("")
    with pytest.raises(SystemExit, match="1"):
        main(["lab", str(tmp_path / "taken"), "--copy-only"])
    assert "Name a folder" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_outside_the_checkout(tmp_path, origin):
    def run(*command, **settings):
        return subprocess.check_output(command, text=True, **settings)

    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        requirement = next(tmp_path.glob("*.whl"))
    else:
        copy = shutil.copytree(
            ROOT, tmp_path / "repo", ignore=shutil.ignore_patterns(".*", "build")
        )
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
        for step in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Copy"]):
            run("git", *step, cwd=copy)
        requirement = f"git+{copy.as_uri()}"
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, requirement)

    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    run(site / "bin" / "bsslab", "lab", "--copy-only", **outside)
    assert sorted(path.name for path in (tmp_path / "bsslab-lessons").iterdir()) == LESSONS
    assert "YOUR CODE HERE" in (tmp_path / "bsslab-lessons" / LESSONS[1]).read_text("utf-8")
    script = "from bsslab import widgets; widgets.MixingLab().wait(); print(widgets.__file__)"
    assert run(sys.executable, "-c", script, **outside).startswith(str(site))
