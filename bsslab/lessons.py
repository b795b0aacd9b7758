"""Hand the lessons to a student, and open them in JupyterLab."""

import sys
from pathlib import Path

PACKAGE = Path(__file__).parent
# A wheel carries the notebooks inside the package; a checkout keeps them beside it.
ORIGINALS = (
    PACKAGE / "notebooks" if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent / "notebooks"
)


def copy_lessons(folder: Path) -> tuple[list[Path], list[Path]]:
    """Copy the lessons that the folder lacks. Returns those copied, and those left as they were."""
    copied, kept = [], []
    folder.mkdir(parents=True, exist_ok=True)
    for original in sorted(ORIGINALS.glob("*.ipynb")):
        target = folder / original.name
        try:
            with target.open("xb") as copy:
                copy.write(original.read_bytes())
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
