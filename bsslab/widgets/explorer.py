"""Separate your own files, and see whether to believe the result."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from html import escape
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple
from zipfile import ZipFile

import ipywidgets as widgets
import numpy as np

from bsslab import datasets, diagnostics, io, metrics, report
from bsslab.api import iterate
from bsslab.arrays import Array
from bsslab.datasets.bundled import SAMPLE_RATE
from bsslab.io.data import by
from bsslab.io.formats import FORMATS
from bsslab.methods import METHODS
from bsslab.palette import NEUTRAL
from bsslab.result import Separation
from bsslab.solver import Iterate
from bsslab.widgets.charts import Chart, fold, set_lines
from bsslab.widgets.controls import choice, seed_box
from bsslab.widgets.file_picker import FilePicker
from bsslab.widgets.lab import Lab, button, call, row
from bsslab.widgets.runs import IMPORTS
from bsslab.widgets.tiles import Tiles

if TYPE_CHECKING:
    from bsslab.plotting import Plot

OWN, NONNEGATIVE = "your own", "nonnegative"
DATA = {"Mixed photos": "photos", "Mixed voices": "voices", "Your files": OWN}
EXAMPLES = {"photos": datasets.PHOTOS[:3], "voices": datasets.VOICES}
SNR = 40
COUNTS = {"automatic": 0} | {str(count): count for count in range(1, 21)}
SOLVERS = {"Automatic": "auto"} | {method.label: name for name, method in METHODS.items()}
SOLVERS["Non-negative"] = NONNEGATIVE
DOMAINS = {"automatic": "auto", "samples": "identity", "wavelets": "wavelet"}
CHECKS = {"nothing more": "none", "the residual": "residual", "the stability": "stability"}
MOST_BYTES = 400 * 10**6  # of the data as float64; a server holds this for each of its users
MOST_ANIMATED = 500_000  # values; the sources of more are drawn only once the run ends
MOST_SHOWN = 24
MOST_ITERATIONS = 2000


class Frame(NamedTuple):
    data: io.Data
    runs: list[Iterate]  # the method, and then the one that it is compared with
    stability: Array | None = None


class Explorer(Lab):
    """`files` opens with those files, read with `options`. Users may pick files under `folder`."""

    hint = (
        "upload your own files. Count the points above the dashed line, ask for one source fewer, "
        "and inspect the residual: what went missing?"
    )

    data = choice("Data", "photos", DATA)
    n_sources = choice("Sources", 0, COUNTS)
    method = choice("Method", "auto", SOLVERS)
    transform = choice("Domain", "auto", DOMAINS)
    other = choice("Compare with", "none", {"nothing": "none"} | SOLVERS)
    inspect = choice("Inspect", "none", CHECKS)
    seed = seed_box()

    def __init__(
        self,
        files: str | PathLike[str] | Iterable[str | PathLike[str]] = (),
        *,
        folder: str | PathLike[str] | None = None,
        options: Mapping[str, Any] | None = None,
        max_bytes: int = MOST_BYTES,
        **parameters: Any,
    ) -> None:
        root = None if folder is None else Path(folder).expanduser()
        self.picker, self._max_bytes = FilePicker(root, max_bytes, self._files_changed), max_bytes
        self._previewed: object = None
        if paths := [Path(f) for f in ([files] if isinstance(files, str | PathLike) else files)]:
            self.picker.use(paths, options)
            parameters = {"data": OWN} | parameters
        super().__init__(**parameters)

    def build(self) -> Sequence[widgets.Widget]:
        self._about, self._table = widgets.HTML(), widgets.HTML().add_class("bsslab-table")
        self._channels, self._residual = Tiles(coloured=False), Tiles(coloured=False)
        self._sources = [Tiles(coloured=True), Tiles(coloured=True)]
        self._evidence = Chart(
            "How many sources?",
            "principal direction",
            "variance (dB)",
            (340, 190),
            "(dashed: noise)",
        )
        self._variances = self._evidence.add_lines([NEUTRAL], marker="circle", marker_size=24)
        self._ceiling = self._evidence.add_lines(["#D55E00"], line_style="dashed")
        self._mixing = Chart("Mixing", "channel", "weight", (480, 190), "(dashed: for comparison)")
        self._columns = [self._mixing.add_lines(line_style=style) for style in ("solid", "dashed")]
        self._links = widgets.HTML().add_class("bsslab-drawer")
        self._outcome = widgets.VBox(
            [
                *(tiles.widget for tiles in (*self._sources, self._residual)),
                self._table,
                row(button("Download results", self._offer_results), self._links),
            ]
        )
        self._charts = row(self._evidence.widget, self._mixing.widget)
        return [self.picker.widget, self._about, self._channels.widget, self._charts, self._outcome]

    def unused(self) -> set[str]:
        return {"transform"} if {self.method, self.other} <= {NONNEGATIVE, "none"} else set()

    def frames(self) -> Iterator[Frame]:
        self.player.frame, self._links.value = None, ""
        try:
            yield from self._frames()
        except Exception:  # the last result must not pass for that of these settings
            self.player.frame, self._status.value = None, ""
            self._clear_result()
            raise

    def draw(self, frame: Frame) -> str:
        last = frame.runs[-1]
        state = f"{last.run.method.label}, iteration {last.iteration}"
        if not last.stop_reason and frame.data.values.size > MOST_ANIMATED:
            self._outcome.layout.visibility = "hidden"
            return f"{state}: running"
        results = self._aligned(frame)
        labels = [run.run.method.label for run in frame.runs]
        for index, (tiles, lines) in enumerate(zip(self._sources, self._columns, strict=True)):
            if index >= len(results):
                tiles.clear()
                lines.visible = False
                continue
            sources, mixing = results[index].sources[:MOST_SHOWN], results[index].mixing
            rate = frame.data.sample_rate if frame.runs[index].stop_reason else None
            some = f" (the first {MOST_SHOWN} of {mixing.shape[1]})" * (
                mixing.shape[1] > MOST_SHOWN
            )
            names = [f"source {k}" for k in range(len(sources))]
            tiles.show(f"Sources by {labels[index]}{some}", sources, names, rate)
            set_lines(lines, self._places, mixing.T[:MOST_SHOWN])
            lines.visible = True
        weights = np.hstack([result.mixing for result in results])
        self._mixing.limit(
            np.sort(self._places)[[0, -1]], (min(weights.min(), 0) * 1.1, weights.max() * 1.1)
        )
        self._show_residual(frame.data, results[0])
        self._table.value = self._tables(frame, labels, results)
        self._outcome.layout.display = self._outcome.layout.visibility = None
        checking = self.inspect == "stability" and last.stop_reason and frame.stability is None
        return f"{state}: {results[-1].stop_reason}{'; restarting…' * bool(checking)}"

    def code(self) -> str:
        start, count = self._script(self.method), "len(result.sources)"
        start += "print(bsslab.diagnostics.residual_structure(result).power)"
        if self.other != "none":
            other = call("bsslab.separate", "data", count, **self._settings(self.other))
            start += f"\nother = {other}\nprint(bsslab.diagnostics.residual_structure(other).power)"
        if self.inspect == "stability":
            angles = call(
                "bsslab.diagnostics.stability", "data", count, **self._settings(self.method)
            )
            start += f"\nprint(*{angles}.max(axis=0))"
        return start

    def arrays(self) -> dict[str, Array]:
        frame, arrays = self.player.frame, dict[str, Array]()
        for suffix, result in zip(("", "_other"), self._aligned(frame), strict=False):
            arrays |= {
                f"{name}{suffix}": getattr(result, name) for name in ("mixing", "sources", "offset")
            }
        return arrays | ({} if frame.stability is None else {"stability": frame.stability})

    def figure(self) -> "Plot":
        return self.player.frame.runs[0].result.plot()

    def close(self) -> None:
        super().close()
        self.picker.close()

    def _frames(self) -> Iterator[Frame]:
        try:
            data = self._load()
        except Exception:
            self._previewed, self._about.value = None, ""
            self._channels.clear()
            fold(self._charts, True)
            raise
        if data is not self._previewed:
            self._preview(data)
        runs: list[Iterate] = []
        count = min(self.n_sources, len(data.values)) or None
        for name in [self.method, *[self.other] * (self.other != "none")]:
            for step in iterate(data, count, **self._settings(name)):
                yield Frame(data, [*runs, step])
            runs, count = [*runs, step], step.mixing.shape[1]
        if self.inspect == "stability":
            self._show(Frame(data, runs))  # the restarts take a while
            yield Frame(
                data, runs, diagnostics.stability(data, count, **self._settings(self.method))
            )

    def _load(self) -> io.Data:
        if self.data != OWN:
            self.picker.ask(None)
            sources = getattr(datasets, self.data)(*EXAMPLES[self.data])
            mixing = abs(datasets.random_mixing(6, 3, seed=self.seed))
            X = datasets.mix(sources, mixing, SNR, self.seed).X
            rate = SAMPLE_RATE if self.data == "voices" else None
            names = [str(index) for index in range(len(X))]
            notes, kind = ["The mixing is simulated."], "audio" if rate else "image"
            return io.Data(X, names, sample_rate=rate, notes=notes, format=kind)
        data = self.picker.read()
        if data.values.dtype.kind == "c":
            raise ValueError("The data is complex. For a radar image, use 'bsslab targets'.")
        if 8 * data.values.size > self._max_bytes:
            raise ValueError(
                f"The data has {by(data.shape)} values, and the explorer takes "
                f"{self._max_bytes // 8:,}. Take fewer channels, or use 'bsslab separate'."
            )
        return data

    def _preview(self, data: io.Data) -> None:
        self._clear_result()
        self._previewed = None
        fold(self._charts, True)
        values, about = np.asarray(data), repr(data).splitlines()
        shown = report.spread(len(values))
        caption = "Channels" + f" ({len(shown)} of {len(values)})" * (len(shown) < len(values))
        names = [data.channel_names[index] for index in shown]
        self._channels.show(caption, values[shown].astype(float), names, data.sample_rate)
        self._about.value = escape(" ".join([f"{about[0]}.", *about[1:]]))
        if len(values) == 1:
            raise ValueError("There is one channel. Choose several files at once, one per channel.")

        variances, ceiling, count, reason = diagnostics.source_evidence(data)
        levels = 10 * np.log10(variances[: max(20, 2 * count)])
        self._evidence.limit((0, len(levels) + 1), (levels.min() - 3, 3))
        set_lines(self._variances, np.arange(len(levels)) + 1, levels)
        set_lines(
            self._ceiling, np.array([0, len(levels) + 1]), np.full(2, 10 * np.log10(ceiling or 1))
        )
        self._ceiling.visible = ceiling is not None
        self._about.value += (
            f" <b>The evidence is for {count} source{'s' * (count > 1)}:</b> {reason}."
        )
        spectral = data.wavelengths is not None and np.ptp(data.wavelengths) > 0
        self._places: Any = data.wavelengths if spectral else np.arange(len(values))
        self._mixing.axes[
            0
        ].label = f"channel {f'({data.wavelength_unit})' * bool(spectral and data.wavelength_unit)}"
        self._previewed = data
        fold(self._charts, False)

    def _clear_result(self) -> None:
        self._outcome.layout.display = "none"
        for lines in self._columns:
            lines.visible = False

    def _aligned(self, frame: Frame) -> list[Separation]:
        """The second result takes the order and signs of the first, for comparison."""
        first, *rest = (run.result for run in frame.runs)
        for other in rest:
            match = metrics.align(other.mixing, first.mixing)
            mixing, sources = match.columns(other.mixing), match.rows(other.sources)
            return [first, replace(other, mixing=mixing, sources=sources)]
        return [first]

    def _show_residual(self, data: io.Data, result: Separation) -> None:
        if self.inspect != "residual":
            self._residual.clear()
            return
        shown = report.spread(len(data.values))
        names = [data.channel_names[index] for index in shown]
        caption = "Residual, each on its own scale: it should look like noise"
        self._residual.show(caption, result.residual[shown], names, data.sample_rate)

    def _tables(self, frame: Frame, labels: list[str], results: list[Separation]) -> str:
        rows, notes = [], []
        for asked, label, result in zip((self.method, self.other), labels, results, strict=False):
            structure = diagnostics.residual_structure(result)
            verdict = "structured" if structure.structured else "like noise"
            rows.append([
                label + " (automatic)" * (asked == "auto"), result.params["transform"],
                len(result.sources), result.stop_reason, f"{structure.power:.1f}", verdict,
            ])  # fmt: skip
            notes += [f"{label}: {warning}" for warning in result.warnings]
        names = ("Method", "Domain", "Sources", "State", "Residual power (noise: 1)", "Residual")
        angles = {}
        if len(results) > 1:
            angles["Between the methods"] = metrics.spectral_angles(
                results[1].mixing, results[0].mixing
            )
        if frame.stability is not None:
            angles["Largest over restarts"] = frame.stability.max(axis=0)
        if self.n_sources > len(frame.data.values):
            notes.append(f"{len(frame.data.values)} channels can give no more sources than that.")
        if len(results) > 1 and results[1].warnings:
            notes.append("Those numbers are the second method's own, from before it was matched.")
        html = report.table(names, rows)
        if angles:
            columns = ["Angle (°) of source", *map(str, range(len(results[0].sources)))]
            lines = (
                [name, *(f"{a:.1f}" for a in values[:MOST_SHOWN])]
                for name, values in angles.items()
            )
            html += "<br>" + report.table(columns[: MOST_SHOWN + 1], lines)
        return html + "".join(f"<p>{escape(note)}</p>" for note in notes)

    def _settings(self, name: str) -> dict[str, Any]:
        if name == NONNEGATIVE:
            return {"nonnegative": True, "seed": self.seed}
        settings = {"method": name, "transform": self.transform, "seed": self.seed}
        if name in METHODS and METHODS[name].max_iter > MOST_ITERATIONS:
            settings["max_iter"] = MOST_ITERATIONS
        return {key: value for key, value in settings.items() if value != "auto"}

    def _script(self, name: str) -> str:
        frame, settings = self.player.frame, self._settings(name)
        if self.n_sources:
            count = min(self.n_sources, len(frame.data.values)) if frame else self.n_sources
            settings = {"n_sources": count} | settings
        if self.data == OWN:
            return report.script(self.picker.names, self.picker.options(), "separate", settings)
        sources = call(f"datasets.{self.data}", *map(repr, EXAMPLES[self.data]))
        return (
            f"{IMPORTS}mixing = abs(datasets.random_mixing(6, 3, seed={self.seed}))\n"
            f"data = datasets.mix({sources}, mixing, {SNR}, {self.seed}).X\n"
            f"result = {call('bsslab.separate', 'data', **settings)}\n"
        )

    def _files_changed(self) -> None:
        if self.data == OWN:
            self._on_change(None)
        self.data = OWN

    def _offer_results(self) -> None:
        """The saved result, the report, and the sources in the format that the data came in."""
        if (frame := self.player.frame) is None:
            return
        data, result = frame.data, frame.runs[0].result
        suffix = FORMATS[data.format].suffixes.split()[0]
        with TemporaryDirectory() as name:
            folder = Path(name)
            result.save(folder / "result.npz")
            (folder / "report.html").write_text(
                report.page(result, data, self._script(self.method)), "utf-8"
            )
            try:
                written = io.write(folder / f"sources{suffix}", result.sources, data)
            except ValueError:  # read along another axis, they may no longer fit the format
                written = io.write(folder / "sources.npy", result.sources, data)
            packed = written[0] if len(written) == 1 else folder / "sources.zip"
            if len(written) > 1:
                with ZipFile(packed, "w") as archive:
                    for file in written:
                        archive.write(file, file.name)
            self._links.value = " ".join(
                f'<a download="{file.name}" href="data:application/octet-stream;base64,'
                f'{b64encode(file.read_bytes()).decode()}">{file.name}</a>'
                for file in (packed, folder / "result.npz", folder / "report.html")
            )
