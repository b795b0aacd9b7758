"""What a visitor's kernel shows: the gallery, or the lab that the link names."""

import os
import sys
from base64 import b64encode
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

import ipywidgets
from IPython.display import HTML, display

from bsslab import widgets
from bsslab.dashboard.links import query_of, quoted, settings_from
from bsslab.widgets.controls import parameters_of
from bsslab.widgets.lab import Lab

HERE = Path(__file__).parent
TITLES = {
    "MixingLab": "Mixtures",
    "GELab": "How sparse is an image?",
    "MCMCLab": "Bayesian separation",
    "SeparationLab": "Sparse solvers",
    "SensitivityLab": "Tuning PALM",
    "ChandraLab": "A supernova remnant",
    "NonnegativeLab": "Non-negative unmixing",
    "CBPLab": "Radar targets",
    "LPALMLab": "Unrolled networks",
    "Explorer": "Your own data",
}  # in the order of the course
# With no folder the Explorer takes uploads only. Visitors share the server's memory.
FIXED: dict[str, dict[str, Any]] = {"Explorer": {"folder": None, "max_bytes": 100 * 10**6}}
KEYS = "Tab and arrows: controls · P: play · Esc: pause · S: step · R: reset"


def show() -> None:
    """The dashboard notebook's one call. Voila passes the link's query in the environment."""
    style, script = ((HERE / f"page.{kind}").read_text("utf-8") for kind in ("css", "js"))
    display(HTML(f"<style>{style}</style><script>{script}</script>"))
    display(Page(os.environ.get("QUERY_STRING", "")).widget)


class Page:
    def __init__(self, query_string: str) -> None:
        query = dict(parse_qsl(query_string, keep_blank_values=True))
        query.pop("token", None)  # so that no link on the page carries it
        self._theme = {"theme": "dark"} if query.pop("theme", "") == "dark" else {}
        self._bar = ipywidgets.HTML().add_class("bsslab-bar")
        self._problems: list[str] = []
        self.lab = self._open(query.pop("lab"), query) if "lab" in query else None
        notes = "".join(f'<p role="alert">{escape(problem)}</p>' for problem in self._problems)
        name = type(self.lab).__name__
        self._bar.value = self._navigation(TITLES.get(name, name) if self.lab else "bsslab") + notes
        self._address = ipywidgets.HTML().add_class("bsslab-address")
        self._publish(None)
        body = self.lab.widget if self.lab else ipywidgets.HTML(self._gallery())
        self.widget = ipywidgets.VBox([self._bar, body, self._address]).add_class("bsslab-page")

    def _open(self, name: str, query: dict[str, str]) -> Lab | None:
        if name not in widgets.__all__:
            self._problems = [f"There is no lab {quoted(name)}. Choose one below."]
            return None
        kind = getattr(widgets, name)
        settings, problems = settings_from(kind, query)
        try:
            lab = kind(**settings, **FIXED.get(name, {}))
        except ImportError as error:
            self._problems = [str(error)]
            return None
        self._problems = [f"Left out of the link: {problem}" for problem in problems]
        lab.observe(self._publish, list(parameters_of(kind)))
        # Pictures sent while the browser is still fetching the widgets would be lost.
        lab.player.suspend(patience=None)
        lab.widget.observe(lambda _: lab.player.resume(), "_view_count")
        return lab

    def _publish(self, _: object) -> None:
        """The page's script copies this link to the address bar."""
        view = {"lab": type(self.lab).__name__, **query_of(self.lab)} if self.lab else {}
        self._address.value = f'<a href="{self._link(**view)}"></a>'

    def _link(self, **query: str) -> str:
        return escape(f"?{urlencode(query | self._theme, safe=',')}")

    def _navigation(self, title: str) -> str:
        theme = f'<button data-do="theme">{"Light" if self._theme else "Dark"} theme</button>'
        if self.lab is None:
            about = "Sparse blind source separation, in labs that answer as you drag"
            return f"<nav><h1>{title}</h1><span>{about}</span>{theme}</nav>"
        return (
            f'<nav><a href="{self._link()}">← All labs</a><h1>{title}</h1><span>{KEYS}</span>'
            f'<button data-do="copy">Copy link</button>{theme}</nav>'
        )

    def _gallery(self) -> str:
        names = [
            name for name in TITLES | dict.fromkeys(widgets.__all__) if name in widgets.__all__
        ]
        return f'<div class="bsslab-gallery">{"".join(map(self._card, names))}</div>'

    def _card(self, name: str) -> str:
        about = sys.modules[getattr(widgets, name).__module__].__doc__ or ""
        picture, thumbnail = "", HERE / "thumbnails" / f"{name}.webp"
        if thumbnail.exists():
            content = b64encode(thumbnail.read_bytes()).decode()
            picture = f'<img alt="" src="data:image/webp;base64,{content}">'
        return (
            f'<a href="{self._link(lab=name)}">{picture}<h2>{TITLES.get(name, name)}</h2>'
            f"<p>{escape(about.partition(chr(10))[0])}</p></a>"
        )
