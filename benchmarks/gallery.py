"""Make the figures of docs/gallery.md from real data, and print the numbers that it quotes."""

import argparse
import warnings
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import loadmat
from scipy.ndimage import gaussian_filter

import bsslab
from benchmarks.real_signals import ECG_RATE, foetal_source
from bsslab import datasets, metrics, plotting
from bsslab.datasets.mixtures import unit_power
from bsslab.palette import NEUTRAL, source_colour
from bsslab.plotting import Plot

IMAGES = Path(__file__).parent.parent / "docs" / "gallery"


def ecg(paths: list[Path]) -> Plot:
    leads = bsslab.read(paths, sample_rate=ECG_RATE)
    result = bsslab.separate(leads)
    print(result, f"Foetal rate: {foetal_source(result.sources)[0]:.0f} bpm", sep="\n")
    figure, seconds = Plot(9, 5), np.arange(5 * ECG_RATE) / ECG_RATE
    panels = figure.subplots(8, 2, sharex=True)
    for k, (left, right) in enumerate(panels):
        foetal = foetal_source(result.sources[k : k + 1])[1] > 0
        colour = source_colour(1 if foetal else 0)
        left.plot(seconds, leads.values[k, : len(seconds)], color=NEUTRAL, linewidth=0.7)
        right.plot(seconds, result.sources[k, : len(seconds)], color=colour, linewidth=0.7)
        for axes in (left, right):
            axes.set(yticks=[], ylabel=k)
    for column, title in zip(panels.T, ("Leads", "Sources"), strict=True):
        column[0].set_title(title)
        column[-1].set_xlabel("time (s)")
    return figure


def samson(paths: list[Path]) -> Plot:
    result = bsslab.separate(bsslab.read(paths[0], key="V"), 3, nonnegative=True)
    reference = loadmat(paths[1])["M"]
    angles = metrics.spectral_angles(result.mixing, reference)
    print(result, f"Angles to the reference: {angles.round(1)}°", sep="\n")
    match, figure = metrics.align(result.mixing, reference), Plot(8, 4.4)
    panels = figure.subplots(2, 3, height_ratios=[3, 2])
    for k, (name, (top, bottom)) in enumerate(
        zip(("Soil", "Trees", "Water"), panels.T, strict=True)
    ):
        plotting.draw_signal(top, match.rows(result.sources)[k], source_colour(k))
        top.set_title(name)
        bottom.plot(reference[:, k] / np.linalg.norm(reference[:, k]), "--", color=NEUTRAL)
        bottom.plot(match.columns(result.mixing)[:, k], color=source_colour(k))
        bottom.set(xlabel="band", ylabel="" if k else "weight")
    panels[1, 0].legend(["reference", "found"])
    return figure


def speech(paths: list[Path]) -> Plot:
    voices = [bsslab.read(path).values[0] for path in paths]
    sources = unit_power(np.array([voice[: min(map(len, voices))] for voice in voices], float))
    truth = datasets.mix(sources, datasets.random_mixing(3, 3, seed=1000), snr=40, seed=1000)
    result = bsslab.separate(truth.X)
    scores = [metrics.sdr(signals, sources).round(1) for signals in (truth.X, result.sources)]
    print(result, f"SDR of the mixtures: {scores[0]} dB; of the sources: {scores[1]} dB", sep="\n")
    separated = metrics.align(result.mixing, truth.mixing).rows(result.sources)
    return plotting.gallery({"speakers": sources, "mixtures": truth.X, "separated": separated}, 1.5)


def scans(paths: list[Path]) -> Plot:
    pages = bsslab.read(paths, grey=True, mirror=[1]).values.astype(float)
    plain = bsslab.separate(pages)
    blurred = bsslab.separate(gaussian_filter(pages, (0, 2, 2)))
    rows = {"scans": pages}
    for name, result in (("defaults", plain), ("fitted on blurred scans", blurred)):
        order = np.argsort(-result.mixing[0])
        print(result, f"Mixing, {name}: {result.mixing[:, order].round(2).tolist()}", sep="\n")
        rows[name] = (result.sources if result is plain else result.apply(pages))[order]
    figure = Plot(8, 5.5)
    for column, (name, (recto, verso)) in zip(figure.subplots(2, 3).T, rows.items(), strict=True):
        for axes, side in zip(column, (recto, verso[:, ::-1]), strict=True):
            # Paper is white and ink black in every panel, so that the ghosts can be compared.
            ink, paper = np.quantile(side, [0.01, 0.8])
            axes.imshow(side, cmap="gray", vmin=ink, vmax=paper)
            axes.set(xticks=[], yticks=[])
        column[0].set_title(name.capitalize())
    return figure


def sar(paths: list[Path]) -> Plot:
    chip = bsslab.read(paths, key="science/LSAR/RSLC/swaths/frequencyA/HH")
    found = bsslab.sar.extract_targets(chip.values)
    print(found)
    return found.plot()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real data; by default, fetch's")
    folder = parser.parse_args().data
    warnings.simplefilter("ignore", bsslab.SeparationWarning)  # each result is printed with its own
    IMAGES.mkdir(exist_ok=True)
    for make in (ecg, samson, speech, scans, sar):
        fetched = datasets.fetch(make.__name__, folder)
        print(f"\n{make.__name__}: {fetched.credit}")
        picture = Image.open(BytesIO(make(fetched.paths).png())).convert("RGB")
        picture.quantize(128).save(IMAGES / f"{make.__name__}.png", optimize=True)


if __name__ == "__main__":
    main()
