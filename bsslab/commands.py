"""`bsslab separate` and `bsslab targets`: read, check the outputs, solve, tell and write."""

import argparse
import re
import sys
from ast import literal_eval
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bsslab import io
from bsslab.api import iterate
from bsslab.io.data import listed
from bsslab.io.options import READ_OPTIONS
from bsslab.methods import METHODS, NONNEGATIVE
from bsslab.solver import Iterate, finish
from bsslab.storage import atomic_write, check_destination

UNCONVERGED = 3
EXIT_CODES = (
    "Exit status: 0 for success, 1 for a fault in the input or an output, 2 for a wrong command, "
    "and 3 if the result was written but did not converge."
)
FIGURES = (".pdf", ".svg")
RESULTS = (".npz", ".html", *FIGURES)
TUNABLE = sorted({name for method in (*METHODS.values(), NONNEGATIVE) for name in method.options})
FLAGS = (*READ_OPTIONS, "overwrite", "nonnegative", "max_iter", "false_alarms", "mask", "method")


def add_separate(commands: Any) -> None:
    outputs = "any other, such as .wav, .fits, .tif, .hdr, .png or .csv, the sources in that format"
    parser = _add_command(commands, "separate", "separate files into sources", outputs, _separate)
    group = parser.add_argument_group("separating")
    group.add_argument("-n", "--n-sources", type=int, metavar="N", help="default: estimated")
    group.add_argument("--method", choices=("auto", *METHODS))
    group.add_argument("--transform", help="auto, identity, wavelet, starlet, lapped, or as db4")
    group.add_argument(
        "--nonnegative", action=argparse.BooleanOptionalAction,
        help="ask for non-negative sources and mixing (default: if the data looks so)",
    )  # fmt: skip
    group.add_argument("--spectra", type=Path, metavar="FILE", help="example mixing matrices")
    group.add_argument("--seed", type=int, help="for random starts (default: 0)")
    group.add_argument("--max-iter", type=int, metavar="N")
    group.add_argument(
        "--set", type=_setting, action="append", default=[], metavar="NAME=VALUE",
        help=f"an option of the method: {', '.join(TUNABLE)}",
    )  # fmt: skip


def add_targets(commands: Any) -> None:
    outputs = ".csv a row per target; .npy, .h5, .mat or .tif the targets and background images"
    summary = "find the point targets in a complex radar image"
    group = _add_command(commands, "targets", summary, outputs, _targets).add_argument_group(
        "search"
    )
    group.add_argument("--method", help="auto, clean, ista, fista, bp or cbp")
    group.add_argument(
        "--false-alarms", type=float, metavar="N",
        help="how many targets the clutter alone may give, on average",
    )  # fmt: skip


def for_terminal(text: str) -> str:
    """Python's keywords become flags, and a file's text loses any control characters."""

    def flag(match: re.Match[str]) -> str:
        value = "" if match[2] in (None, "True") else f" {match[2]}"
        return f"--{match[1].replace('_', '-')}{value}"

    text = re.sub(rf"\b({'|'.join(FLAGS)})(?:=('[^']*'|-?\w+)?|(?<=max_iter))", flag, text)
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text.replace("n_sources", "-n"))


def _add_command(
    commands: Any, name: str, summary: str, outputs: str, run: Callable[[argparse.Namespace], int]
) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name, help=summary, description=f"{summary.capitalize()}.", epilog=EXIT_CODES,
        usage="%(prog)s FILE... [-o OUT]... [options]",
    )  # fmt: skip
    parser.set_defaults(run=run)
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="one, or one per channel"
    )
    parser.add_argument(
        "-o", "--output", type=Path, action="append", default=[], metavar="OUT",
        help="may be repeated. The ending decides: .npz gives the whole result; .html a report; "
        f".pdf or .svg a figure; {outputs}",
    )  # fmt: skip
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")
    parser.add_argument("-q", "--quiet", action="store_true", help="print only warnings and errors")
    group = parser.add_argument_group("reading")
    for option, (parse, example, meaning) in READ_OPTIONS.items():
        group.add_argument(
            f"--{option.replace('_', '-')}", type=parse, metavar=example, help=meaning
        )
    group.add_argument("--grey", action="store_true", default=None, help="one channel per picture")
    group.add_argument("--mask", type=Path, metavar="FILE", help="non-zero where to leave out")
    return parser


def _setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    if name not in TUNABLE or not value:
        raise argparse.ArgumentTypeError(f"give NAME=VALUE, for one of: {', '.join(TUNABLE)}")
    with suppress(ValueError, SyntaxError):
        return name, literal_eval(value.capitalize())
    return name, value


