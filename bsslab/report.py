"""One HTML file that holds a result, its checks and the code that made it, and loads nothing."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bsslab import __version__, diagnostics
from bsslab.io.data import Data, listed
from bsslab.result import Separation

if TYPE_CHECKING:
    from bsslab.plotting import Plot

CHANNELS_SHOWN = 6
MOST_ROWS = 2000
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em; }
img { max-width: 100%; } pre { background: #f2f2f2; padding: 1em; white-space: pre-wrap; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
td, th { padding: 2px 12px; text-align: right; border-bottom: 1px solid #ddd; }
"""


def script(
    files: Sequence[Path | str],
    reading: Mapping[str, Any],
    function: str,
    settings: Mapping[str, Any],
    side_files: Mapping[str, Path] | None = None,
) -> str:
    """Python that reads the files and repeats the run."""
    paths = str(files[0]) if len(files) == 1 else [str(file) for file in files]
    options, arguments = (
        "".join(f", {name}={value!r}" for name, value in keywords.items())
        for keywords in (reading, settings)
    )
    for name, path in (side_files or {}).items():
        array = f"bsslab.read({str(path)!r}, channel_axis=0, axis_column='none').values.squeeze()"
        arguments += f", {name}={array}{' != 0' * (name == 'mask')}"
    return (
        f"import bsslab\n\ndata = bsslab.read({paths!r}{options})\n"
        f"result = bsslab.{function}(data{arguments})\n"
    )


def page(result: Any, data: Data, code: str) -> str:
    """The report of a Separation or of Targets."""
    title = escape(listed([path.name for path in data.paths], 3) or "Example")
    settings = [(name, value) for name, value in result.params.items() if name != "why"]
    parts = _separation(result, data) if isinstance(result, Separation) else _targets(result)
    sections = {
        "Input": "".join(f"<p>{escape(line)}</p>" for line in repr(data).splitlines()),
        **parts,
        "Settings": table(("Setting", "Value"), settings),
        "Python": f"<pre>{escape(code)}</pre>",
    }
    body = "\n".join(f"<h2>{name}</h2>\n{content}" for name, content in sections.items())
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title>'
        f"<style>{STYLE}</style>\n<h1>{title}</h1>\n{body}\n"
        f"<p>Made by bsslab {__version__}.</p></html>"
    )


def table(names: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    def line(tag: str, cells: Iterable[Any]) -> str:
        texts = (f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in cells)
        return f"<tr>{''.join(f'<{tag}>{escape(text)}</{tag}>' for text in texts)}</tr>"

    return f"<table>{line('th', names)}{''.join(line('td', row) for row in rows)}</table>"


def spread(count: int, most: int = CHANNELS_SHOWN) -> list[int]:
    """Evenly spaced indices, for a preview."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def _separation(result: Separation, data: Data) -> dict[str, str]:
    names = [f"source {index}" for index in range(len(result.sources))]
    weights = np.column_stack([result.mixing, result.offset, result.noise_std])
    rows = ([name, *row] for name, row in zip(data.channel_names, weights.tolist(), strict=True))
    mixing = table(["channel", *names, "offset", "noise"], rows)
    state = "open" if len(weights) <= 20 else ""
    return {
        "Result": result._repr_html_(),
        "Checks": _checks(result, data),
        "Mixing": f"<details {state}><summary>Table</summary>{mixing}</details>",
    }


def _checks(result: Separation, data: Data) -> str:
    from bsslab.palette import NEUTRAL
    from bsslab.plotting import Plot, draw_signal

    part = diagnostics.excerpt(result)
    hidden = np.isnan(part.sources[0])
    if (~hidden).sum() < 2 * len(part.mixing):
        return "<p>Too few of the samples in the middle are unmasked for the checks.</p>"
    kept = np.flatnonzero(part.mixing.any(axis=1))
    shown, structure = kept[spread(len(kept))], diagnostics.residual_structure(part)
    figure = Plot(2.2 * len(shown), 4)
    panels = figure.subplots(2, len(shown), sharey="col" if hidden.ndim == 1 else False)
    for (above, below), channel in zip(panels.T, shown, strict=True):
        draw_signal(above, np.where(hidden, np.nan, part.data[channel]), NEUTRAL)
        draw_signal(below, part.residual[channel], NEUTRAL)
        above.set_title(data.channel_names[channel][:22], fontsize="medium", parse_math=False)
    panels[0, 0].set_ylabel("channel")
    panels[1, 0].set_ylabel("residual")
    verdict = (
        "holds structure that the sources miss" if structure.structured else "looks like noise"
    )
    scope = f" (on the middle {hidden.size:,} samples)" * (part.sources.size < result.sources.size)
    return (
        f"<p>The residual {verdict}{scope}. Its power is {structure.power:.2f}, where noise gives "
        f"at most 1, and its neighbouring samples correlate by {structure.memory:.2f}.</p>"
        + _picture(figure, "Some channels, above their residuals")
    )


def _targets(found: Any) -> dict[str, str]:
    rows = found.table().head(MOST_ROWS)
    cut = f"<p>The brightest {MOST_ROWS} of {len(found)}.</p>" * (len(found) > MOST_ROWS)
    return {
        "Result": found._repr_html_().partition("<table")[0],
        "Targets": cut + table(rows.columns, rows.to_numpy().tolist()),
    }


def _picture(figure: "Plot", text: str) -> str:
    return f'<img alt="{text}" src="data:image/png;base64,{b64encode(figure.png()).decode()}">'
