"""SAR targets: errors against the bound, close pairs, false alarms, speed, and two real chips."""

from functools import partial
from time import process_time

import numpy as np

import bsslab
from benchmarks.common import arguments, header, race, row
from bsslab.sar import PSF, cramer_rao, extract_targets, match, simulate
from bsslab.sar.scoring import MEDIAN_ERROR
from bsslab.sar.studies import score

SNRS = (20, 30, 40)
# Each peer is told the true PSF. The default is told nothing.
PEERS = {
    "CLEAN": {"method": "clean"},
    "BP, ρ = 4, known noise": {"method": "fista", "known_noise": True},
    "CBP, ρ = 2, known noise": {"method": "cbp", "known_noise": True},
    "CBP, ρ = 2, Λ-map": {"method": "cbp"},
}
CONTENDERS = {"Default": {}} | {name: peer | {"known_psf": True} for name, peer in PEERS.items()}
WEIGHTED = PSF(0.8, 0.1, ("taylor", 4, 35))


def pairs(seed, side, distance=0.7):
    """Pairs at random places, in random directions, with random phases."""
    count = side // 16
    centres = simulate((side, side), count, spacing=7, seed=seed).positions
    angles = np.random.default_rng([seed, 1]).uniform(0, np.pi, count)
    halves = distance / 2 * np.c_[np.cos(angles), np.sin(angles)]
    return simulate((side, side), np.r_[centres + halves, centres - halves], seed=seed)


def resolved(scene, method="auto", known_psf=False, known_noise=False):
    """Per pair: whether each has its own detection within 0.25 px, and no third is within 2 px."""
    psf, noise_std = (scene.psf if known_psf else None), (1.0 if known_noise else None)
    found = extract_targets(scene.image, method, psf=psf, noise_std=noise_std).positions
    for pair in np.stack(np.split(scene.positions, 2), axis=1):
        near = found[np.linalg.norm(found - pair.mean(axis=0), axis=1) < 2]
        both = np.isfinite(match(near, pair, 0.25).errors).all()
        yield both, both and len(near) == 2


def accuracy(seeds, side=64, count=10, names=("Default", "CLEAN")):
    title = f"{len(seeds)} scenes of {side}², {count} targets: median error, px"
    header(title, *(f"{snr} dB" for snr in SNRS), "0.7 px pairs: both found", "And no third")
    bounds = MEDIAN_ERROR[2] * cramer_rao(SNRS)
    row("Bound", *(f"{bound:.4f}" for bound in bounds), "", "")
    for name in names:
        settings = CONTENDERS[name]
        scenes = ([simulate((side, side), count, snr=snr, seed=s) for s in seeds] for snr in SNRS)
        scores = [score(each, **settings) for each in scenes]
        errors = (
            f"{s.error:.4f} ({s.error / b:.2f}×)" for s, b in zip(scores, bounds, strict=True)
        )
        shares = np.mean([ok for s in seeds for ok in resolved(pairs(s, side), **settings)], axis=0)
        row(name, *errors, *(f"{share:.1%}" for share in shares))
        if not settings:
            row("Its error ÷ reported std, rms", *(f"{s.calibration:.2f}" for s in scores), "", "")


def false_alarms(seeds):
    rows, columns = np.indices((64, 64))
    away = np.hypot(rows - 31, columns - 33)

    def step(bright):
        return {"targets": 0, "clutter": np.where(bright, 10 ** (12 / 20), 1)}

    cases = {
        "Uniform clutter": {"targets": 0},
        "Ten targets at 30 dB": {},
        "A 12 dB step": step(columns > 31),
        "A diagonal 12 dB step": step(rows + columns > 60),
        **{f"A 12 dB disc, radius {r} px": step(away < r) for r in (4, 6, 8, 12)},
        "A 50 dB target, and nine at 20 dB": {"snr": [50] + [20] * 9},
        "The same, with an estimated Taylor window": {"snr": [50] + [20] * 9, "psf": WEIGHTED},
    }
    header("64² scene", "False alarms per image", "Targets found")
    for name, case in cases.items():
        result = score(simulate(**case, seed=seed) for seed in seeds)
        row(name, f"{result.false_alarms:.3f}", f"{result.found:.1%}" if result.found >= 0 else "")


def speed(seeds):
    images = [simulate(seed=seed).image for seed in seeds[:2]]

    def run(method, psf):
        return [extract_targets(image, method, psf=psf) for image in images]

    psfs = {"auto": None, "clean": PSF(), "fista": PSF(), "cbp": PSF()}
    times = race({method: partial(run, method, psf) for method, psf in psfs.items()}, rounds=2)
    header("64², ten targets at 30 dB", "ms", "Relative time")
    for method, seconds in times.items():
        row(method, 1e3 * seconds / len(images), seconds / times["auto"])

    header("Scene", "Targets", "Found", "False alarms", "Error ÷ bound", "CPU s", "µs per pixel")
    for side in (256, 512, 1024, 2048):
        scene = simulate((side, side), 1000 * side**2 // 1024**2, seed=seeds[0])
        began = process_time()
        positions = extract_targets(scene.image).positions
        seconds, found = process_time() - began, match(positions, scene.positions)
        ratio = np.median(found.errors) / (MEDIAN_ERROR[2] * cramer_rao(30))
        counts = (len(scene.positions), len(found.found), found.false_alarms)
        row(f"{side}²", *counts, f"{ratio:.2f}", f"{seconds:.2f}", 1e6 * seconds / side**2)


def interpolated_peak(image, factor=64, half=16):
    """The brightest point, by zero-padding the spectrum of the chip around it."""
    corner = np.array(np.unravel_index(np.abs(image).argmax(), image.shape)) - half
    spectrum = np.fft.fftshift(np.fft.fft2(image[tuple(slice(c, c + 2 * half) for c in corner)]))
    fine = np.abs(np.fft.ifft2(spectrum, (2 * half * factor,) * 2))
    return corner + np.array(np.unravel_index(fine.argmax(), fine.shape)) / factor


def real_chips(folder):
    import h5py

    header(
        "Real ALOS chip", "Targets", "Within 10 px of the reflector", "Position", "From peak, px"
    )
    with h5py.File(folder / "calib_RSLC_ALPSRP025826990_RIO_BRANCO_CR.h5") as file:
        for name in ("HH", "VV"):
            parts = file[f"science/LSAR/RSLC/swaths/frequencyA/{name}"][()]
            image = parts["r"].astype(float) + 1j * parts["i"].astype(float)
            found = extract_targets(image)
            gaps = np.linalg.norm(found.positions - interpolated_peak(image), axis=1)
            place = "({:.3f}, {:.3f})".format(*found.positions[0])
            row(name, len(found), np.sum(gaps < 10), place, f"{gaps[0]:.3f}")
    image = np.asarray(bsslab.read(folder / "T72_HB03787.015"))
    found = extract_targets(image)
    excess = 20 * np.log10(np.abs(found.amplitudes).max() / np.abs(image).max())
    header("Real T72 chip", "Targets", "Largest amplitude over the brightest pixel, dB")
    row("HH", len(found), float(excess))


if __name__ == "__main__":
    options = arguments(__doc__, seeds=120)
    real_chips(options.data)
    for part in (accuracy, false_alarms, speed):
        part(options.seeds)
    accuracy(options.seeds[::10], 32, 8, CONTENDERS)  # the grid methods are slow
