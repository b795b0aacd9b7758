"""Close the labs that nobody holds or shows any longer.

Python cannot do so unaided: ipywidgets keeps every open widget, whose callbacks keep the lab, and
IPython keeps every cell's result. So when a lab has left the screen, those references are let go
for one garbage collection. Widgets that nothing else holds close themselves; the rest are put back.
"""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, ref

import ipywidgets as widgets
from IPython import get_ipython
from ipywidgets.widgets.widget import _instances

RUNNING = object()  # stands for the cell that has not ended yet
_labs: WeakSet[Any] = WeakSet()
_cells: WeakKeyDictionary["Screen", set[object]] = WeakKeyDictionary()


class Screen(widgets.VBox):
    """A lab's outermost box. It knows whether a cell or a browser shows it."""

    def __init__(self, children: list[widgets.Widget]) -> None:
        super().__init__(children, _view_count=0)
        _cells[self] = set()

    @property
    def shown(self) -> bool:
        # A browser draws no view of a cell far down the page, so its count is not enough.
        return bool(_cells[self] or self._view_count)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        _cells[self].add(RUNNING)
        return super()._repr_mimebundle_(**options)


def watch(lab: Any) -> None:
    """Look after a new lab, and make room for it."""
    if shell := get_ipython():
        shell.events.register("post_run_cell", _after_cell)  # which ignores a repeat
    close_abandoned()
    _labs.add(lab)


def close_abandoned() -> None:
    with ExitStack() as stack:
        unseen = [ref(lab) for lab in _labs if lab.widget.comm and not lab.widget.shown]
        for lab in unseen:
            stack.enter_context(_let_go(lab))
        if unseen:
            gc.collect()


def open_widgets(root: object) -> list[widgets.Widget]:
    """The widgets of a lab or a view, on show or not, with parents before their children."""
    found, seen, queue = [], set(), [root]
    for value in queue:
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, widgets.Widget):
            if value.comm is not None:
                found.append(value)
                queue += [getattr(value, key) for key in value.keys]
        elif isinstance(value, list | tuple | dict):
            queue += value.values() if isinstance(value, dict) else value
        elif value is root or (
            type(value).__module__.startswith(f"{__package__}.") and value not in _labs
        ):
            queue += getattr(value, "__dict__", {}).values()
    return found


def close_widgets(root: object) -> None:
    for widget in open_widgets(root):
        widget.close()


def _after_cell(result: Any) -> None:
    if result is None:
        return
    cell, affected = result.info.cell_id or result.info.raw_cell, False
    for cells in _cells.values():
        affected |= bool(cells & {cell, RUNNING})
        cells.discard(cell)  # running a cell clears what it showed
        if RUNNING in cells:
            cells ^= {RUNNING, cell}
    if affected:
        close_abandoned()


@contextmanager
def _let_go(lab: ref[Any]) -> Iterator[None]:
    """Only weak references here, or they would be what keeps the lab."""
    if lab() is None:  # an automatic collection came first
        yield
        return
    parts, results = _loosen(lab())
    try:
        yield
    finally:
        for widget in (part() for part in parts):
            if widget is not None and widget.comm is not None:
                _instances[widget.model_id] = widget
                widget.comm.on_msg(widget._handle_msg)
        for cache, name, result in results:
            cache[name] = result()
        if held := lab():
            held.player.resume()


def _loosen(lab: Any) -> tuple[list[ref[Any]], list[tuple[dict[Any, Any], Any, ref[Any]]]]:
    lab.player.suspend()
    parts, results = open_widgets(lab), []
    for widget in parts:
        _instances.pop(widget.model_id, None)
        widget.comm.on_msg(None)
    if shell := get_ipython():
        # IPython marks as hidden the names that it gives to results: _, __, _7 and so on.
        hidden, caches = shell.user_ns_hidden, (shell.user_ns["_oh"], vars(shell.displayhook))
        for cache in (shell.user_ns, hidden, *caches):
            for name, value in list(cache.items()):
                own = cache is shell.user_ns and hidden.get(name) is not value
                if (value is lab or value is lab.widget) and not own:
                    results.append((cache, name, ref(value)))
                    cache[name] = None
    return [ref(widget) for widget in parts], results
