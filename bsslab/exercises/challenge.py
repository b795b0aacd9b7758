"""The final challenge: each student gets a simulated camera with faults of its own."""

import hashlib
import os
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bsslab import datasets
from bsslab.api import last_iterate
from bsslab.arrays import Array, unit_columns
from bsslab.exercises.exercise import Answer
from bsslab.exercises.feedback import BLANK, describe_error
from bsslab.metrics import mixing_criterion

CHANNELS, SIDE, NO_DATA = 6, 128, -9999.0
SCENES, MARKS = 3, 10
FREE_LOSS = 1.0  # dB below the repaired data's score that still earn full marks
KEY = "BSSLAB_CHALLENGE_KEY"  # the lecturer's secret, which changes the scenes that are marked


class Camera(NamedTuple):
    """What a student has to find out. The faulty channels differ from one another."""

    n_sources: int
    mirrored: int
    displaced: int
    in_decibels: int
    shift: tuple[int, int]


def camera_of(student: str) -> Camera:
    rng = _generator(student, "camera")
    mirrored, displaced, in_decibels = rng.permutation(CHANNELS)[:3].tolist()
    down, right = rng.choice([-4, -3, -2, 2, 3, 4], 2).tolist()
    return Camera(int(rng.integers(2, 5)), mirrored, displaced, in_decibels, (down, right))


def recording(student: str, scene: int | str = 0) -> Array:
    """What this student's camera records of a scene: channels × rows × columns."""
    camera, X = camera_of(student), _sound_recording(student, scene)[0]
    X[camera.mirrored] = X[camera.mirrored, :, ::-1]
    X[camera.displaced] = np.roll(X[camera.displaced], camera.shift, (0, 1))
    X[camera.in_decibels] = 10 * np.log10(X[camera.in_decibels])
    return np.nan_to_num(X, nan=NO_DATA)


def mark(student: str, answer: Answer) -> float:
    """Run `answer` on new scenes, print how it did, and return its marks out of 10."""
    if os.environ.get("NBGRADER_EXECUTION") == "autograde":
        owner = Path.cwd().parent.name  # nbgrader runs in autograded/STUDENT/ASSIGNMENT
        if _plain(owner) != _plain(student):
            raise ValueError(f"This is {owner}'s notebook, but its STUDENT is {student!r}.")
    losses = []
    for number in range(1, SCENES + 1):
        scene = f"marked {number} {os.environ.get(KEY, '')}"
        sound, truth = _sound_recording(student, scene)
        try:
            with warnings.catch_warnings(action="ignore"):  # a warning would cost every mark
                estimate = np.asarray(answer(recording(student, scene)), float)
        except NotImplementedError:
            print(f"○ {BLANK}")
            return 0.0
        except Exception as error:
            print(f"✗ {describe_error(error, answer)}")
            return 0.0
        if estimate.shape != truth.shape or not np.isfinite(estimate).all():
            print(
                f"✗ Return a finite matrix with {CHANNELS} rows, and a column for each source. "
                f"Yours has shape {estimate.shape}. Have you counted the sources?"
            )
            return 0.0
        best = last_iterate(sound, truth.shape[1], mask=np.isnan, nonnegative=False).mixing
        yours, target = mixing_criterion(estimate, truth), mixing_criterion(best, truth)
        print(f"scene {number}: C_A = {yours:2.0f} dB; a sound camera gives {target:2.0f} dB")
        losses.append(target - yours)
    return float(np.clip(np.rint(MARKS + FREE_LOSS - np.mean(losses)), 0, MARKS))


def _sound_recording(student: str, scene: int | str) -> tuple[Array, Array]:
    """The data with no fault but a patch of NaN, and its mixing."""
    rng, n_sources = _generator(student, scene), camera_of(student).n_sources
    photos = datasets.photos(*rng.choice(datasets.PHOTOS, n_sources, replace=False), size=SIDE)
    turned = np.array([np.rot90(photo / photo.std(), int(rng.integers(4))) for photo in photos])
    sources = 100 * (turned + 1)  # in the hundreds, so that decibels stand out
    peaks = np.linspace(0, CHANNELS - 1, n_sources) + rng.uniform(-0.4, 0.4, n_sources)
    mixing = unit_columns(0.3 + np.exp(-((np.arange(CHANNELS)[:, None] - peaks) ** 2) / 2))
    X = datasets.mix(sources, mixing, snr=45, seed=rng).X
    row, column = rng.integers(SIDE - 12, size=2)
    X[rng.integers(CHANNELS), row : row + 12, column : column + 12] = np.nan
    return X, mixing


def _plain(student: str) -> str:
    return str(student).strip().casefold()


def _generator(student: str, purpose: int | str) -> np.random.Generator:
    return np.random.default_rng(
        list(hashlib.sha256(f"{_plain(student)}/{purpose}".encode()).digest())
    )
