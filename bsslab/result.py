"""What a separation returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bsslab.arrays import Array

if TYPE_CHECKING:
    from bsslab.plotting import Plot
    from bsslab.storage import FilePath


class SeparationWarning(UserWarning):
    """A separation ended without success. The same text is in its `warnings`."""


@dataclass(frozen=True, repr=False, eq=False)
class Separation:
    """data = mixing·sources + offset + residual.

    Attributes
    ----------
    mixing : channels × sources, with unit columns whose largest entry is positive.
    sources : sources × sample shape, in the data's units, by falling variance. NaN where masked.
    offset : per channel, the part of the mean that the mixing cannot explain.
    data : the input, channels first.
    noise_std : per channel.
    stop_reason : "converged", "max_iter", "not identifiable", "source removed",
        "no threshold" or "collapsed".
    warnings : what was left out or went wrong, and what to do about it.
    params : every setting, with the reason for each automatic choice under "why".
    history : per iteration, the `change` that the stopping rule watches.
    """

    mixing: Array
    sources: Array
    offset: Array
    data: Array
    noise_std: Array
    stop_reason: str
    warnings: list[str]
    params: dict[str, Any]
    history: dict[str, Array]

    @property
    def converged(self) -> bool:
        return self.stop_reason == "converged"

    @cached_property
    def residual(self) -> Array:
        return ((self.data - np.tensordot(self.mixing, self.sources, 1)).T - self.offset).T

    def save(self, path: "FilePath", *, overwrite: bool = False) -> None:
        """Write an .npz that `bsslab.load` and `numpy.load` open."""
        from bsslab.storage import save

        save(self, path, overwrite=overwrite)

    def plot(self) -> "Plot":
        """Each source above its column of the mixing matrix."""
        from bsslab.plotting import separation_figure

        return separation_figure(self.sources, self.mixing)

    def __repr__(self) -> str:
        channels, n_sources = self.mixing.shape
        summary = (
            f"Separation of {channels} channels into {n_sources} sources of shape "
            f"{self.sources.shape[1:]} by {self.params['method']} in the "
            f"{self.params['transform']} domain: {self.stop_reason}"
        )
        return "\n".join([summary, *self.warnings])

    def _repr_html_(self) -> str:
        from bsslab.plotting import summary_html

        return summary_html(repr(self), self.params["why"], self.plot())
