"""How many sources the data holds."""

import numpy as np

from bsslab.arrays import Array
from bsslab.covariance import Covariance, above_noise, fit_noise, noise_edge, strongest_left
from bsslab.structure import SIGNIFICANT, is_structured, is_white, kurtosis, neighbour_correlation

MANY_SOURCES = 12
FEW_SAMPLES = 2048
FAINT = 0.2  # of the variance
MATERIAL = 0.02  # of the weakest variance that is kept: a source that is left out spoils the others


def count_sources(covariance: Covariance) -> tuple[int, str]:
    """The number, and the reason for it."""
    channels, rank, total = covariance.size, covariance.rank, covariance.count
    values, vectors = covariance.spectrum()
    # Noise that is smooth, or strong in only a few places, has in effect fewer samples.
    (weakest,) = covariance.along(vectors.T[rank - 1 : rank])
    memory, tails, odd = neighbour_correlation(weakest), kurtosis(weakest), is_structured(weakest)
    unevenness = max(1, tails / 3)
    count = max(int(total * ((1 - memory**2) / (1 + memory**2)) ** 2 / unevenness), channels + 1)
    found = above_noise(values[:rank], count)
    if rank == channels:
        found = _fewer_with_unequal_noise(covariance, found, count)
    # The weakest few sources may have like powers by chance, so odd noise must fill more room.
    spare = max(4, rank // 2) if odd and rank <= 4 * MANY_SOURCES else 2
    # Noise that is both loud and peaked comes from counting photons. Signed peaks are sources.
    loud = values[found:rank].sum() > FAINT * values.sum()
    if spare > 2 and loud and tails > 4 and covariance.goes_below_zero():
        spare = rank
    # A few samples of more data could not show structure that is there.
    blind = len(weakest) < min(total, FEW_SAMPLES)
    little_noise = found > rank - max(4, rank // 2) or (loud and odd)
    if rank < min(channels, total) - 1 and little_noise:
        found = rank  # noise would have filled the directions that are empty
    elif not 0 < found <= rank - spare:
        found = rank if blind else _count_structured(covariance, vectors.T[:rank])
    if not blind and rank < channels:
        found = _fewer_with_copied_channels(covariance, found, odd)
    elif not blind and (channels - found) ** 2 < 3 * channels <= 12 * MANY_SOURCES:
        found = _fewer_with_few_channels(covariance, found, count)
    reason = (
        "the other directions hold only noise" if found < rank else "no direction is mere noise"
    )
    if found > MANY_SOURCES and found < rank and values[found - 1] < 2 * values[found]:
        # Measured spectra vary a little everywhere, so significance alone would count dozens.
        found = min(found, _holding_most(values))
        if found > MANY_SOURCES and rank == channels:  # then much of that variance is noise
            evened = covariance.spectrum(covariance.unexplained**-0.5)[0]
            found = min(found, _holding_most((evened - 2 * np.median(evened)).clip(0)))
        reason = "the eigenvalues fade with no edge; this many hold 99.8% of the variance"
    return found, reason


def plainly_more(covariance: Covariance, n_sources: int) -> bool:
    """Whether the next direction is strong, or one of a few that stand clear of all the rest."""
    rank, values = covariance.rank, covariance.spectrum()[0]
    drops = values[: rank - 1] / values[1:rank]
    floor = above_noise(values[:rank], covariance.count)
    plain = (
        values[n_sources] > 0.03 * values.sum()
        or rank < min(covariance.size, covariance.count) - 1
        or (n_sources < floor <= rank - 2 and drops[floor - 1] > 2)
        or drops[n_sources : n_sources + MANY_SOURCES].max(initial=0) > 10
    )
    if plain and values[n_sources] < MATERIAL * values[n_sources - 1]:
        # A faint source spoils no other. The difference of two strong ones is faint too, but it is
        # large where their sum is.
        sizes = np.abs(covariance.along(covariance.spectrum()[1].T[: n_sources + 1]))
        plain = np.corrcoef(sizes)[-1, :-1].max() > 0.05 + SIGNIFICANT / np.sqrt(sizes.shape[1])
    return bool(plain) and (rank > 4 * MANY_SOURCES or count_sources(covariance)[0] > n_sources)


def _holding_most(values: Array) -> int:
    return int(np.searchsorted(np.cumsum(values), 0.998 * values.sum())) + 1


def _fewer_with_unequal_noise(covariance: Covariance, found: int, count: int) -> int:
    """Unequal noise mimics sources: find the fewest that fit when each channel has its own."""
    channels = covariance.size
    values = covariance.spectrum(covariance.unexplained**-0.5)[0]
    edge = noise_edge(channels, count) / (1 - channels / (covariance.count + 1))
    fewest = max(1, int((values > edge).sum()))
    if fewest > 2 * MANY_SOURCES:
        return fewest
    for candidate in range(fewest, min(found or channels, fewest + 4)):
        if (channels - candidate) ** 2 - channels - candidate < 4:
            break  # so free a model would fit any covariance
        noise = fit_noise(covariance, candidate, count)
        if _leaves_noise(covariance, noise, candidate, count):
            # What fills one channel alone, and comes in spikes, is a source and not its noise.
            loud = (noise > 0.5 * np.diag(covariance.matrix)) & (noise > 100 * noise.min())
            lone = sum(kurtosis(row) > 12 for row in covariance.along(np.eye(channels)[loud]))
            return max(candidate, min(candidate + lone, found))
    return found


def _fewer_with_copied_channels(covariance: Covariance, found: int, odd_noise: bool) -> int:
    """Copied or interpolated channels share their noise, which then varies with the direction."""
    rank, (values, vectors) = covariance.rank, covariance.spectrum()
    clear = int(np.sum(values > 5 * values[rank - 1]))
    if odd_noise and clear and found < rank:  # structure then tells nothing
        fewer = clear
    else:
        fewer = _count_structured(covariance, vectors.T[:found])
    return fewer if clear <= fewer < min(found, rank - 1) else found


def _fewer_with_few_channels(covariance: Covariance, found: int, count: int) -> int:
    """Count the structured directions, if unequal noise explains the others."""
    structure = covariance.structure
    fewer = structure.n_structured
    if not 0 < fewer < found or any(map(is_structured, covariance.along(structure.axes[fewer:]))):
        return found
    noise = fit_noise(covariance, fewer, count)
    misfit = structure.noise_equations(fewer) @ noise
    # A Gaussian source can pass for noise too, but not for faint noise.
    faint = np.mean(noise / np.diag(covariance.matrix)) < FAINT
    fits = np.mean(misfit**2) < 25 and _leaves_noise(covariance, noise, fewer, count)
    return fewer if faint and fits else found


def _leaves_noise(covariance: Covariance, noise: Array, n_sources: int, count: int) -> bool:
    fits = covariance.spectrum(noise**-0.5)[0][n_sources] < noise_edge(covariance.size, count)
    return bool(fits) and is_white(strongest_left(covariance, noise, n_sources))


def _count_structured(covariance: Covariance, axes: Array) -> int:
    """Principal components up to the last that is not white and Gaussian; all, if none is."""
    for end in range(len(axes), 0, -8):  # a few at a time, as all would be a copy of the data
        for weaker, component in enumerate(covariance.along(axes[max(end - 8, 0) : end])[::-1]):
            if is_structured(component):
                return end - weaker
    return len(axes)
