"""`write`: sources in the format that their mixtures came in."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from bsslab.arrays import Array
from bsslab.io.data import Data, by
from bsslab.io.formats import FORMATS, format_named, module_for, needing_extra
from bsslab.io.reading import PathLike

SAMPLE_AXES = {"table": (1,), "audio": (1,), "image": (2,), "envi": (2,), "tiff": (2, 3)}


def output_paths(path: PathLike, count: int, like: Data) -> list[Path]:
    """The files that `write` makes for this many sources. Raises if the format cannot hold them."""
    path = Path(path).expanduser()
    kind, samples = format_named(path), like.sample_shape
    if kind is None or path.suffix.lower() in (".gz", ".fz", ".nc"):
        known = (f.suffixes.split()[0] for f in FORMATS.values() if f.suffixes)
        raise ValueError(f"{path.name} names no format to write. End it in: {' '.join(known)}.")
    if len(samples) not in SAMPLE_AXES.get(kind, [len(samples)]):
        raise ValueError(f"{path.name} cannot hold sources of {by(samples)} samples. Use .npy.")
    if like.values.dtype.kind == "c" and FORMATS[kind].module not in ("containers", "tiff"):
        raise ValueError(f"{path.name} cannot hold complex values. Use .npy, .h5, .mat or .tif.")
    if kind == "audio" and not like.sample_rate:
        raise ValueError(f"{path.name} needs a sample rate. Read the input with sample_rate=.")
    if kind in ("audio", "image"):
        return [path.with_stem(f"{path.stem}-{index}") for index in range(count)]
    if kind == "envi":
        binary = path.with_suffix(".img") if path.suffix.lower() == ".hdr" else path
        return [path.with_suffix(".hdr"), binary]
    return [path]


def write(
    path: PathLike,
    sources: Array,
    like: Data,
    *,
    names: Sequence[str] = (),
    overwrite: bool = False,
) -> list[Path]:
    """Write sources in the format that the path's ending names, and return the files made.

    They take from `like` what still holds: the sample rate, the time or wavelength axis, and the
    sky or map coordinates. Sounds and pictures get a file each, numbered from 0.
    """
    from bsslab.storage import atomic_write

    if sources.shape[1:] != like.sample_shape:
        raise ValueError(f"The sources are {by(sources.shape[1:])}, not {by(like.sample_shape)}.")
    paths, kind = output_paths(path, len(sources), like), format_named(Path(path))
    assert kind is not None
    content = replace(
        like,
        values=sources,
        channel_names=list(names) or [f"source {index}" for index in range(len(sources))],
        wavelengths=None,
        header=like.header if like.format == kind else {},
        format=kind,
        paths=tuple(paths),
    )
    with needing_extra(paths[0]), ExitStack() as stack:
        drafts = [stack.enter_context(atomic_write(final, overwrite)) for final in paths]
        module_for(kind).write(drafts, content)
    return paths
