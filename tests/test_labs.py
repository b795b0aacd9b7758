"""The labs without a browser: their player, their code and their exports."""

import base64
import io
import re
import threading
import time
import warnings

import ipywidgets
import numpy as np
import pytest

from bsslab import widgets
from bsslab.widgets import MixingLab, SeparationLab
from bsslab.widgets.player import Player

LABS = [getattr(widgets, name) for name in widgets.__all__]


def parts(widget, kind):
    found = [widget] if isinstance(widget, kind) else []
    return found + [
        part for child in getattr(widget, "children", ()) for part in parts(child, kind)
    ]


def press(lab, label):
    next(b for b in parts(lab.widget, ipywidgets.Button) if b.description == label).click()
    return lab.wait()


def text(lab):
    return " ".join(html.value for html in parts(lab.widget, ipywidgets.HTML))


@pytest.mark.parametrize("kind", LABS)
def test_copied_code_prints_the_scores_on_show(kind, capsys):
    lab = kind(seed=3).wait()
    shown = text(lab)
    with warnings.catch_warnings(action="ignore"):
        exec(lab.code(), {})
    scores = capsys.readouterr().out.split()
    assert scores
    for score in scores:
        assert f"{float(score):.1f}" in shown
    assert "import bsslab" in text(press(lab, "Copy as Python"))


@pytest.mark.parametrize("kind", LABS)
def test_export(kind):
    lab = press(press(kind(), "Reset"), "Export")
    picture, archive = map(base64.b64decode, re.findall(r'base64,([^"]+)"', text(lab)))
    assert picture.startswith(b"\x89PNG")
    with np.load(io.BytesIO(archive)) as saved:
        np.testing.assert_equal(dict(saved), lab.arrays())


@pytest.mark.parametrize("kind", LABS)
def test_every_menu_entry_stays_selected(kind):
    lab = kind()
    for menu in parts(lab.widget, ipywidgets.Dropdown):
        for index in reversed(range(len(menu.options))):
            menu.index = index
            assert menu.index == index
    lab.close()


def test_traits_and_controls_follow_each_other():
    lab = MixingLab()
    lab.snr, lab.controls["angle_0"].value = 10, 5
    assert (lab.controls["snr"].value, lab.angle_0) == (10, 5)
    assert lab.wait().arrays()["true_mixing"][1, 0] == pytest.approx(np.sin(np.radians(5)))
    with pytest.raises(TypeError, match=r"no parameter sn\..*snr"):
        MixingLab(sn=3)


def test_a_log_sliders_rounding_does_not_change_the_parameter():
    lab = SeparationLab(lam=0.6)
    lab.controls["lam"].value = 10**-0.22
    assert lab.lam == 0.6
    lab.controls["lam"].value = 10**-0.21
    assert lab.wait().lam == 10**-0.21


def test_reset_step_and_play():
    lab = SeparationLab(sources="spikes").wait()
    final = lab.arrays()["criterion_left"]
    assert len(press(lab, "Reset").arrays()["criterion_left"]) == 1
    lab.player.step()
    assert len(press(lab, "Step").arrays()["criterion_left"]) == 3
    np.testing.assert_array_equal(press(lab, "Play").arrays()["criterion_left"], final)


def test_an_error_is_shown_raised_by_wait_and_cleared():
    class Fragile(MixingLab):
        def frames(self):
            if self.snr == 0:
                raise ValueError("<b>too noisy</b>")
            return super().frames()

    lab = Fragile(snr=0)
    with pytest.raises(ValueError, match="too noisy"):
        lab.wait()
    assert "&lt;b&gt;too noisy" in text(lab)
    lab.snr = 20
    assert "too noisy" not in text(lab.wait())


def test_a_burst_of_changes_ends_on_the_last_and_skips_most():
    state, drawn = {"value": 0}, []

    def draw(frame):
        time.sleep(0.01)
        drawn.append(frame)

    player, threads = (
        Player(lambda: iter([state["value"]]), draw, lambda _: None),
        threading.active_count(),
    )
    for state["value"] in range(1000):
        player.refresh()
    player.wait()
    assert drawn[-1] == 999
    assert len(drawn) < 500
    time.sleep(0.05)
    assert threading.active_count() <= threads


@pytest.mark.parametrize("kind", LABS)
def test_every_control_can_go_to_its_ends(kind):
    lab = press(kind(), "Reset")
    for name in lab.controls:
        trait, original = lab.traits()[name], getattr(lab, name)
        ends = getattr(trait, "values", None) or (
            [not original] if isinstance(original, bool) else [trait.min, trait.max]
        )
        for value in [end for end in ends if end != "your own"]:  # which needs an upload
            setattr(lab, name, value)
            lab.player.reset()
            lab.wait()
            assert 'role="alert"' not in text(lab)
        setattr(lab, name, original)
    lab.close()


def test_equal_angles_are_reported_and_not_hidden():
    assert "converged" not in text(MixingLab(angle_0=40, angle_1=40).wait())
