"""Set up a private environment in .venv, then open the lessons or run the checks.

python3 run.py lab [options]        open the lessons; options go to `bsslab lab`
python3 run.py dashboard [options]  open the labs as web pages; options go to `bsslab dashboard`
python3 run.py site                 build the lessons, docs and API reference into build/site
python3 run.py links                print the Binder links
python3 run.py test                 every check: ruff, mypy, pytest, the lessons, the browser
python3 run.py quick                the same without the lessons, the browser and the installs
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
OLDEST_PYTHON = (3, 11)
PIP = ("pip", "install", "--quiet", "-c", "constraints.txt")
CPU_TORCH = "https://download.pytorch.org/whl/cpu"


def python(*arguments: str, folder: Path = ROOT) -> None:
    subprocess.run([PYTHON, "-m", *arguments], cwd=folder, check=True)


def install(extras: str, without_torch: str | None = None) -> None:
    """Install the pinned versions, unless exactly that has been done before.

    `without_torch` names the extras to make do with if torch's CPU build cannot be had.
    """
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    digest, stamp = hashlib.sha256(recipe + bytes(ROOT)).hexdigest(), ENVIRONMENT / f"ready{extras}"
    if stamp.exists() and stamp.read_text() == digest:
        return
    print("Installing into .venv. The first time takes a few minutes.", flush=True)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    if sys.platform != "linux" or install_cpu_torch():
        python(*PIP, "-e", f".{extras}")
        stamp.write_text(digest)
    elif without_torch:
        print(
            f"{CPU_TORCH} failed. Lesson 9 and its lab need torch; the rest will run.", flush=True
        )
        python(*PIP, "-e", f".{without_torch}")
    else:
        sys.exit(f"{CPU_TORCH} failed. For the CUDA build, run: {PYTHON} -m {' '.join(PIP)} torch")


def install_cpu_torch() -> bool:
    """PyPI's torch for Linux brings gigabytes of CUDA. Take one at hand, or PyTorch's CPU build."""
    command = [str(PYTHON), "-m", *PIP, "--no-deps"]
    at_hand = subprocess.run([*command, "--no-index", "torch"], cwd=ROOT, capture_output=True)
    if at_hand.returncode == 0:
        return True
    fetch = [*command, "--retries=1", f"--index-url={CPU_TORCH}", "torch"]
    return subprocess.run(fetch, cwd=ROOT).returncode == 0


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
    with ThreadPoolExecutor() as pool:  # the download and the checks need not wait for each other
        browser = pool.submit(install_chromium if everything else lambda: None)
        python("ruff", "check", ".")
        python("ruff", "format", "--check", ".")
        python("mypy")
        browser.result()
    os.environ["OMP_NUM_THREADS"] = "1"  # the test workers already fill the cores
    workers = ("-n", "auto", "--maxprocesses", "4")
    if everything:
        python("pytest", "--nbval-lax", "--nbval-current-env", *workers, "--dist", "loadscope")
    else:
        python("pytest", "tests", "-m", "not slow", *workers)


def main(arguments: list[str]) -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"bsslab needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    if arguments[:1] in (["lab"], ["dashboard"]):
        install("[all]", without_torch="[io]")
        python("bsslab", *arguments, folder=Path.cwd())
    elif arguments == ["site"]:
        install("[all,site]")
        python("tools.build_site")
    elif arguments == ["links"]:
        subprocess.run([sys.executable, "-m", "tools.binder_links"], cwd=ROOT, check=True)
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
