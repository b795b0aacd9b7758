"""The `bsslab` command."""

import argparse
import os
import subprocess
from pathlib import Path

from bsslab import __version__
from bsslab.commands import add_separate, add_targets, for_terminal
from bsslab.dashboard import NO_OVERRIDES, TORNADO
from bsslab.dashboard.command import add_dashboard
from bsslab.lessons import copy_lessons, jupyter_command

UPLOADS = f"--ServerApp.tornado_settings={TORNADO}"
VOILA = [f"--VoilaConfiguration.{name}={value}" for name, value in NO_OVERRIDES.items()]


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="bsslab", description="Sparse blind source separation.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="command")
    lab = commands.add_parser("lab", help="copy the lessons to a folder and open them")
    lab.add_argument(
        "folder", nargs="?", type=Path, default=Path("bsslab-lessons"),
        help="where your copies live; none is ever overwritten (default: %(default)s)",
    )  # fmt: skip
    lab.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    lab.add_argument("--no-browser", action="store_true", help="print the link, do not open it")
    lab.add_argument("--port", type=int, help="the port to serve on (default: 8888, or the next)")
    lab.set_defaults(run=_lab)
    add_dashboard(commands)
    add_separate(commands)
    add_targets(commands)
    options = parser.parse_args(arguments)
    try:
        return int(options.run(options))
    except (ValueError, OSError, ImportError) as error:
        parser.exit(1, f"bsslab: {for_terminal(str(error))}\n")
    except MemoryError:
        parser.exit(1, "bsslab: Out of memory. Take fewer --channels, or save the data as NPY.\n")
    except KeyboardInterrupt:
        parser.exit(130, "\nbsslab: Interrupted.\n")


def _lab(options: argparse.Namespace) -> int:
    try:
        copied, kept = copy_lessons(options.folder)
    except OSError as error:
        raise OSError(f"{error}. Name a folder that you can write to.") from None
    print(f"Lessons in {options.folder}: {len(copied)} copied, {len(kept)} kept.", flush=True)
    if options.copy_only:
        return 0
    extra = [UPLOADS, *VOILA, *["--no-browser"] * options.no_browser]
    if options.port is not None:
        extra.append(f"--port={options.port}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in most containers
        extra.append("--allow-root")
    command = jupyter_command(options.folder, min(copied + kept), extra)
    if os.name == "posix":
        os.execv(command[0], command)  # so that Ctrl-C and kill reach Jupyter itself
    return subprocess.call(command)
