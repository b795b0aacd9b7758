"""`bsslab separate` on small files, against a script that reads them and runs FastICA.

Both start a fresh interpreter, are told the number of sources, and write an .npz.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import soundfile
from astropy.io import fits
from PIL import Image

from benchmarks.common import arguments, header, race, row
from bsslab import datasets, metrics

SCRIPT = """
import sys
import numpy as np
from sklearn.decomposition import FastICA
files = sys.argv[1:]
{reading}
ica = FastICA({count}, random_state=0)
sources = ica.fit_transform(X)
np.savez("peer.npz", mixing=ica.mixing_, sources=sources)
"""
FITS = "from astropy.io import fits; X = fits.getdata(files[0]); X = X.reshape(len(X), -1).T"
PICTURES = "from PIL import Image; X = np.stack([np.ravel(Image.open(f)) for f in files], 1)"


def cases(folder: Path, real: Path, seed: int):
    """A name, the files, the peer's way to read them, the number of sources, and any truth."""
    spikes, photos, voices = (
        datasets.example(n, seed=seed) for n in ("spikes", "photos", "voices")
    )
    np.save(folder / "a.npy", spikes.X)
    yield "NPY, 6 × 2048", ["a.npy"], "X = np.load(files[0]).T", 3, spikes.mixing
    np.savetxt(folder / "a.csv", spikes.X.T, "%.6f", ",", header="a,b,c,d,e,f", comments="")
    reading = "X = np.loadtxt(files[0], delimiter=',', skiprows=1)"
    yield "CSV, 6 × 2048", ["a.csv"], reading, 3, spikes.mixing
    levels = (photos.X - photos.X.min()) / np.ptp(photos.X) * 65535
    for index, picture in enumerate(levels):
        Image.fromarray(picture.astype(np.uint16)).save(folder / f"{index}.png")
    yield "PNG, 6 × 128²", [f"{index}.png" for index in range(6)], PICTURES, 3, photos.mixing
    fits.writeto(folder / "a.fits", photos.X.astype(np.float32))
    yield "FITS, 6 × 128²", ["a.fits"], FITS, 3, photos.mixing
    soundfile.write(folder / "a.wav", voices.X.T / abs(voices.X).max(), datasets.SAMPLE_RATE)
    reading = "import soundfile; X = soundfile.read(files[0])[0]"
    yield "WAV, 6 × 3 s", ["a.wav"], reading, 3, voices.mixing
    reading = "X = np.loadtxt(files[0])[:, 1:]"
    yield "Foetal ECG, text", [real / "foetal_ecg_2500.dat"], reading, 8, None
    yield "Two scans", sorted(real.glob("im_real1_*")), PICTURES, 2, None
    yield "L1448, FITS", [real / "l1448_13co.fits"], FITS, 3, None
    reading = "from scipy.io import loadmat; X = loadmat(files[0])['V'].T"
    yield "Samson, MAT", [real / "Samson.mat"], reading, 3, None


def run(folder: Path, *command: object) -> None:
    # Both sides keep their bytecode, as installed packages do.
    cached = os.environ | {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(folder / "pyc"),
    }
    done = subprocess.run(
        [sys.executable, *map(str, command)], cwd=folder, env=cached, capture_output=True
    )
    assert done.returncode in (0, 3), done.stderr


def main() -> None:
    options = arguments(__doc__, seeds=1)
    header("File", "bsslab (s)", "Script (s)", "Ratio", "C_A, bsslab", "C_A, script")
    for seed in options.seeds:
        with TemporaryDirectory() as name:
            folder = Path(name)
            for label, files, reading, count, truth in cases(folder, options.data.resolve(), seed):
                ours = (
                    "-m",
                    "bsslab",
                    "separate",
                    *files,
                    "-n",
                    count,
                    "-o",
                    "ours.npz",
                    "--overwrite",
                )
                peer = ("-c", SCRIPT.format(reading=reading, count=count), *files)
                times = race(
                    {"ours": partial(run, folder, *ours), "peer": partial(run, folder, *peer)},
                    5,
                    clock=perf_counter,
                )
                scores = [
                    ""
                    if truth is None
                    else metrics.mixing_criterion(np.load(folder / f"{who}.npz")["mixing"], truth)
                    for who in times
                ]
                seconds = (times["ours"], times["peer"], times["ours"] / times["peer"])
                row(label, *(f"{value:.2f}" for value in seconds), *scores)


if __name__ == "__main__":
    main()
