"""Watch a sampler explore the posterior of the paper's two mixed photos."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
import numpy as np

from bsslab import datasets
from bsslab.arrays import Array
from bsslab.bayes import PRIORS
from bsslab.bayes.studies import Comparison, acceptance_rates, follow
from bsslab.palette import NEUTRAL, SOURCE_COLOURS
from bsslab.widgets.charts import Chart, round_up, set_lines
from bsslab.widgets.controls import choice, seed_box, slider, switch
from bsslab.widgets.lab import Lab, call, row
from bsslab.widgets.pictures import Strip
from bsslab.widgets.runs import IMPORTS, SIDES

if TYPE_CHECKING:
    from bsslab.plotting import Plot

SHAPES = np.array([0.3, 0.4, 0.5, 0.7, 1, 1.3, 1.6, 2])
POINTS = 150  # on a trace
SWEEPS_PER_FRAME = 25  # of the paper's sampler, whose moves are too small to follow one by one
MOST_DRAWS = 600
CHART = (262, 210)


class MCMCLab(Lab):
    hint = (
        "press Play, and watch four chains settle on the same band. Then take the paper's "
        "sampler, and lower β_s from 1.9 to 1."
    )

    prior = choice("Source model", "wavelet", {label: name for name, label in PRIORS.items()})
    channels = choice("Mixture", 2, {"2 × 2": 2, "3 × 2": 3})
    sampler = choice("Sampler", "auto", {"Default (HMC)": "auto", "The paper's": "paper"})
    beta_s = slider("β_s", 1.9, 0.3, 2, 0.05)
    estimate = switch("Estimate β_s", True)
    snr = slider("SNR (dB)", 30, 10, 50, 1)
    size = choice("Pixels", 32, {"32 × 32 (quick)": 32, "64 × 64 (the paper's)": 64})
    seed = seed_box()

    def build(self) -> Sequence[widgets.Widget]:
        self._truth, self._mean, self._std = (
            Strip(caption, 122) for caption in ("True sources", "Posterior mean", "Posterior std")
        )
        self._entries = Chart("Entries of A", "iteration", "weight", CHART, "(dashed: true)")
        self._scales = Chart("Scales", "iteration", "log₁₀(α ÷ true α)", CHART, "(grey: noise)")
        self._acceptance = Chart(
            "Acceptance", "β_s", "share accepted", CHART, "(paper's; dot: this run)"
        )
        thin = {"stroke_width": 1}
        self._entry_lines = self._entries.add_lines(SOURCE_COLOURS[:2], **thin)
        self._true_entries = self._entries.add_lines(SOURCE_COLOURS[:2], line_style="dashed")
        self._noise_lines = self._scales.add_lines([NEUTRAL], **thin)
        self._scale_lines = self._scales.add_lines(SOURCE_COLOURS[:2], **thin)
        self._curve = self._acceptance.add_lines([NEUTRAL])
        self._dot = self._acceptance.add_lines([SIDES[0][0]], marker="circle", stroke_width=0)
        self._acceptance.limit((0.25, 2.05), (0, 1.05))
        return [
            row(self._truth.widget, self._mean.widget, self._std.widget),
            row(self._entries.widget, self._scales.widget, self._acceptance.widget),
        ]

    def unused(self) -> set[str]:
        settings = self._settings()
        free = self.prior in ("wavelet", "tree") and settings["sampler"] == "auto"
        flags = {"beta_s": "beta_s" in settings, "estimate": free, "sampler": self.prior != "tree"}
        return {name for name, used in flags.items() if not used}

    def frames(self) -> Iterator[Comparison]:
        mixture, settings = datasets.photo_pair(**self._mixture()), self._settings()
        set_lines(self._curve, SHAPES, acceptance_rates(mixture, SHAPES))
        every = SWEEPS_PER_FRAME if settings["sampler"] == "paper" else 1
        for frame in follow(mixture, **settings):
            if (
                frame.stage.progress.stop_reason
                or (frame.stage.progress.iteration - 1) % every == 0
            ):
                yield frame

    def draw(self, frame: Comparison) -> str:
        posterior, std, grey = frame.posterior, frame.source_std, [(0, 255)] * 2
        self._truth.show(frame.truth.sources, limits=grey)
        errors = " and ".join(f"{100 * error:.1f}%" for error in frame.errors)
        self._mean.show(frame.sources, f"Mean: errors {errors}", grey)
        caption = f"Posterior std: 0 to {std.max():.0f} levels"
        self._std.show(std, caption, [(0, std.max())] * 2)

        mixing, count = frame.mixing_trace, frame.stage.progress.iteration
        end, shown = round_up(max(count, 10)), np.arange(0, count, 1 + count // POINTS)
        of_sources, of_noise = np.log10(frame.alpha_traces[0]), np.log10(frame.alpha_traces[1])
        reach = round_up(max(0.1, np.abs(of_sources).max(), np.abs(of_noise).max()))
        self._entries.limit((0, end), (min(0, mixing.min()), 1.05))
        self._scales.limit((0, end), (-reach, reach))
        for lines, trace in (
            (self._entry_lines, mixing),
            (self._scale_lines, of_sources),
            (self._noise_lines, of_noise),
        ):
            set_lines(lines, shown + 1, np.moveaxis(trace[:, shown], 1, -1).reshape(-1, len(shown)))
        set_lines(self._true_entries, np.array([0, end]), np.outer(frame.truth.mixing, [1, 1]))
        set_lines(self._dot, posterior.beta_s, np.full(2, posterior.acceptance))

        state = "warming up" if count <= posterior.params["warmup"] else posterior.stop_reason
        checked = f"R-hat {posterior.rhat:.3f}, ESS {posterior.ess:.0f}, " * bool(posterior.ess)
        return f"Iteration {count}: {checked}{state}. {' '.join(posterior.warnings)}"

    def code(self) -> str:
        return (
            f"{IMPORTS}mixture = {call('datasets.photo_pair', **self._mixture())}\n"
            f"posterior = {call('bsslab.sample', 'mixture.X', '2', **self._settings())}\n"
            "print(*100 * bsslab.metrics.nmse(posterior.sources, mixture.sources) ** 0.5)"
        )

    def arrays(self) -> dict[str, Array]:
        frame = self.player.frame
        return {
            "X": frame.truth.X,
            "true_mixing": frame.truth.mixing,
            "true_sources": frame.truth.sources,
            "sources": frame.sources,
            "source_std": frame.source_std,
            "mixing_trace": frame.mixing_trace,
        }

    def figure(self) -> "Plot":
        from bsslab.bayes.figures import trace_figure

        return trace_figure(self.player.frame)

    def _mixture(self) -> dict[str, Any]:
        return {"channels": self.channels, "snr": self.snr, "size": self.size, "seed": self.seed}

    def _settings(self) -> dict[str, Any]:
        sampler = "auto" if self.prior == "tree" else self.sampler  # the paper has none for it
        settings = {"prior": self.prior, "sampler": sampler, "seed": self.seed}
        if self.prior in ("wavelet", "tree") and (sampler == "paper" or not self.estimate):
            settings["beta_s"] = self.beta_s
        return settings | ({"max_draws": MOST_DRAWS} if sampler == "auto" else {})
