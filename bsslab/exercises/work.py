"""Pack a student's folder into one file, and unpack it again without losing anything."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import IO

from bsslab.lessons import originals, student_copy
from bsslab.storage import atomic_write

PREFIX = "bsslab-work"
LARGEST = 2 * 10**9  # bytes, unpacked


def pack(folder: str | Path = ".") -> Path:
    """Zip every file in the folder, as last saved, but for hidden files and earlier archives."""
    folder = Path(folder)
    if not folder.is_dir():
        raise NotADirectoryError(f"There is no folder {folder}. Name the one with your lessons.")
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not path.match(f"{PREFIX}*.zip")
        and _is_work(path.relative_to(folder))
    ]
    names = _variants(folder / f"{PREFIX}-{datetime.now():%Y%m%d-%H%M}.zip", "-{}")
    target = next(path for path in names if not path.exists())
    with (
        atomic_write(target) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        for path in files:
            archive.write(path, path.relative_to(folder))
    return target


def restore(archive: str | Path | IO[bytes], folder: str | Path = ".") -> str:
    """Unpack an archive from `pack`, and say what became of its files.

    Only a lesson that nobody has edited is replaced. Where a file differs from the archive's in any
    other way, both are kept.
    """
    notes = []
    for name, content in read_archive(archive).items():
        target = Path(folder, name)
        if target.is_file() and _is_untouched(name, content):
            continue
        for place in _variants(target, "-restored-{}"):
            present = place.read_bytes() if place.is_file() else None
            if present is not None and _essence(name, present) == _essence(name, content):
                break
            if not place.exists() or (present and place == target and _is_untouched(name, present)):
                place.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(place, overwrite=present is not None) as draft:
                    draft.write_bytes(content)
                aside = f" as {place.name}, since the one here differs" * (place != target)
                notes.append(f"Restored {name}{aside}.")
                break
    return "\n".join(notes) or "Nothing to restore: all the work in that archive is here already."


def read_archive(archive: str | Path | IO[bytes]) -> dict[Path, bytes]:
    """Every file, read before any is written, so that a damaged archive changes nothing."""
    try:
        with zipfile.ZipFile(archive) as opened:
            members = [member for member in opened.infolist() if not member.is_dir()]
            if sum(member.file_size for member in members) > LARGEST:
                raise ValueError("The archive holds over 2 GB. Take the large data out of it.")
            for member in members:
                path = PureWindowsPath(member.filename)  # which knows both kinds of separator
                if path.anchor or ".." in path.parts:
                    raise ValueError(f"The archive's {member.filename!r} lies outside the folder.")
            files = {
                Path(m.filename): opened.read(m) for m in members if _is_work(Path(m.filename))
            }
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(
            f"That is not a whole ZIP archive ({error}). Give the {PREFIX}-….zip that you "
            "downloaded. If your browser unpacked it, zip the folder again."
        ) from None
    # Zipping a downloaded folder again puts that folder around everything.
    tops = {name.parts[0] for name in files}
    if len(tops) == 1 and (top := tops.pop()).startswith(PREFIX) and Path(top) not in files:
        return {name.relative_to(top): content for name, content in files.items()}
    return files


def _is_work(path: Path) -> bool:
    return not any(part.startswith((".", "__pycache__", "__MACOSX")) for part in path.parts)


def _variants(path: Path, suffix: str) -> Iterator[Path]:
    yield path
    for number in count(1):
        yield path.with_stem(path.stem + suffix.format(number))


def _essence(name: Path, content: bytes) -> object:
    """What a person put into a file: for a notebook, its cells without their outputs."""
    if name.suffix == ".ipynb":
        with suppress(ValueError, KeyError, TypeError):
            cells = json.loads(content)["cells"]
            texts = [("".join(cell["source"]), cell.get("attachments") or None) for cell in cells]
            return [text for text in texts if text[0]]  # running the last cell adds an empty one
    return content


def _is_untouched(name: Path, content: bytes) -> bool:
    return any(
        _essence(name, content) == _essence(name, student_copy(original).encode())
        for original in originals()
        if Path(original.name) == name
    )
