"""Static pictures of a posterior."""

from typing import TYPE_CHECKING

import numpy as np

from bsslab.palette import NEUTRAL, source_colour
from bsslab.plotting import Plot, draw_signal

if TYPE_CHECKING:
    from bsslab.bayes.posterior import Posterior
    from bsslab.bayes.studies import Comparison


def posterior_figure(posterior: "Posterior") -> Plot:
    """A row per source: its mean, its standard deviation, and its column with 90% intervals."""
    count, (low, high) = len(posterior.sources), posterior.interval("mixing")
    figure = Plot(8.4, 2.4 * count)
    for index, (mean, spread, column) in enumerate(figure.subplots(count, 3, squeeze=False)):
        colour, std = source_colour(index), posterior.source_std[index]
        draw_signal(mean, posterior.sources[index], colour)
        draw_signal(spread, std, colour)
        mean.set_title(f"Source {index}")
        spread.set_title(f"Its std, {np.nanmin(std):.2g} to {np.nanmax(std):.2g}")
        column.plot(posterior.mixing[:, index], color=colour, linewidth=0.8)
        column.vlines(range(len(low)), low[:, index], high[:, index], color=colour, linewidth=5)
        column.set(title="Its column, 90% intervals", xlabel="channel", ylabel="weight")
        column.locator_params(axis="x", integer=True)
    return figure


def trace_figure(run: "Comparison") -> Plot:
    """Every chain's A, α and acceptance. Dashes mark the truth, and shade the warm-up."""
    figure = Plot(10, 2.9)
    entries, scales, acceptance = figure.subplots(1, 3)
    mixing, (of_sources, of_noise) = run.mixing_trace, run.alpha_traces
    for index, column in enumerate(run.truth.mixing.T):
        style = {"color": source_colour(index), "linewidth": 0.6}
        entries.plot(np.hstack(list(mixing[..., index])), **style)
        entries.hlines(column, 0, mixing.shape[1], "black", "dashed", linewidth=1, zorder=3)
        scales.semilogy(of_sources[..., index].T, **style)[0].set_label(f"source {index}")
    scales.plot(np.hstack(list(of_noise)), color=NEUTRAL, linewidth=0.6)[0].set_label("noise")
    scales.axhline(1, color="black", linestyle="dashed", linewidth=1)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    acceptance.plot(run.posterior.history["acceptance"].mean(axis=0), color=NEUTRAL, linewidth=0.6)
    acceptance.set_ylim(0, 1.02)
    for axes, label in zip(figure.axes, ("entries of A", "α ÷ true α", "acceptance"), strict=True):
        axes.axvspan(0, min(run.posterior.params["warmup"], mixing.shape[1]), color="0.93")
        axes.set(xlabel="iteration", ylabel=label)
    return figure
