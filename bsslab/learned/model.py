"""A trained network, as something that separates, saves and loads."""

import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from bsslab.arrays import Array, unit_columns
from bsslab.assemble import assemble
from bsslab.inputs import Input, Mask, unpack
from bsslab.learned import audit, files
from bsslab.learned.batch import Batch, make_batch, root_power, sparse_problem, tensor
from bsslab.learned.dnmf import DNMF
from bsslab.learned.lgmca import LGMCA
from bsslab.learned.lista import LISTA
from bsslab.learned.lista_cp import LISTACP
from bsslab.learned.lpalm import LPALM
from bsslab.learned.network import Estimate, Network, one_thread
from bsslab.observations import observe
from bsslab.options import start_matrix
from bsslab.problem import Problem
from bsslab.result import Separation, SeparationWarning
from bsslab.sparse import semi_blind, shared
from bsslab.spectra import Family, family_prior, named
from bsslab.storage import FilePath
from bsslab.transforms import Transform

MODELS: dict[str, type[Network]] = {
    "lista": LISTA,
    "lista_cp": LISTACP,
    "lpalm": LPALM,
    "dnmf": DNMF,
    "lgmca": LGMCA,
}
WEIGHTS = Path(__file__).parent / "weights"
UNLIKE = "unlike training"
REMEDY = "Train for longer or on examples like this data, or use model='lgmca' or bsslab.separate."


class _Factors(NamedTuple):
    mixing: Array
    sources: Array


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """What `train`, `load` and `pretrained` return.

    Attributes
    ----------
    name : a key of `MODELS`.
    network : the torch module.
    family : a summary of the training spectra.
    info : the settings of the training, and its `step`, `elapsed` and `cpu_seconds`.
    history : at each validation, the `step`, `seconds`, `train` and `validation` losses
        (geometric means), and the median `nmse` of the validation sources.
    """

    name: str
    network: Network
    family: Family
    info: dict[str, Any]
    history: dict[str, Array]

    @property
    def thresholds(self) -> Array:
        """Layers × sources, for data of unit power; for lgmca, in MADs."""
        return _numpy(self.network.log_threshold.exp()[..., 0])

    @property
    def steps(self) -> Array:
        """Layers × sources: the step on A, or for a network with none, the norm of W's columns."""
        return _numpy(self.network.steps())

    def separate(
        self,
        X: Input,
        *,
        transform: str | Transform = "auto",
        channel_axis: int = 0,
        mask: Mask = None,
        mixing: ArrayLike | None = None,
    ) -> Separation:
        """Estimate A and S, in the order of the training spectra. See `bsslab.separate`.

        `mixing` is the A that lista_cp needs. Without it, that model takes the training mean.

        Warns
        -----
        SeparationWarning : when the result is not `converged`, as on data unlike the training set.
        """
        result = next(self._results(X, transform, channel_axis, mask, mixing, every_layer=False))
        if not result.converged:
            warnings.warn(" ".join(result.warnings), SeparationWarning, stacklevel=2)
        return result

    def iterate(
        self,
        X: Input,
        *,
        transform: str | Transform = "auto",
        channel_axis: int = 0,
        mask: Mask = None,
        mixing: ArrayLike | None = None,
    ) -> Iterator[Separation]:
        """The separation after each layer. The last is that of `separate`, without a warning."""
        return self._results(X, transform, channel_axis, mask, mixing, every_layer=True)

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        files.write(path, *self.contents(), overwrite)

    def contents(self) -> tuple[files.Groups, dict[str, Any]]:
        """The arrays and the manifest that a file holds."""
        family = {name: np.asarray(value) for name, value in self.family._asdict().items()}
        groups = {"weights": weights_of(self.network), "family": family, "history": self.history}
        return groups, {"model": self.name, "info": self.info}

    def __repr__(self) -> str:
        channels, n_sources = self.family.mean.shape
        count = sum(weights.numel() for weights in self.network.parameters())
        return (
            f"{self.network.label} for {channels} channels and {n_sources} sources: "
            f"{len(self.thresholds)} layers, {count} weights, trained for {self.info['step']} steps"
        )

    def _results(
        self,
        X: Input,
        transform: str | Transform,
        channel_axis: int,
        mask: Mask,
        mixing: ArrayLike | None,
        every_layer: bool,
    ) -> Iterator[Separation]:
        if mixing is not None and self.name != "lista_cp":
            raise ValueError(f"Only lista_cp takes mixing=. Leave it out for {self.name}.")
        problem = self._problem(X, transform, channel_axis, mask)
        observations, subspace = problem.observations, problem.subspace
        known = self.family.mean[observations.channels]
        if mixing is not None:
            known = start_matrix(mixing, observations, problem.n_sources)
        # A left-out coefficient is no sample of the sources, and would dilute their power.
        data = problem.coefficients if problem.used.all() else problem.coefficients[:, problem.used]
        batch = make_batch(
            data[None],
            observations.all_channels(subspace.basis)[None],
            unit_columns(subspace.projector @ known)[None],
            prior=problem.prior,
        ).to(self.network.log_threshold.device)

        unit, moves, previous = root_power(data).item(), [], batch.mixing
        estimates: deque[Estimate] = deque(maxlen=None if every_layer else 1)
        with torch.no_grad(), one_thread():
            for estimate in self.network.unroll(batch):
                estimates.append(estimate)
                moves.append((estimate.mixing - previous).norm(dim=1).max())
                previous = estimate.mixing
            if self.network.uses_prior:
                estimates = deque(self._in_order(batch, estimates))
            verdict = self._judge(problem, batch, estimates[-1], unit)
        changes = _numpy(torch.stack(moves))
        return (
            self._assemble(problem, batch, estimate, unit, verdict, changes[:layer])
            for layer, estimate in enumerate(estimates, len(moves) - len(estimates) + 1)
        )

    def _problem(
        self, X: Input, transform: str | Transform, channel_axis: int, mask: Mask
    ) -> Problem:
        channels, n_sources = self.family.mean.shape
        data = unpack(X, channel_axis, mask, guard=False)  # the count below is a surer guard
        if len(data.values) != channels:
            shape, remedy = getattr(X, "shape", ()), "Train one on spectra with these channels."
            if channels in data.values.shape and channels in shape:
                remedy = f"Pass channel_axis={shape.index(channels)}."
            raise ValueError(
                f"X has {len(data.values)} channels, but this model was trained on {channels}. "
                + remedy
            )
        problem = sparse_problem(observe(data), n_sources, transform)
        family = self.family.on(problem.observations.channels)
        return replace(problem, prior=family_prior(family, problem.subspace.basis))

    def _in_order(self, batch: Batch, estimates: Sequence[Estimate]) -> list[Estimate]:
        """Layers that had no good prior may have ended in any order."""
        found = _numpy(batch.basis[0] @ estimates[-1].mixing[0].nan_to_num())
        order = named(found, self.family).columns(np.eye(found.shape[1]))
        turn = tensor(order).to(batch.data.device)
        return [Estimate(mixing @ turn, turn.T @ sources) for mixing, sources in estimates]

    def _judge(
        self, problem: Problem, batch: Batch, estimate: Estimate, unit: float
    ) -> tuple[str, list[str]]:
        if audit.blew_up(batch, estimate):
            return UNLIKE, [
                "The network diverged, because this data is unlike its training set. These are "
                f"only the least-squares sources for the training spectra. {REMEDY}"
            ]
        if audit.unanchored(batch, estimate):
            return UNLIKE, [
                "The spectra of this data are unlike those of training, and its sources light up "
                "together, so neither can tell the sources apart. Train on spectra from this "
                "instrument, and check its calibration."
            ]
        noise = problem.subspace.noise
        variance = 0 if noise is None else np.diag(problem.noise_covariance(noise)).mean()
        gap = audit.disagreement(batch, estimate, self.family, variance / unit**2)
        if gap > audit.DOUBTFUL:
            return UNLIKE, [
                f"The network's sources fail a check of their sparsity and spectra (by an NMSE of "
                f"{gap:.2g}): this data is unlike what it learned in training. {REMEDY}"
            ]
        return "converged", []

    def _assemble(
        self,
        problem: Problem,
        batch: Batch,
        estimate: Estimate,
        unit: float,
        verdict: tuple[str, list[str]],
        changes: Array,
    ) -> Separation:
        assert problem.prior is not None
        layers = len(self.thresholds)
        stop_reason, advice = verdict if len(changes) == layers else ("running", [])
        usable = not audit.blew_up(batch, estimate)
        mixing = _numpy(estimate.mixing[0]) if usable else problem.prior.mixing
        sources = shared.least_squares_sources(problem, unit_columns(mixing))
        if usable:
            scales = unit * np.linalg.norm(mixing, axis=0)[:, None]
            sources[:, problem.used] = scales * _numpy(estimate.sources[0])
        why = {"n_sources": "as in training", "transform": problem.transform_reason}
        why["spectra"] = f"the training spectra {'fit' if problem.prior.trusted else 'do not fit'}"
        params = {"method": self.name, "n_sources": problem.n_sources, "max_iter": layers}
        params |= {"transform": problem.transform.name, "training": dict(self.info), "why": why}
        removed: Any = shared.removed if self.network.denoises else semi_blind.removed
        result = assemble(
            problem,
            _Factors(unit_columns(mixing), sources),
            stop_reason,
            params,
            {"change": changes},
            removed,
        )
        if advice:  # the root cause, of which any other verdict is a symptom
            notes = [*problem.observations.notes, *advice]
            return replace(result, stop_reason=stop_reason, warnings=notes)
        return result


