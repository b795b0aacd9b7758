"""Hand the lessons to a student, and open them in JupyterLab."""

import json
import re
import sys
from pathlib import Path

PACKAGE = Path(__file__).parent
# A wheel carries the notebooks inside the package; a checkout keeps them beside it.
ORIGINALS = (
    PACKAGE / "notebooks" if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent / "notebooks"
)
SOLUTION = re.compile(r"^( *)[^\n]*BEGIN SOLUTION.*?END SOLUTION[^\n]*", re.S | re.M)
# The stubs that nbgrader itself would leave, so that it can grade these copies too.
STUBS = {
    "code": r"\1# YOUR CODE HERE\n\1raise NotImplementedError()",
    "markdown": "YOUR ANSWER HERE",
}


def originals() -> list[Path]:
    """The solved notebooks, in the order of the course."""
    return sorted(ORIGINALS.glob("*.ipynb"))


def student_copy(original: Path) -> str:
    """The notebook without its solutions, and without outputs that would spoil a prediction."""
    notebook = json.loads(original.read_text("utf-8"))
    for cell in notebook["cells"]:
        source = SOLUTION.sub(STUBS[cell["cell_type"]], "".join(cell["source"]))
        cell["source"] = source.splitlines(keepends=True)
        cell["metadata"].pop("tags", None)
        if cell["cell_type"] == "code":
            cell["outputs"], cell["execution_count"] = [], None
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


def copy_lessons(folder: Path) -> tuple[list[Path], list[Path]]:
    """Write the student copies that the folder lacks. Returns them, and those that it had."""
    copied, kept = [], []
    folder.mkdir(parents=True, exist_ok=True)
    for original in originals():
        target, content = folder / original.name, student_copy(original).encode()
        try:
            with target.open("xb") as copy:
                copy.write(content)
            copied.append(target)
        except FileExistsError:
            kept.append(target)
    return copied, kept


def jupyter_command(folder: Path, first: Path, extra: list[str]) -> list[str]:
    """JupyterLab on loopback only. Its token is left as Jupyter sets it."""
    return [
        sys.executable, "-m", "jupyterlab",
        "--ServerApp.ip=127.0.0.1",
        "--ServerApp.kernel_websocket_connection_class=bsslab.jupyter_connection.PromptConnection",
        f"--ServerApp.root_dir={folder.resolve()}",
        f"--LabApp.default_url=/lab/tree/{first.name}",
        *extra,
    ]  # fmt: skip
