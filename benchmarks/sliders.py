"""Slider to paint in Chromium: two labs beside interact + matplotlib, and then every lab."""

import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.common import arguments, header, row
from bsslab import widgets
from tests.browser import at_rest, chromium, jupyter, running_cell

# Both sides run the same separation, so the ratio is that of drawing and transport.
SETUP = """
import bsslab, ipywidgets, matplotlib.pyplot as plt
from bsslab import datasets, plotting, widgets
from bsslab.tracking import track
from bsslab.widgets.runs import describe
plt.rcParams["figure.subplot.hspace"] = 0.4  # an automatic layout would slow the peer by half
"""
INTERACT = "\nipywidgets.interact(show, snr=ipywidgets.FloatSlider(30, min=0, max=60, step=1));"
MIXING = """
def show(snr):
    truth = datasets.example("photos", angles=(25, 65), snr=snr)
    *_, run = track(truth)
    figure, axes = plt.subplot_mosaic("abcdef;ggghhh", figsize=(8.4, 4.4), height_ratios=[1, 2])
    for key, image in zip("abcdef", [*truth.sources, *truth.X, *run.sources]):
        axes[key].imshow(image, cmap="gray")
        axes[key].axis("off")
    for key, title in zip("acegh", ["Sources", "Mixtures", "Separated", "Samples", "Wavelets"]):
        axes[key].set_title(title)
    figure.suptitle(describe(run))
    for key, domain in zip("gh", ("identity", "haar")):
        plotting.draw_scatter(axes[key], truth.X, truth.mixing, domain)
        for column in run.mixing.T:
            axes[key].axline((0, 0), column, linestyle="--")
    plt.show()
"""
SEPARATION = """
def show(snr):
    truth = datasets.example("photos", snr=snr)
    runs = [list(track(truth, method=method))[-1] for method in ("gmca", "newton")]
    figure, axes = plt.subplot_mosaic("abcdef;ghijkl;mmmnnn", figsize=(8.4, 5))
    images = [*runs[0].sources, *runs[1].sources, *runs[0].errors, *runs[1].errors]
    for key, image in zip("abcdefghijkl", images):
        axes[key].imshow(image, cmap="gray")
        axes[key].axis("off")
    axes["m"].set(title="Accuracy", xlabel="iteration", ylabel="C_A (dB)")
    axes["n"].set(title="Finest thresholds", xlabel="iteration", ylabel="λ (data units)")
    for run, top, bottom in zip(runs, "be", "hk"):
        axes[top].set_title(describe(run))
        axes[bottom].set_title("Error")
        axes["m"].plot(run.iterations, run.criterion)
        axes["n"].plot(run.iterations, run.thresholds)
    plt.show()
"""
MOVED = {"GELab": "beta", "Explorer": "seed"}  # the SNR elsewhere
DRAWN = """() => document.querySelector('.bsslab-status').innerText.trim()
    || [...document.querySelectorAll('.bsslab-strip')].some(image => image.naturalWidth > 1)"""
# Press a key on the slider `moves` times, then time the last change of picture, or the `first`.
MEASURE = """async ([selector, key, moves, gap, first]) => {
    const area = document.querySelector('.jp-OutputArea'), handle = area.querySelector(selector);
    const sleep = ms => new Promise(done => setTimeout(done, ms));
    let painted = 0, began = 0;
    const seen = () => requestAnimationFrame(() => setTimeout(() => painted = performance.now()));
    const curves = new MutationObserver(seen);
    curves.observe(area, {subtree: true, attributeFilter: ['d']});
    for (const cloud of area.querySelectorAll('.bsslab-clouds'))
        curves.observe(cloud, {subtree: true, childList: true});
    area.addEventListener('load', seen, true);
    for (let move = 0; move < moves; move++) {
        if (move) await sleep(gap);
        const back = key === 'ArrowLeft' ? 'ArrowRight' : 'ArrowLeft';
        const way = Math.floor(move / 20) % 2 ? back : key;
        began = performance.now();
        if (handle.type === 'number') {
            handle.value++;
            handle.dispatchEvent(new Event('change', {bubbles: true}));
        } else handle.dispatchEvent(new KeyboardEvent('keydown', {key: way, bubbles: true}));
    }
    const patience = () => !painted ? 9000 : first ? 0 : 900;
    while (performance.now() - Math.max(painted, began) < patience()) await sleep(first ? 5 : 50);
    area.removeEventListener('load', seen, true);
    curves.disconnect();
    if (!painted) throw new Error('The picture did not change.');
    return painted - began;
}"""


def measure(site, source: str, selector: str, repeats: int) -> list[float]:
    with running_cell(*site, SETUP + source, ready=".jp-OutputArea img") as page:
        page.wait_for_timeout(3000)

        def lag(key: str, moves: int = 1) -> float:
            return page.evaluate(MEASURE, [f"{selector} .noUi-handle", key, moves, 25])

        single = [lag("ArrowRight" if move % 2 else "ArrowLeft") for move in range(repeats)]
        return [float(np.median(single)), lag("ArrowRight", 20), lag("ArrowLeft", 200)]


def first_pictures(site, lab: str, repeats: int) -> tuple[float, int]:
    """Seconds from running a fresh kernel's cell to a picture, and ms from a move to the next."""
    with running_cell(*site, f"from bsslab.widgets import {lab}\n{lab}()") as page:
        page.wait_for_function(DRAWN)
        opening, lags = perf_counter() - page.began, []
        control = f".bsslab-{MOVED.get(lab, 'snr')} :is(.noUi-handle, input)"
        for move in range(repeats):
            page.get_by_role("button", name="Pause").first.click()
            at_rest(page)
            page.wait_for_timeout(400)
            key = "ArrowRight" if move % 2 else "ArrowLeft"
            lags.append(page.evaluate(MEASURE, [control, key, 1, 0, True]))
        return opening, round(np.median(lags))


def main() -> None:
    repeats = len(arguments(__doc__, seeds=16, data=False).seeds)
    header("Lab", "Drawn by", "One move (ms)", "After a 0.5 s drag", "After a 5 s drag", "Ratio")
    with tempfile.TemporaryDirectory() as name, jupyter(Path(name)) as link, chromium() as browser:
        site = (browser, link, Path(name))
        for lab, peer in (("MixingLab", MIXING), ("SeparationLab", SEPARATION)):
            ours = measure(site, f"widgets.{lab}(snr=30)", ".bsslab-snr", repeats)
            theirs = measure(site, peer + INTERACT, ".widget-slider", repeats)
            row(lab, "bsslab", *map(round, ours), theirs[0] / ours[0])
            row("", "interact + matplotlib", *map(round, theirs), "")
        header("Lab", "Import to first picture (s)", "Move to first picture (ms)")
        for lab in widgets.__all__:
            row(lab, *first_pictures(site, lab, repeats))


if __name__ == "__main__":
    main()