def _separate(options: argparse.Namespace) -> int:
    data = _read(options)
    if data.values.dtype.kind == "c":
        raise ValueError("The data is complex. For a radar image, use 'bsslab targets'.")
    if len(data.values) == 1:
        raise ValueError(
            "There is one channel, and separation needs at least two. Name one file per channel, "
            "or choose the channels with channel_axis=."
        )
    _check_outputs(options, data, options.n_sources or len(data.values), RESULTS)
    settings = _given(
        options, "n_sources", "method", "transform", "nonnegative", "seed", "max_iter"
    )
    settings |= dict(options.set)
    arrays = _side_files(options, "mask", "spectra")
    steps = iterate(data, **settings, **arrays, progress=_watched(options))
    result = finish(_counted(steps) if _watched(options) else steps).result

    why = (f"  {name}: {reason}" for name, reason in result.params["why"].items())
    _tell(options, repr(result).partition("\n")[0], translate=False)
    _tell(options, "\n".join(why), translate=False)
    for index, column in enumerate(result.mixing.T):
        heaviest = np.argsort(-np.abs(column))[:3]
        weights = ", ".join(f"{data.channel_names[k]} ({column[k]:+.2f})" for k in heaviest)
        _tell(options, f"  source {index}: strongest in channels {weights}")
    for path in options.output:
        if path.suffix.lower() in RESULTS:
            _save(options, path, result, data, "separate", settings)
        else:
            _wrote(options, io.write(path, result.sources, data, overwrite=options.overwrite))
    return _conclude(options, result.warnings, result.converged)


def _targets(options: argparse.Namespace) -> int:
    from bsslab.sar import extract_targets

    data = _read(options)
    if data.values.dtype.kind != "c":
        raise ValueError(
            "The data is real, and targets are located from the phase. Give the single-look "
            "complex (SLC) image, not its magnitude."
        )
    if len(data.channel_names) > 1:
        raise ValueError(
            f"Choose one of the channels with channels=: {listed(data.channel_names)}."
        )
    _check_outputs(options, data, 2, (*RESULTS, ".csv"))
    settings = _given(options, "method", "false_alarms")
    found = extract_targets(
        data.values, **settings, **_side_files(options, "mask"), progress=_watched(options)
    )

    _tell(
        options, "\n".join(line for line in repr(found).split("\n") if line not in found.warnings)
    )
    for path in options.output:
        if path.suffix.lower() in RESULTS:
            _save(options, path, found, data, "sar.extract_targets", settings)
        elif path.suffix.lower() == ".csv":
            found.to_csv(path, overwrite=options.overwrite)
            _wrote(options, [path])
        else:
            images, names = np.stack([found.targets, found.background]), ("targets", "background")
            _wrote(options, io.write(path, images, data, names=names, overwrite=options.overwrite))
    return _conclude(options, found.warnings, not any("converged" in w for w in found.warnings))


def _given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def _read(options: argparse.Namespace) -> io.Data:
    data = io.read(options.files, **_given(options, *READ_OPTIONS, "grey"))
    _tell(options, repr(data).replace("\n", "\n  "))
    return data


def _side_files(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The mask and the spectra, as they are stored."""
    arrays = {}
    for name, path in _given(options, *names).items():
        array = np.asarray(io.read(path, channel_axis=0, axis_column="none")).squeeze()
        arrays[name] = array != 0 if name == "mask" else array
    return arrays


def _check_outputs(
    options: argparse.Namespace, data: io.Data, count: int, single: tuple[str, ...]
) -> None:
    """Before the work, so that none is wasted."""
    inputs, taken = [*data.paths, *_given(options, "mask", "spectra").values()], set()
    for path in options.output:
        files = [path] if path.suffix.lower() in single else io.output_paths(path, count, data)
        for file in files:
            if file.exists() and any(map(file.samefile, inputs)):
                raise FileExistsError(f"{file} is an input, and is never replaced. Use a new name.")
            if (target := check_destination(file, options.overwrite)) in taken:
                raise FileExistsError(f"{file} would be written twice. Give each output its name.")
            taken.add(target)


def _save(
    options: argparse.Namespace, path: Path, result: Any, data: io.Data, function: str,
    settings: dict[str, Any],
) -> None:  # fmt: skip
    if path.suffix.lower() == ".npz":
        result.save(path, overwrite=options.overwrite)
    else:
        from bsslab import report

        reading = _given(options, *READ_OPTIONS, "grey")
        code = report.script(
            options.files, reading, function, settings, _given(options, "mask", "spectra")
        )
        with atomic_write(path, options.overwrite) as draft:
            if path.suffix.lower() in FIGURES:
                result.plot().savefig(draft)
            else:
                draft.write_text(report.page(result, data, code), "utf-8", "replace")
    _wrote(options, [path])


def _watched(options: argparse.Namespace) -> bool:
    return sys.stderr.isatty() and not options.quiet


def _counted(steps: Iterator[Iterate]) -> Iterator[Iterate]:
    from tqdm import tqdm

    return iter(tqdm(steps, "Separating", unit=" iterations", leave=False))


def _tell(options: argparse.Namespace, text: str, translate: bool = True) -> None:
    if not options.quiet:
        text = for_terminal(text) if translate else text
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "replace").decode(encoding), flush=True)


def _wrote(options: argparse.Namespace, paths: list[Path]) -> None:
    _tell(options, f"Wrote {listed(paths, 4)}", translate=False)


def _conclude(options: argparse.Namespace, warnings: list[str], converged: bool) -> int:
    if not options.output:
        _tell(options, "Nothing was saved. Add -o result.npz or -o report.html.")
    for warning in warnings:
        print(f"Warning: {for_terminal(warning)}", file=sys.stderr)
    return 0 if converged else UNCONVERGED
