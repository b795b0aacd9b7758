"""Adam on the logarithm of the loss, with one rise and fall of the learning rate."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict
from numbers import Real
from pathlib import Path
from time import perf_counter, thread_time
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from tqdm.auto import tqdm

from bsslab.learned import files
from bsslab.learned.batch import Batch
from bsslab.learned.examples import Drawn, Examples, Given
from bsslab.learned.model import Model, find_device, find_model, set_weights, weights_of
from bsslab.learned.network import LEAST_ERROR, nmse, one_thread
from bsslab.learned.simulation import Simulation
from bsslab.options import check_count
from bsslab.storage import FilePath, check_destination

WARM_UP = 0.05  # of the run
LOG_BOOST = 5  # logarithms have further to go than the entries of a matrix
VALIDATE_EVERY = 50  # steps
EARLY_VALIDATIONS = (5, 10, 20, 30, 75)  # while the loss falls fast
SAVE_EVERY = 2.0  # seconds
DIVERGED = 10  # times the best validation loss
WORST_ERROR = 1e6  # what a NaN counts for in validation
COLUMNS = ("step", "seconds", "train", "validation", "nmse")


class Training:
    """A run of `train`, with the same arguments, that takes one step per turn of a loop.

    Leave the loop to pause, and enter it again to resume. The clock runs only during steps.
    """

    def __init__(
        self,
        mixings: ArrayLike | None = None,
        model: str = "lpalm",
        seconds: float | None = None,
        seed: int = 0,
        *,
        steps: int | None = None,
        examples: Examples | None = None,
        layers: int | None = None,
        batch_size: int = 24,
        learning_rate: float = 1e-2,
        device: str = "cpu",
        checkpoint: FilePath | None = None,
        **simulation: Any,
    ) -> None:
        self._kind, self._device = find_model(model), find_device(device)
        layers = self._kind.default_layers if layers is None else layers
        self._limit = _check_limit(seconds, steps)
        check_count("layers", layers)
        check_count("batch_size", batch_size)
        _check_positive("learning_rate", learning_rate)
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise ValueError(f"seed must be a whole number of at least 0, not {seed!r}.")
        self._checkpoint = check_destination(checkpoint, overwrite=True) if checkpoint else None
        self._supply, recipe = self._find_supply(mixings, examples, simulation)
        self._validation = self._supply.validation.to(self._device)
        self._settings: dict[str, Any] = {
            "model": model,
            "layers": int(layers),
            "seed": int(seed),
            "batch_size": int(batch_size),
            "learning_rate": float(learning_rate),
            "data": self._supply.fingerprint,
            **recipe,
        }
        self._network = self._kind(self._supply.family, layers).to(self._device)
        self._optimiser = self._fresh_optimiser()
        self.step, self.elapsed, self.cpu_seconds, self.recoveries = 0, 0.0, 0.0, 0
        self._rows: list[list[float]] = []
        self._losses: list[float] = []
        self._best, self._saved_at = weights_of(self._network), 0.0
        if self._checkpoint and self._checkpoint.exists():
            self._resume(self._checkpoint)
        else:
            with one_thread():
                self._validate()

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        seconds, steps = self._limit["seconds"], self._limit["steps"]
        return min(1.0, self.step / steps if steps else self.elapsed / seconds)

    @property
    def history(self) -> dict[str, Any]:
        return dict(zip(COLUMNS, np.array(self._rows).T, strict=True))

    @property
    def model(self) -> Model:
        """The weights that have validated best so far."""
        network = self._kind(self._supply.family, self._settings["layers"])
        set_weights(network, self._best)
        spent = ("step", "elapsed", "cpu_seconds", "recoveries")
        info = self._settings | self._limit | {name: getattr(self, name) for name in spent}
        name, family = self._settings["model"], self._supply.family
        return Model(name, network.to(self._device), family, info, self.history)

    def __iter__(self) -> Iterator[bool]:
        """Take steps to the end, and yield after each whether it was validated."""
        while self.progress < 1:
            began, cpu, before = perf_counter(), thread_time(), self.elapsed
            with one_thread(), torch.enable_grad():
                self._take_step()
                self.elapsed = before + perf_counter() - began
                due = self.step % VALIDATE_EVERY == 0 or self.step in EARLY_VALIDATIONS
                if validated := due or self.progress == 1:
                    self._validate()
                    self.elapsed = before + perf_counter() - began
            self.cpu_seconds += thread_time() - cpu
            if self.progress == 1 or self.elapsed - self._saved_at > SAVE_EVERY:
                self.save_checkpoint()
            yield validated

    def save_checkpoint(self) -> None:
        """Write all that the next step depends on, if there is a checkpoint file."""
        if not self._checkpoint:
            return
        groups, manifest = self.model.contents()
        groups |= {"latest": weights_of(self._network), "recent": {"loss": np.array(self._losses)}}
        for index, state in self._optimiser.state_dict()["state"].items():
            groups[f"adam {index}"] = {name: value.cpu().numpy() for name, value in state.items()}
        files.write(self._checkpoint, groups, manifest, overwrite=True)
        self._saved_at = self.elapsed

    def _find_supply(
        self, mixings: ArrayLike | None, examples: Examples | None, changes: dict[str, Any]
    ) -> tuple[Drawn | Given, dict[str, Any]]:
        recipe = asdict(self._kind.simulation)
        if unknown := changes.keys() - recipe.keys():
            raise TypeError(
                f"train has no argument {', '.join(sorted(unknown))}. Those that describe the "
                f"drawn mixtures are: {', '.join(recipe)}."
            )
        if mixings is not None and examples is None:
            simulation = Simulation(**recipe | changes)
            recipe = {name: np.array(value).tolist() for name, value in asdict(simulation).items()}
            return Drawn(mixings, simulation, self._kind.uses_prior), recipe
        if mixings is not None or examples is None:
            raise ValueError("Give either mixings, from which mixtures are drawn, or examples=.")
        if changes:
            raise ValueError(f"With examples=, nothing is drawn. Leave out {', '.join(changes)}.")
        return Given(examples, self._kind.uses_prior), {}

    def _fresh_optimiser(self) -> torch.optim.Adam:
        groups = [
            {"params": [weights], "boost": LOG_BOOST if name.startswith("log_") else 1}
            for name, weights in self._network.named_parameters()
        ]
        return torch.optim.Adam(groups, betas=(0.9, 0.99))

    def _take_step(self) -> None:
        # Seeding each step by its number lets a resumed run draw what an unbroken one would.
        rng = np.random.default_rng([self._settings["seed"], 1, self.step])
        batch = self._supply.batch(self._settings["batch_size"], rng).to(self._device)
        cycle = min(0.01 + self.progress / WARM_UP, (1 - self.progress) / (1 - WARM_UP))
        rate = self._settings["learning_rate"] * cycle / 3**self.recoveries
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group["boost"]
        self._optimiser.zero_grad()
        loss = (self._network.loss(batch, self._network(batch)) + LEAST_ERROR).log().mean()
        loss.backward()
        if torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1.0).isfinite():
            self._optimiser.step()
            self._losses.append(loss.item())
        self.step += 1

    def _validate(self) -> None:
        losses, errors = self._scores(self._validation)
        loss = (losses + LEAST_ERROR).log().mean().exp().item()
        best = min((row[COLUMNS.index("validation")] for row in self._rows), default=np.inf)
        trained = np.exp(np.mean(self._losses)) if self._losses else np.nan
        self._rows.append([self.step, self.elapsed, trained, loss, errors.median().item()])
        if loss < best:
            self._best = weights_of(self._network)
        elif loss > DIVERGED * best or not self._losses:  # go back, and on with smaller steps
            set_weights(self._network, self._best)
            self._optimiser, self.recoveries = self._fresh_optimiser(), self.recoveries + 1
        self._losses = []

    def _scores(self, batch: Batch) -> list[Tensor]:
        with torch.no_grad():
            estimate = self._network(batch)
            scores = self._network.loss(batch, estimate), nmse(estimate.sources, batch.sources)
        return [score.nan_to_num(WORST_ERROR).clamp(max=WORST_ERROR) for score in scores]

    def _resume(self, path: Path) -> None:
        groups, manifest = files.read(path)
        if "latest" not in groups:
            raise ValueError(f"{path} holds a model, not a checkpoint. Choose another name.")
        info = manifest["info"]
        if differing := [name for name, value in self._settings.items() if info.get(name) != value]:
            raise ValueError(
                f"{path} is the checkpoint of a run that differs in: {', '.join(differing)}. "
                "Repeat its arguments to resume it, or choose another name."
            )
        self.step, self.elapsed = info["step"], info["elapsed"]
        self.cpu_seconds, self.recoveries = info["cpu_seconds"], info["recoveries"]
        self._rows = np.array([groups["history"][name] for name in COLUMNS]).T.tolist()
        self._best, self._losses = groups["weights"], groups["recent"]["loss"].tolist()
        set_weights(self._network, groups["latest"])
        state = {
            int(group.split()[1]): {name: torch.tensor(value) for name, value in members.items()}
            for group, members in groups.items()
            if group.startswith("adam ")
        }
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})


def train(
    mixings: ArrayLike | None = None,
    model: str = "lpalm",
    seconds: float | None = None,
    seed: int = 0,
    *,
    progress: bool = True,
    **settings: Any,
) -> Model:
    """Train an unrolled network, and return the weights that validated best.

    Parameters
    ----------
    mixings : example mixing matrices, k × channels × sources. Sources and noise are drawn.
    model : "lista", "lista_cp", "lpalm", "dnmf" or "lgmca".
    seconds : how long to train; 60 unless `steps` is given.
    seed : of the batches. The global generators are never used.
    progress : whether to show a progress bar.
    steps : how many steps to take, for a repeatable run.
    examples : your own list of (X, A, S), or those three arrays stacked, in place of `mixings`.
    checkpoint : a file that is written every few seconds, and resumed from if it exists.
    layers, batch_size, learning_rate, device : see docs/learned.md.
    snr, beta, density, level, samples, correlated, shifted : see `Simulation`.

    An interrupt returns the best weights so far, with a warning.
    """
    training = Training(mixings, model, seconds, seed, **settings)
    layout = "{l_bar}{bar}| {elapsed}{postfix}"
    with tqdm(total=1.0, desc=model, bar_format=layout, disable=not progress) as bar:
        try:
            for validated in training:
                if validated:
                    error = training.history["nmse"][-1]
                    bar.set_postfix_str(f"step {training.step}, NMSE(S) {error:.1e}", refresh=False)
                bar.update(min(training.progress - bar.n, 1 - bar.n))
        except KeyboardInterrupt:  # the step may be half taken, so the checkpoint stays as it is
            warnings.warn(
                f"Training was interrupted at step {training.step}. These are the best weights so "
                "far. With checkpoint=, the same call resumes.",
                stacklevel=2,
            )
    return training.model


def _check_limit(seconds: float | None, steps: int | None) -> dict[str, Any]:
    if steps is None:
        seconds = 60 if seconds is None else seconds
        _check_positive("seconds", seconds)
        return {"seconds": float(seconds), "steps": None}
    if seconds is not None:
        raise ValueError("Give seconds or steps, not both: only steps makes a run repeatable.")
    check_count("steps", steps)
    return {"seconds": None, "steps": int(steps)}


def _check_positive(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number above 0, not {value!r}.")
