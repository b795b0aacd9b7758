"""Choose the domain in which the data is sparse."""

from typing import NamedTuple

import numpy as np
import pywt

from bsslab.arrays import Array, gram, matrix_power
from bsslab.transforms import SHORTEST_AXIS, TRANSFORMS, Identity, Lapped, Transform, Wavelet

GAUSSIAN_L1 = np.sqrt(2 / np.pi)
BLURRED = 1.05
WORTH_LEAVING_SAMPLES = 0.97  # a smaller gain than this is within the sampling error


class Domain(NamedTuple):
    transform: Transform
    details: Array
    reason: str


def choose_domain(rows: Array, shape: tuple[int, ...], wanted: str | Transform) -> Domain:
    """Transform centred rows. "auto" takes the orthonormal basis with the least ℓ1 norm."""
    if wanted != "auto":
        transform = transform_for(wanted, shape)
        return Domain(transform, transform.forward(rows)[0], "as asked")

    whiten = matrix_power(gram(rows, rows) / rows.shape[1], -0.5).astype(rows.dtype)

    def l1_norm(*parts: Array) -> float:
        white = [whiten @ part for part in parts]
        energy = sum(float(np.vdot(part, part)) for part in white)
        size = sum(part.size for part in white)
        return sum(float(np.abs(part).sum()) for part in white) / np.sqrt(energy * size)

    in_samples = l1_norm(rows)
    best = Domain(Identity(shape), rows, "no transform makes the data sparser")
    if len(shape) == 1:
        pairs = shape[0] // 2 * 2
        left, right = rows[:, 0:pairs:2], rows[:, 1:pairs:2]
        if l1_norm(left + right, left - right) > BLURRED * in_samples:
            return best
    least = WORTH_LEAVING_SAMPLES * min(in_samples, GAUSSIAN_L1)
    for transform in _candidates(shape):
        details, coarse = transform.forward(rows)
        norm = l1_norm(details, coarse)
        if norm > BLURRED * in_samples and transform.name == "wavelet":
            break  # short filters already blur the samples' sparsity, and the rest are longer
        if norm < least:
            least = norm
            best = Domain(transform, details, f"ℓ1 norm {norm / in_samples:.0%} of the samples'")
    return best


def transform_for(wanted: str | Transform, shape: tuple[int, ...]) -> Transform:
    transform = _named(wanted, shape) if isinstance(wanted, str) else wanted
    if transform.shape != shape:
        raise ValueError(
            f"The transform was built for shape {transform.shape}, but the samples have shape "
            f"{shape}. Build it with the shape of one channel."
        )
    return transform


def _candidates(shape: tuple[int, ...]) -> list[Transform]:
    if max(shape) < SHORTEST_AXIS:
        return []
    if len(shape) > 1:
        return [Wavelet(shape)]
    frames = [Lapped(shape, frame) for frame in (128, 512, 2048) if 4 * frame <= shape[0]]
    return [Wavelet(shape), Wavelet(shape, "haar"), *frames]


def _named(name: str, shape: tuple[int, ...]) -> Transform:
    if name in TRANSFORMS:
        return TRANSFORMS[name](shape)
    if name in pywt.wavelist(kind="discrete"):
        return Wavelet(shape, name)
    raise ValueError(
        f"Unknown transform {name!r}. Use 'auto', {', '.join(map(repr, TRANSFORMS))}, "
        "or the name of an orthonormal wavelet such as 'db4'."
    )
