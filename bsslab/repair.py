"""Separate with the defects replaced, unless they prove to have been a source."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bsslab.arrays import Array
from bsslab.auto import drive_request
from bsslab.defects.fitting import suspect
from bsslab.defects.mender import Mender
from bsslab.defects.signs import Extremes, find_extremes
from bsslab.planning import Request
from bsslab.solver import Iterate
from bsslab.subspace import RankError, find_subspace


def drive_repaired(request: Request, nonnegative: bool | None) -> Iterator[Iterate]:
    """For data that is all in `request`."""
    given = request.observations
    assert given.peaks is not None
    std = np.sqrt(np.diag(given.covariance)) * given.scale
    extremes = find_extremes(given, given.peaks, given.mean[given.channels], std)
    ends = given.original[given.channels, given.peaks[:, given.channels]]
    return choose_repair(request, nonnegative, extremes, ends)[1]


def choose_repair(
    request: Request, nonnegative: bool | None, extremes: Extremes, ends: Array
) -> tuple[Mender | None, Iterator[Iterate]]:
    """The mender, if one is needed, and the run on what it leaves."""
    given, wanted = request.observations, request.n_sources

    def drive_with(mender: Mender | None) -> Iterator[Iterate]:
        mended = given if mender is None else mender(given)
        return drive_request(replace(request, observations=mended), nonnegative)

    # Rare spikes may be a source. They are taken for one unless the count leaves no room for it.
    for spare_rare in (True,) if wanted is None else (False, True):
        found = suspect(given, extremes, ends, spare_rare)
        if found is None:
            break
        mended, on_trial = found.mender(given), found.may_hold_source and not spare_rare
        if on_trial and find_subspace(mended, None).basis.shape[1] < (wanted or 0):
            continue
        try:
            steps = list(drive_request(replace(request, observations=mended), nonnegative))
        except RankError:
            continue
        mixing = steps[-1].mixing
        if on_trial and found.leaves_only_noise(np.linalg.pinv(mixing[given.channels])).any():
            continue
        checked = found.sparing(mixing)
        if (checked.flags.counts == found.flags.counts).all():
            return checked.mender, iter(steps)
        mender = checked.mender if checked.flags.touched.any() else None
        with suppress(RankError):
            return mender, drive_with(mender)
    return None, drive_with(None)
