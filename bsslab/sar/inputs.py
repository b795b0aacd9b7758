"""Check a complex image, and find the pixels that hold no data."""

import numpy as np
from numpy.typing import ArrayLike

from bsslab.arrays import Array

FEWEST_PIXELS = 16
RUN = 4  # this many exact zeros in a line are fill, not dark clutter


def checked(x: ArrayLike, mask: ArrayLike | None) -> tuple[Array, Array, list[str]]:
    """The image, where it is valid, and a note on what was left out."""
    x = getattr(x, "values", x) if hasattr(x, "channel_names") else x  # from bsslab.read
    image = np.asarray(x)
    if image.dtype.kind not in "biufc":
        raise ValueError(
            f"x must be an array of complex numbers, not of {image.dtype}. If its real and "
            "imaginary parts are stored apart, pass real + 1j * imaginary."
        )
    if image.ndim not in (1, 2):
        raise ValueError(
            f"x must be a 1-D signal or a 2-D image, not of shape {image.shape}. Pass one channel "
            "at a time, and join real and imaginary planes as real + 1j * imaginary."
        )
    valid = (
        ~np.ma.getmaskarray(x) if isinstance(x, np.ma.MaskedArray) else np.ones(image.shape, bool)
    )
    if mask is not None:
        given = np.asarray(mask)
        if given.shape != image.shape or not np.isin(given, (0, 1)).all():
            raise ValueError(
                f"mask must be boolean, of shape {image.shape}, with True for what to leave out. "
                f"It is {given.dtype}, of shape {given.shape}."
            )
        valid &= ~given.astype(bool)
    if bad := np.count_nonzero(valid & ~np.isfinite(image)):
        raise ValueError(
            f"x has {bad} NaN or infinite values. Leave them out with mask=~np.isfinite(x): "
            "True means 'leave out'."
        )
    if image.dtype.kind != "c" or _lacks_phase(image[valid]):
        raise ValueError(
            "x has no phase: it is real, like a magnitude or an intensity image. Targets are "
            "located from the complex values. Pass the single-look complex (SLC) data, or "
            "magnitude * np.exp(1j * phase)."
        )
    fill = _zero_fill(valid & (image == 0), valid)
    valid &= ~fill
    if np.count_nonzero(valid) < FEWEST_PIXELS:
        raise ValueError(
            f"x has {np.count_nonzero(valid)} usable pixels, and the clutter's level takes at "
            f"least {FEWEST_PIXELS}. Give more data, or check mask=, where True means 'leave out'."
        )
    if not image[valid].any():
        raise ValueError("x has no signal: every pixel is 0.")
    notes = [f"{np.count_nonzero(fill)} zero-filled pixels were left out."] if fill.any() else []
    return image, valid, notes


def _lacks_phase(values: Array) -> bool:
    """A magnitude cast to complex. A noiseless simulation may be real, but has negative lobes."""
    positive = not values.imag.any() and (values.real >= 0).all()
    return bool(positive and 2 * np.count_nonzero(values) > values.size) or bool(
        positive and np.count_nonzero(values) > 4 * FEWEST_PIXELS
    )


def _zero_fill(zeros: Array, valid: Array) -> Array:
    if not zeros.any() or not _in_runs(valid & ~zeros).any():  # lone spikes on nothing are data
        return np.zeros_like(zeros)
    return _in_runs(zeros)


def _in_runs(flags: Array) -> Array:
    from scipy.ndimage import grey_opening

    sizes = 1 + (RUN - 1) * np.eye(flags.ndim, dtype=int)
    return np.any([grey_opening(flags, tuple(size), mode="constant") for size in sizes], axis=0)
