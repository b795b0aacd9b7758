"""A lab lives while someone holds or shows it, and no longer."""

import gc
import threading
import tracemalloc
from itertools import count
from time import sleep

import pytest
from IPython.core.interactiveshell import InteractiveShell
from ipywidgets.widgets.widget import _instances
from traitlets.config import Config

from bsslab import widgets
from bsslab.widgets.lifetime import close_abandoned
from bsslab.widgets.player import Player


@pytest.fixture
def shell():
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.run_cell("import ipywidgets, weakref\nfrom bsslab.widgets import *")
    shell.display_formatter.active_types = shell.display_formatter.format_types
    yield shell
    shell.reset(new_session=False)
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


def run(shell, source, cell="cell", times=1):
    for _ in range(times):
        result = shell.run_cell(source, store_history=True, cell_id=cell)
        result.raise_error()
    return result.result


def workers():
    return sum(thread.name == "bsslab-player" for thread in threading.enumerate())


def answers(lab):
    """Whether a message from the browser still reaches the lab."""
    slider = lab.controls["beta"]
    message = {"method": "update", "state": {"value": 0.77}}
    slider.comm.handle_msg({"content": {"data": message}, "buffers": []})
    return lab.wait().beta == 0.77 and slider.model_id in _instances


@pytest.mark.parametrize("name", widgets.__all__)
def test_running_a_cell_again_leaves_as_many_widgets_and_threads(shell, name):
    run(shell, f"{name}()")  # not waited for, so that some are replaced in full run
    shell.user_ns["_"].player.suspend(None)
    close_abandoned()
    before, threads = len(_instances), workers()
    for _ in range(2):
        run(shell, f"{name}()")
        shell.user_ns["_"].player.suspend(None)
    assert (len(_instances), workers()) == (before, threads)


@pytest.mark.parametrize("source", ["GELab().wait()", "lab = GELab().wait(); lab", "lab = GELab()"])
@pytest.mark.parametrize("cell", ["an id", None])
def test_however_the_cell_is_written(shell, source, cell):
    run(shell, source, cell, times=3)
    before = len(_instances)
    run(shell, source, cell, times=3)
    assert len(_instances) <= before


def test_a_replaced_lab_stops_running(shell):
    run(shell, "MCMCLab(size=64)", times=3)
    run(shell, "alive = weakref.ref(_)", "other")
    run(shell, "1")
    for _ in range(50):
        close_abandoned()
        if shell.user_ns["alive"]() is None:
            break
    assert shell.user_ns["alive"]() is None


@pytest.mark.parametrize(
    "keeping",
    [
        "kept = lab",
        "kept = lab.controls['beta']",
        "display(ipywidgets.VBox([lab.widget]))",
        "lab",
        "display(lab.widget)",
        "lab.widget._view_count = 1",  # as a browser does for a copy of the output
    ],
)
def test_a_lab_that_is_held_or_shown_keeps_working(shell, keeping):
    run(shell, "lab = GELab().wait(); first = weakref.ref(lab); lab")
    run(shell, keeping, "other")
    run(shell, "lab = GELab().wait(); lab", times=2)
    assert answers(shell.user_ns["first"]())


def test_a_held_lab_stays_among_the_results_and_goes_on_with_its_run(shell):
    run(shell, "kept = SensitivityLab(); kept")
    number = max(shell.user_ns["Out"])
    run(shell, "GELab()")
    kept = shell.user_ns["kept"]
    assert shell.user_ns["Out"][number] is shell.user_ns[f"_{number}"] is kept
    assert len(kept.wait().player.frame.untuned) == 3


def test_outside_a_notebook():
    kept = widgets.GELab().wait()
    widgets.GELab().wait()
    before = len(_instances)
    for _ in range(3):
        widgets.GELab().wait()
    assert len(_instances) <= before
    assert answers(kept)


def test_a_suspended_run_goes_on_where_it_was():
    drawn = []
    player = Player(lambda: (sleep(0.02) or k for k in range(20)), drawn.append, lambda _: None)
    player.refresh()
    player.suspend()
    assert 19 not in drawn
    player.resume()
    player.wait()
    assert drawn == sorted(set(drawn))
    assert drawn[-1] == 19


def test_a_thousand_moves_leave_nothing_behind():
    lab, values = widgets.MixingLab().wait(), count()

    def drag(moves):
        for _ in range(moves):
            lab.controls["angle_0"].value = next(values) % 50
            sleep(0.001)
        lab.wait()
        gc.collect()
        return tracemalloc.get_traced_memory()[0], len(_instances), workers()

    tracemalloc.start()
    try:
        before, after = drag(200), drag(1000)
    finally:
        tracemalloc.stop()
    assert after[0] - before[0] < 500_000  # one frame is several times that
    assert after[1] == before[1]
    assert after[2] <= before[2]
