"""Scatter plots of one channel against the other, with true and estimated mixing directions.

They go to the browser as one piece of SVG: a chart mark per layer would double a slider's lag.
"""

from collections.abc import Mapping
from html import escape

import ipywidgets as widgets
import numpy as np

from bsslab.arrays import Array, unit_columns
from bsslab.palette import NEUTRAL, source_colour

FRAME = """<svg width="296" height="296" viewBox="-164 -140 296 296" role="img" fill="currentColor"
 text-anchor="middle"><text x="-120" y="-127" text-anchor="start" font-weight="600">{caption}</text>
<path d="M-120-120v240h240M-100 120v4M0 120v4M100 120v4M-120-100h-4M-120 0h-4M-120 100h-4"
 fill="none" stroke="currentColor"/>
<text x="-100" y="137">−1</text><text y="137">0</text><text x="100" y="137">1</text>
<text x="-135" y="104">−1</text><text x="-132" y="4">0</text><text x="-132" y="-96">1</text>
<text y="152">channel 0 (scaled)</text>
<text transform="rotate(-90)" y="-150">channel 1 (scaled)</text>
<g class="bsslab-cloud" transform="scale(1 -1)" fill="none">{layers}</g></svg>"""


class Clouds:
    def __init__(self) -> None:
        self.widget = widgets.HTML().add_class("bsslab-clouds")

    def show(self, clouds: Mapping[str, Array], true: Array, estimated: Array) -> None:
        """`clouds` maps each caption to 2 × count points, mostly within radius 1."""
        lines = _lines(true, 'stroke-width="6" opacity="0.35"')
        lines += _lines(estimated, 'stroke-width="2" stroke-dasharray="8 6"')
        self.widget.value = "".join(
            FRAME.format(caption=escape(caption), layers=lines + _dots(points))
            for caption, points in clouds.items()
        )


def _dots(points: Array) -> str:
    inside = np.rint(100 * points[:, np.abs(points).max(axis=0) < 1.2]).astype(int)
    path = "".join(f"M{x - 1} {y}h2" for x, y in inside.T.tolist())
    return f'<path d="{path}" stroke="{NEUTRAL}" stroke-width="2" shape-rendering="crispEdges"/>'


def _lines(mixing: Array, style: str) -> str:
    return "".join(
        f'<path d="M{-x:.1f} {-y:.1f}L{x:.1f} {y:.1f}" stroke="{source_colour(index)}" {style}/>'
        for index, (x, y) in enumerate(120 * unit_columns(mixing).T)
    )
