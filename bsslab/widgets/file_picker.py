"""Files for a lab: uploaded, or picked from one folder, with the options that read them."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

import ipywidgets as widgets

from bsslab import io
from bsslab.io.data import MOST_LISTED
from bsslab.io.formats import format_named
from bsslab.io.options import READ_OPTIONS
from bsslab.widgets.lab import button, row

MOST_FILES = 2000


class FilePicker:
    """The browser can choose only among what is listed, and nothing outside the folder is."""

    def __init__(self, folder: Path | None, max_bytes: int, changed: Callable[[], None]) -> None:
        if folder is not None and not folder.is_dir():
            raise NotADirectoryError(f"There is no folder {folder}. Name one that holds your data.")
        self._folder, self._max_bytes, self._changed = folder, max_bytes, changed
        self._root = folder and folder.resolve()
        self._uploads: TemporaryDirectory[str] | None = None
        self._paths: list[Path] = []
        self._confined, self._filling = False, False
        self._cached: tuple[object, io.Data] | None = None
        self.names: list[str] = []  # the paths as copied code should spell them

        self.uploader = widgets.FileUpload(multiple=True, description="Upload files")
        self.uploader.observe(self._uploaded, "value")
        self.listing = widgets.SelectMultiple(options=self._listed(), rows=4)
        self.listing.layout.width = "420px"
        self.listing.observe(self._picked, "value")
        self.fields: dict[str, Any] = {
            name: widgets.Text(
                description=name, placeholder=f"automatic, or {example}", tooltip=meaning,
                continuous_update=False,
            )
            for name, (_, example, meaning) in READ_OPTIONS.items()
        }  # fmt: skip
        self.fields["grey"] = widgets.Checkbox(description="grey", tooltip="colour to grey")
        for field in self.fields.values():
            field.observe(self._edited, "value")
            field.disabled = True
        self._options = widgets.Accordion([row(*self.fields.values())], titles=["How to read them"])
        self._options.layout.display = "none"
        self.question = row()
        picking = [widgets.HTML("or pick (Ctrl-click for several)"), self.listing] if folder else []
        self.widget = widgets.VBox([row(self.uploader, *picking), self.question, self._options])

    def use(self, paths: Sequence[Path], options: Mapping[str, Any] | None = None) -> None:
        """Turn to these files, which are trusted. The options for the last ones are dropped."""
        if unknown := (options or {}).keys() - self.fields.keys():
            raise TypeError(f"{', '.join(unknown)} is not among: {', '.join(self.fields)}.")
        self._paths, self.names, self._confined = list(paths), list(map(str, paths)), False
        self._cached, self._filling = None, True
        for name, field in self.fields.items():
            value = (options or {}).get(name, "")
            text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            field.value, field.disabled = bool(value) if name == "grey" else text, False
        self._options.layout.display, self._filling = None, False

    def options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"grey": True} if self.fields["grey"].value else {}
        for name, (parse, _, meaning) in READ_OPTIONS.items():
            if text := self.fields[name].value.strip():
                try:
                    options[name] = parse(text)
                except ValueError:
                    raise ValueError(f"{name} takes a number, not {text!r}: {meaning}.") from None
        return options

    def read(self) -> io.Data:
        """If the files can be read in several ways, this raises and offers a button for each."""
        paths, options = self._paths, self.options()
        if not paths:
            raise ValueError(f"Upload files{', or pick some from the list' * bool(self._folder)}.")
        if self._cached is None or self._cached[0] != (paths, options):
            self.ask(None)
            self._check_inside(paths)
            try:
                data = io.read(paths, **options, max_bytes=self._max_bytes)
            except io.AmbiguousFile as error:
                self.ask(error)
                raise ValueError(f"{error.problem} Choose with the buttons below.") from None
            self._check_inside(data.paths)  # an ENVI header brings a second file
            self._cached = (paths, options), data
        return self._cached[1]

    def ask(self, error: io.AmbiguousFile | None) -> None:
        def answer(value: Any, meaning: str) -> widgets.Widget:
            assert error is not None
            field, label = self.fields[error.option], str(value).rpartition("/")[2]
            choice = button(
                f"{error.option} {label}: {meaning}", lambda: setattr(field, "value", str(value))
            )
            choice.tooltip = str(value)
            return choice

        earlier, choices = self.question.children, error.choices.items() if error else ()
        self.question.children = [answer(*choice) for choice in islice(choices, MOST_LISTED)]
        for old in earlier:
            old.close()

    def close(self) -> None:
        self._cached = None
        if self._uploads:
            self._uploads.cleanup()

    def _listed(self) -> list[str]:
        def walk(root: Path) -> Iterator[str]:
            for parent, folders, files in os.walk(root):
                folders[:] = sorted(name for name in folders if not name.startswith("."))
                for path in (Path(parent, name) for name in sorted(files) if name[0] != "."):
                    if format_named(path) and self._inside(path):
                        yield path.relative_to(root).as_posix()

        return list(islice(walk(self._root), MOST_FILES)) if self._root else []

    def _inside(self, path: Path) -> bool:
        return self._root is not None and Path(os.path.realpath(path)).is_relative_to(self._root)

    def _check_inside(self, paths: Sequence[Path]) -> None:
        if self._confined and not all(map(self._inside, paths)):
            raise PermissionError("That file links to a place outside the folder. Pick another.")

    def _picked(self, _: object) -> None:
        if self._root and self._folder and (picked := self.listing.value):
            self.use([self._root / name for name in picked])
            self.names, self._confined = [str(self._folder / name) for name in picked], True
            self._changed()

    def _uploaded(self, _: object) -> None:
        if not (files := self.uploader.value):
            return
        self.close()
        self._uploads = TemporaryDirectory(prefix="bsslab-", ignore_cleanup_errors=True)
        # The name comes from the browser, so only its last part is used.
        names = [PureWindowsPath(file.name).name.lstrip(".") or "upload" for file in files]
        paths = [Path(self._uploads.name, name) for name in names]
        for path, file in zip(paths, files, strict=True):
            path.write_bytes(file.content)
        self.use(paths)
        self.names, self.uploader.value, self.listing.value = names, (), ()
        self._changed()

    def _edited(self, _: object) -> None:
        if not self._filling:
            self._changed()