def load(path: FilePath, device: str = "cpu") -> Model:
    """The model that `Model.save` wrote, or the best one in a checkpoint."""
    groups, manifest = files.read(path)
    try:
        summary = groups["family"]
        family = Family(
            summary["shapes"], summary["power"], summary["mean"], summary["size"].item()
        )
        network = find_model(manifest["model"])(family, len(groups["weights"]["log_threshold"]))
        set_weights(network, groups["weights"])
        model = Model(manifest["model"], network, family, manifest["info"], groups["history"])
    except (KeyError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged ({error}). Copy it or train it again.") from None
    network.to(find_device(device))
    return model


def pretrained(model: str = "lpalm", device: str = "cpu") -> Model:
    """Weights trained on `datasets.remnant_spectra`: 65 channels, 4 sources."""
    find_model(model)
    return load(WEIGHTS / f"{model}.safetensors", device)


def find_model(name: str) -> type[Network]:
    if name not in MODELS:
        raise ValueError(f"Unknown model {name!r}. Use one of: {', '.join(MODELS)}.")
    return MODELS[name]


def find_device(name: str) -> torch.device:
    try:
        torch.ones(1, device=name).add(1).item()
    except (AssertionError, ImportError, RuntimeError) as error:  # it depends on torch's build
        cause = str(error).splitlines()[0][:200]
        raise ValueError(f"torch cannot use device={name!r} ({cause}). Use 'cpu'.") from None
    return torch.device(name)


def weights_of(network: Network) -> dict[str, Array]:
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def set_weights(network: Network, weights: dict[str, Array]) -> None:
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def _numpy(values: Tensor) -> Array:
    return values.detach().cpu().numpy().astype(float)
