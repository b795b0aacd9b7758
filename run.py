"""Set up a private environment in .venv, then open the lessons or run the checks.

python3 run.py lab [options]   open the lessons; options go to `bsslab lab`
python3 run.py test            every check: ruff, mypy, pytest, the lessons, the browser
python3 run.py quick           the same without the lessons, the browser and the installs
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
OLDEST_PYTHON = (3, 11)


def python(*arguments: str, folder: Path = ROOT) -> None:
    subprocess.run([PYTHON, "-m", *arguments], cwd=folder, check=True)


def install(extras: str) -> None:
    """Install the pinned versions, unless exactly that has been done before."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    digest, stamp = hashlib.sha256(recipe + bytes(ROOT)).hexdigest(), ENVIRONMENT / f"ready{extras}"
    if stamp.exists() and stamp.read_text() == digest:
        return
    print("Installing into .venv. The first time takes a few minutes.", flush=True)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    python("pip", "install", "--quiet", "-c", "constraints.txt", "-e", f".{extras}")
    stamp.write_text(digest)


def install_chromium() -> None:
    if shutil.which("chromium"):
        return
    if shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "install", "-y", "-qq", "chromium"], check=True)
    else:
        python("playwright", "install", "chromium")


def check(everything: bool) -> None:
    install("[dev]")
    python("ruff", "check", ".")
    python("ruff", "format", "--check", ".")
    python("mypy")
    os.environ["OMP_NUM_THREADS"] = "1"  # the test workers already fill the cores
    workers = ("-n", "auto", "--maxprocesses", "4")
    if everything:
        install_chromium()
        python("pytest", "--nbval-lax", "--nbval-current-env", *workers, "--dist", "loadscope")
    else:
        python("pytest", "tests", "-m", "not slow", *workers)


def main(arguments: list[str]) -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"bsslab needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    if arguments[:1] == ["lab"]:
        install("")
        python("bsslab", *arguments, folder=Path.cwd())
    elif arguments in (["test"], ["quick"]):
        check(everything=arguments == ["test"])
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
    except KeyboardInterrupt:
        sys.exit(130)
