"""The `bsslab dashboard` command."""

import argparse
from math import inf
from typing import Any


def add_dashboard(commands: Any) -> None:
    parser = commands.add_parser("dashboard", help="serve the labs as web pages, without code")
    parser.add_argument(
        "--ip", default="127.0.0.1",
        help="the address to listen on; 0.0.0.0 lets a class in (default: this computer only)",
    )  # fmt: skip
    parser.add_argument("--port", type=int, default=8866, help="(default: 8866, or the next)")
    parser.add_argument(
        "--idle", type=float, default=60, metavar="MINUTES",
        help="stop a lab that nobody has touched for this long (default: %(default)s)",
    )  # fmt: skip
    parser.add_argument("--no-browser", action="store_true", help="print the link, do not open it")
    parser.set_defaults(run=_dashboard)


def _dashboard(options: argparse.Namespace) -> int:
    if not 0 < options.idle < inf:
        raise ValueError(f"--idle takes a number of minutes above 0, not {options.idle:g}.")
    if not 0 < options.port < 2**16:
        raise ValueError(f"--port takes a number from 1 to 65535, not {options.port}.")
    from bsslab.dashboard.server import serve

    serve(options.ip, options.port, options.idle, not options.no_browser)
    return 0
