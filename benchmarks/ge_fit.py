"""`fit_ge` beside scipy.stats.gennorm.fit with the centre fixed at 0."""

from functools import partial
from itertools import product

import numpy as np
from scipy.stats import gennorm

from benchmarks.common import arguments, header, race, row
from bsslab import fit_ge


def main() -> None:
    options = arguments(__doc__, seeds=2, data=False)
    header("Samples", "`fit_ge` (ms)", "SciPy ÷ `fit_ge` (median)", "(worst)", "Largest gap in β")
    for count in (4000, 65536, 1_000_000):
        times, gaps = [], []
        for beta, seed in product((0.5, 1, 2), options.seeds):
            samples = gennorm.rvs(beta, size=count, random_state=np.random.default_rng(seed))
            ours, theirs = partial(fit_ge, samples), partial(gennorm.fit, samples, floc=0)
            gaps.append(abs(ours().beta - theirs()[0]))
            times.append(
                list(race({"ours": ours, "theirs": theirs}, 3 if count < 1e5 else 1).values())
            )
        mine, scipy = np.transpose(times)
        row(
            count,
            1000 * np.median(mine),
            np.median(scipy / mine),
            min(scipy / mine),
            f"{max(gaps):.0e}",
        )


if __name__ == "__main__":
    main()
