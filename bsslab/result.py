"""What a separation returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bsslab.arrays import Array
from bsslab.inputs import Input, Mask
from bsslab.mapped import is_stored

if TYPE_CHECKING:
    from bsslab.plotting import Plot
    from bsslab.storage import FilePath


NAMES_SHOWN = 12
MOST_DRAWN = 2**20  # samples of a source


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
    data : the input, channels first. A copy, unless it is a large memory map or Dask array.
    noise_std : per channel.
    stop_reason : "converged", "max_iter", "not identifiable", "too few sources",
        "correlated sources", "source removed", "no threshold", "collapsed" or, from a learned
        model, "unlike training".
    warnings : what was left out or went wrong, and what to do about it.
    params : every setting, with the reason for each automatic choice under "why".
    history : per iteration, the `change` that the stopping rule watches.
    channel_names : one per channel, or None if the input had none.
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
    channel_names: list[str] | None = field(default=None, kw_only=True)

    @property
    def converged(self) -> bool:
        return self.stop_reason == "converged"

    @cached_property
    def residual(self) -> Array:
        if self.data is None:
            raise ValueError(
                "This result was saved without its data, which was on disk. Put that back with "
                "dataclasses.replace(result, data=X), channels first."
            )
        if is_stored(self.data):
            from bsslab.large.apply import residual

            return residual(self)
        return ((self.data - np.tensordot(self.mixing, self.sources, 1)).T - self.offset).T

    @cached_property
    def unmixing(self) -> Array:
        """Sources × channels: the left inverse of `mixing` that lets the least noise through."""
        noise = self.channel_noise()
        return np.linalg.pinv(self.mixing / noise[:, None], rcond=1e-8) / noise

    def channel_noise(self) -> Array:
        """`noise_std` over its largest value; all ones where the noise could not be seen."""
        noise, kept = np.broadcast_to(self.noise_std, len(self.mixing)), self.mixing.any(axis=1)
        if not noise[kept].all():
            return np.ones(len(noise))
        return np.where(kept, np.maximum(noise / noise[kept].max(), 1e-4), 1)

    def apply(self, X: Input, *, channel_axis: int = 0, mask: Mask = None) -> Array:
        """The sources of new data that is mixed in the same way, as sources × its sample shape.

        Each sample is solved on its own by least squares, non-negative if the result is, and is
        not denoised. Named channels are matched by name. X may be of any size.
        """
        from bsslab.large.apply import apply

        return apply(self, X, channel_axis, mask)

    def save(self, path: "FilePath", *, overwrite: bool = False) -> None:
        """Write an .npz that `bsslab.load` and `numpy.load` open."""
        from bsslab.storage import save

        save(self, path, overwrite=overwrite)

    def plot(self) -> "Plot":
        """Each source above its column of the mixing matrix."""
        from bsslab.plotting import separation_figure

        step = int(np.ceil((self.sources[0].size / MOST_DRAWN) ** (1 / (self.sources.ndim - 1))))
        thinned = [slice(None, None, step)] * (self.sources.ndim - 1)
        figure = separation_figure(self.sources[:, *thinned], self.mixing)
        if step > 1:
            figure.suptitle(f"One sample in {step} along each axis", fontsize="medium")
        if self.channel_names:
            ticks = range(0, len(self.mixing), -(-len(self.mixing) // NAMES_SHOWN))
            labels = [self.channel_names[tick][:14] for tick in ticks]
            for axes in figure.axes[1::2]:
                axes.set_xticks(ticks, labels, rotation=90, fontsize="small", parse_math=False)
        return figure

    def __repr__(self) -> str:
        channels, n_sources = self.mixing.shape
        summary = (
            f"Separation of {channels} channels into {n_sources} sources of shape "
            f"{self.sources.shape[1:]} by {self.params['method']} in the "
            f"{self.params['transform']} domain: {self.stop_reason}"
        )
        return "\n".join([summary, *self._named_channels(), *self.warnings])

    def _named_channels(self) -> list[str]:
        names = self.channel_names or []
        if len(names) > NAMES_SHOWN:
            names = [*names[: NAMES_SHOWN - 2], "…", names[-1]]
        return [f"Channels: {', '.join(names)}"] if names else []

    def _repr_html_(self) -> str:
        from bsslab.plotting import summary_html

        return summary_html(repr(self), self.params["why"], self.plot())
