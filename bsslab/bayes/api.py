"""The entry points of Bayesian separation."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from bsslab.api import last_iterate
from bsslab.arrays import Array
from bsslab.bayes.chains import GOOD_ESS, Budget, Progress, Sampler, begin, run
from bsslab.bayes.default import DefaultSampler
from bsslab.bayes.model import build_model
from bsslab.bayes.paper import PaperSampler
from bsslab.bayes.posterior import Posterior
from bsslab.bayes.settings import Settings
from bsslab.bayes.summary import summarise
from bsslab.inputs import Channels, Input, Mask, unpack
from bsslab.observations import observe
from bsslab.options import check_count
from bsslab.result import Separation, SeparationWarning
from bsslab.solver import Iterate
from bsslab.storage import FilePath, check_destination
from bsslab.structure import WHITE_ENOUGH, neighbour_correlation
from bsslab.transforms import SHORTEST_AXIS

PAPER_BETA_S = 1.9
SECONDS = 600.0
CHECKPOINT_EVERY = 30  # seconds


@dataclass(frozen=True)
class Stage:
    """A run after some iterations. Its posterior is computed when it is asked for."""

    sampler: Sampler
    progress: Progress
    params: dict[str, Any]

    @cached_property
    def posterior(self) -> Posterior:
        return summarise(self.sampler, self.progress, self.params)


def sample(
    X: Input,
    n_sources: int,
    *,
    prior: str = "wavelet",
    sampler: str = "auto",
    beta_s: float | None = None,
    chains: int = 4,
    seed: int | None = 0,
    progress: bool = True,
    checkpoint: FilePath | None = None,
    **options: Any,
) -> Posterior:
    """Draw from the posterior of A, S, the noise and the sources' laws, given X = A·S + N.

    Parameters
    ----------
    X : channels × any sample shape.
    n_sources : at most the number of channels.
    prior : the source model: "wavelet" (independent GE coefficients), "tree" (those, with a Markov
        chain across scales), "markov" (Gauss-Markov samples) or "gaussian" (independent samples).
    sampler : "auto", or "paper" for that of Mohammad-Djafari and Ichir (2002).
    beta_s : the sources' shape, from 0.3 to 2. None estimates it for each source; with the paper's
        hyperpriors it means 1.9.
    chains, seed : the same seed gives the same draws.
    progress : show a progress bar.
    checkpoint : a new file, to which the run is saved as it goes and when it ends.
    **options : see `stages`.

    An interrupt returns the draws so far, and `Posterior.resume` goes on from them.

    Warns
    -----
    SeparationWarning : when the result is not `converged`.
    """
    if checkpoint is not None:
        check_destination(checkpoint)
    steps = stages(
        X, n_sources, prior=prior, sampler=sampler, beta_s=beta_s, chains=chains, seed=seed,
        **options,
    )  # fmt: skip
    return _finish(steps, progress, checkpoint)


def stages(
    X: Input,
    n_sources: int,
    *,
    prior: str = "wavelet",
    sampler: str = "auto",
    beta_s: float | None = None,
    chains: int = 4,
    seed: int | None = 0,
    hyperpriors: str = "auto",
    transform: str = "auto",
    beta_noise: float = 2,
    mixing_mean: ArrayLike = 0,
    mixing_variance: ArrayLike = 1,
    channel_axis: int = 0,
    mask: Mask = None,
    repair: bool = True,
    warmup: int | None = None,
    max_draws: int | None = None,
    seconds: float = SECONDS,
    ess: int = GOOD_ESS,
) -> Iterator[Stage]:
    """The run of `sample`, an iteration at a time.

    Parameters
    ----------
    hyperpriors : "paper" gives the default sampler the paper's own posterior.
    transform : "auto", "identity", "lapped", "wavelet" or the name of an orthonormal wavelet.
    beta_noise : the shape of the noise, for the paper's sampler.
    mixing_mean, mixing_variance : of the Gaussian prior on A, for every entry or for each.
    channel_axis, mask, repair : as for `separate`.
    warmup : iterations to discard. None takes the sampler's own number.
    max_draws, seconds : the budget, in draws per chain and in time.
    ess : the run ends when every parameter has this effective sample size, and R-hat ≤ 1.01.
    """
    hyperpriors = "paper" if sampler == "paper" else hyperpriors
    if beta_s is None and prior in ("gaussian", "markov"):
        beta_s = 2
    elif beta_s is None and hyperpriors == "paper":
        beta_s = PAPER_BETA_S
    seed = int(np.random.default_rng().integers(2**63)) if seed is None else seed
    settings = Settings(
        n_sources, prior, sampler, hyperpriors, transform, beta_s, beta_noise,
        np.asarray(mixing_mean), np.asarray(mixing_variance), chains, seed,
    )  # fmt: skip
    given = unpack(X, channel_axis, mask)
    settings.check_size(given.values.shape)
    if sampler == "paper":  # which has a start of its own
        observations, guess = observe(given), None
    else:
        last = _guess(given, n_sources, repair and hyperpriors != "paper")
        observations, guess = last.run.problem.observations, last.result
    domain, why = _domain(settings, observations.shape, guess)
    model = build_model(observations, settings, domain)
    kernel = PaperSampler(model) if guess is None else DefaultSampler(model, guess)
    if warmup is not None:
        check_count("warmup", warmup)
        kernel.warmup = warmup
    method = "the paper's sampler" if sampler == "paper" else "Hamiltonian Monte Carlo"
    params = {"method": method, "transform": domain, "seed": seed, "why": {"transform": why}}
    params["repaired"] = observations.unrepaired is not None
    if guess is not None:
        params["start"] = {"mixing": guess.mixing, "stop_reason": guess.stop_reason}
    budget = _budget(kernel, max_draws, seconds, ess)
    return (Stage(kernel, current, params) for current in run(kernel, begin(kernel), budget))


def resume(
    posterior: Posterior,
    max_draws: int | None = None,
    seconds: float = SECONDS,
    ess: int = GOOD_ESS,
    progress: bool = True,
    checkpoint: FilePath | None = None,
) -> Posterior:
    """`max_draws` counts the further draws. A `checkpoint` that exists must be of this run."""
    state, params, data = posterior.state, posterior.params, posterior.data
    rows = data.reshape(len(data), -1)[:, state["valid"]]
    dropped = ~np.isin(range(len(data)), state["channels"]) & ~(rows == rows[:, :1]).all(axis=1)
    hidden = (dropped[:, None] | ~state["valid"]).reshape(data.shape)
    settings = Settings(**params["settings"])
    given = Channels(data, hidden, posterior.channel_names)
    if params.get("repaired"):
        observations = _guess(given, settings.n_sources, repair=True).run.problem.observations
    else:
        observations = observe(given)
    model = build_model(observations, settings, params["transform"])
    kernel = PaperSampler(model) if settings.sampler == "paper" else DefaultSampler(model)
    kernel.warmup, count = params["warmup"], state["trace"]["mixing"].shape[1]
    trace = [{name: x[:, index] for name, x in state["trace"].items()} for index in range(count)]
    current = Progress(
        count, kernel.state_type(**state["sampler"]), state["reference"], trace, state["totals"]
    )
    if checkpoint is not None:
        _check_own_checkpoint(checkpoint, posterior)
    budget = _budget(kernel, max_draws, seconds, ess)
    budget = budget._replace(max_draws=budget.max_draws + max(0, count - kernel.warmup))
    steps = (Stage(kernel, later, params) for later in run(kernel, current, budget))
    return _finish(steps, progress, checkpoint)


def _guess(given: Channels, n_sources: int, repair: bool) -> Iterate:
    return last_iterate(given, n_sources, nonnegative=False, blockwise=False, repair=repair)


def _check_own_checkpoint(path: FilePath, posterior: Posterior) -> None:
    from bsslab.storage import load

    if check_destination(path, overwrite=True).exists():
        saved = getattr(load(path), "state", {}).get("trace", {}).get("mixing", np.empty((0, 1)))
        if not np.array_equal(saved, posterior.state["trace"]["mixing"][:, : saved.shape[1]]):
            raise FileExistsError(
                f"{path} holds another run, or a longer one. Choose another name."
            )


def _domain(
    settings: Settings, shape: tuple[int, ...], guess: Separation | None
) -> tuple[str, str]:
    if settings.prior in ("gaussian", "markov"):
        return "identity" if settings.prior == "gaussian" else "cosine", "that of the prior"
    name, why = settings.transform, "as asked"
    if name == "auto" and (settings.prior == "tree" or settings.hyperpriors == "paper"):
        name, why = "wavelet", "that of the prior"
        if max(shape) < SHORTEST_AXIS:
            raise ValueError(
                f"Samples of shape {shape} are too few for wavelets. Use prior='wavelet' with "
                "transform='identity'."
            )
    elif name == "auto" and guess is not None:
        name, why = guess.params["transform"], guess.params["why"]["transform"]
        if name == "identity" and max(shape) >= SHORTEST_AXIS and _has_memory(guess.sources):
            name, why = "wavelet", "the model needs independent values, and the samples are not"
    return "sym4" if name == "wavelet" else name, why


def _has_memory(sources: Array) -> bool:
    rows = sources.reshape(len(sources), -1)
    rows = rows[:, np.isfinite(rows[0])]
    return max(abs(neighbour_correlation(row - row.mean())) for row in rows) > WHITE_ENOUGH


def _budget(kernel: Sampler, max_draws: int | None, seconds: float, ess: int) -> Budget:
    check_count("ess", ess)
    if max_draws is not None:
        check_count("max_draws", max_draws)
    if not (isinstance(seconds, Real) and seconds > 0):
        raise ValueError(f"seconds must be a positive number, not {seconds!r}.")
    return Budget(max_draws or kernel.max_draws, seconds, ess)


def _finish(steps: Iterator[Stage], progress: bool, checkpoint: FilePath | None) -> Posterior:
    stage, saved = None, perf_counter()
    with tqdm(unit=" iterations", delay=1, leave=False, disable=None if progress else True) as bar:
        try:
            for stage in steps:
                warming = stage.progress.iteration <= stage.sampler.warmup
                bar.set_description("Warming up" if warming else "Sampling", refresh=False)
                rhat, ess = stage.progress.diagnostics
                bar.set_postfix_str(f"R-hat {rhat:.3f}, ESS {ess:.0f}" * bool(ess), refresh=False)
                bar.update()
                if checkpoint is not None and perf_counter() > saved + CHECKPOINT_EVERY:
                    _interrupted(stage).posterior.save(checkpoint, overwrite=True)
                    saved = perf_counter()
        except KeyboardInterrupt:
            if stage is None:
                raise
            stage = _interrupted(stage)
    assert stage is not None
    posterior = stage.posterior
    if checkpoint is not None:
        posterior.save(checkpoint, overwrite=True)
    if not posterior.converged:
        warnings.warn(" ".join(posterior.warnings), SeparationWarning, stacklevel=3)
    return posterior


def _interrupted(stage: Stage) -> Stage:
    return Stage(stage.sampler, stage.progress._replace(stop_reason="interrupted"), stage.params)
