"""What sampling returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bsslab.arrays import Array
from bsslab.result import Separation

if TYPE_CHECKING:
    from bsslab.plotting import Plot

DIMENSIONS = {
    "mixing": ["channel", "source"],
    "uncalibrated_mixing": ["channel", "source"],
    "noise_std": ["channel"],
    "alpha_s": ["source", "subband"],
    "subband_beta": ["source", "subband"],
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Posterior(Separation):
    """A Separation of posterior means, with their uncertainty.

    Attributes
    ----------
    source_std : the posterior standard deviation of every sample of `sources`.
    beta_s : the posterior mean of each source's shape.
    acceptance : the mean share of moves that were accepted.
    rhat, ess : the worst R-hat and the least effective sample size over all the parameters.
    draws : chain × draw × the rest, for "mixing", "noise_std", "alpha_s", "beta_s" and others,
        aligned with `mixing` in order, sign and scale.
    history : the same for every iteration, warm-up included, and its "acceptance".
    stop_reason : "converged", "max_draws", "seconds", "interrupted", "not identifiable",
        "too few sources", "correlated sources" or "prior does not fit".
    state : what `resume` needs.
    """

    source_std: Array
    beta_s: Array
    acceptance: float
    rhat: float
    ess: float
    draws: dict[str, Array]
    state: dict[str, Any]

    def interval(self, name: str = "mixing", probability: float = 0.9) -> Array:
        """The low and high ends of the central interval of each entry of `draws[name]`."""
        tail = (1 - probability) / 2
        return np.quantile(self.draws[name], [tail, 1 - tail], axis=(0, 1))

    def resume(self, **budget: Any) -> "Posterior":
        """Go on from the last draw. It takes `max_draws` (further ones), `seconds`, `ess`,
        `progress` and `checkpoint`, as `sample` does."""
        from bsslab.bayes.api import resume

        return resume(self, **budget)

    def to_arviz(self) -> Any:
        """The draws as ArviZ's DataTree. It needs `pip install arviz-base`."""
        from arviz_base import from_dict

        dims = {name: DIMENSIONS.get(name, ["source"]) for name in self.draws}
        return from_dict({"posterior": self.draws}, dims=dims)

    def plot(self) -> "Plot":
        """Each source above its standard deviation, and its column of A with 90% intervals."""
        from bsslab.bayes.figures import posterior_figure

        return posterior_figure(self)

    def __repr__(self) -> str:
        headline, *warnings = super().__repr__().splitlines()
        chains, count = self.draws["mixing"].shape[:2]
        diagnostics = (
            f"{chains} chains of {count} draws: R-hat {self.rhat:.3f}, ESS {self.ess:.0f}, "
            f"acceptance {self.acceptance:.2f}, β_s {np.round(self.beta_s, 2)}"
        )
        return "\n".join([headline, diagnostics, *warnings])
