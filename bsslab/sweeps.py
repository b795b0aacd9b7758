"""Score methods over grids of data parameters, method settings and seeds."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bsslab.api import last_iterate
from bsslab.datasets import Mixture
from bsslab.metrics import mixing_criterion, nmse, spectral_angles

if TYPE_CHECKING:
    from pandas import DataFrame

Simulator = Callable[..., Mixture]
Methods = Sequence[str] | Mapping[str, Mapping[str, Any]]
HEADER = {"format": "bsslab-sweep", "version": 1}


class Case(NamedTuple):
    label: str
    settings: dict[str, Any]  # for `separate`
    data: dict[str, Any]  # for the simulator
    seed: int

    def key(self) -> str:
        return json.dumps(self, sort_keys=True, default=_plain)


def sweep(
    simulate: Simulator,
    methods: Methods,
    data: Mapping[str, Any] | None = None,
    seeds: Iterable[int] = range(5),
    *,
    path: str | Path | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> "DataFrame":
    """Separate `simulate(**data, seed=seed)` with each method, and return a row per run.

    Parameters
    ----------
    simulate : returns a `datasets.Mixture`.
    methods : names, or a mapping from a label to arguments of `separate`. The label is the method,
        unless the arguments name one.
    data : arguments of `simulate`. Here and in `methods`, a list, range or 1-D array is swept;
        any other value, a tuple included, is passed as it is.
    path : each finished run is added to this file, and runs already in it are not repeated.
        Without it, an interrupt returns the runs so far, with a warning.
    n_jobs : as in joblib, whose `parallel_config` can send the runs to a Dask cluster.
    """
    from joblib import Parallel, delayed
    from pandas import DataFrame
    from tqdm.auto import tqdm

    cases = {case.key(): case for case in plan_cases(methods, data or {}, seeds)}
    if not cases:
        raise ValueError(
            "The sweep has no runs. Give at least one method, seed and value per list."
        )
    path = None if path is None else Path(path).expanduser()
    scores = {} if path is None else _resume(path, simulate, cases)
    pending = [delayed(_keyed)(simulate, case) for key, case in cases.items() if key not in scores]
    try:
        results = Parallel(n_jobs, return_as="generator_unordered")(pending)
        for key, score in tqdm(
            results, total=len(cases), initial=len(scores), disable=not progress
        ):
            scores[key] = score
            if path is not None:
                _append(path, {"case": key, "score": score})
    except KeyboardInterrupt:
        if path is not None or not scores:
            raise
        warnings.warn(
            f"The sweep was interrupted, so the table has {len(scores)} of its {len(cases)} runs. "
            "With path=, the same call resumes.",
            stacklevel=2,
        )
    rows = [
        {**case.settings, **case.data, "method": case.label, "seed": case.seed, **scores[key]}
        for key, case in cases.items()
        if key in scores
    ]
    table = DataFrame(rows).drop(columns="checksum", errors="ignore")
    outcomes = [name for name in table if name in next(iter(scores.values()))]
    inputs = [name for name in table if name not in ("method", "seed", *outcomes)]
    return table.reindex(columns=["method", *inputs, "seed", *outcomes])


def plan_cases(methods: Methods, data: Mapping[str, Any], seeds: Iterable[int]) -> Iterator[Case]:
    if not isinstance(methods, Mapping):
        methods = {name: {} for name in ([methods] if isinstance(methods, str) else methods)}
    for seed, values, (label, grid) in product(seeds, _grid(data), methods.items()):
        for settings in _grid({"method": label, **grid}):
            yield Case(label, settings, values, int(seed))


def score_case(simulate: Simulator, case: Case) -> dict[str, Any]:
    truth = simulate(**case.data, seed=case.seed)
    began = perf_counter()
    last = last_iterate(truth.X, len(truth.sources), **{"seed": case.seed, **case.settings})
    result, seconds = last.result, perf_counter() - began
    return {
        "C_A": mixing_criterion(result.mixing, truth.mixing),
        "spectral_angle": float(spectral_angles(result.mixing, truth.mixing).mean()),
        "nmse": float(nmse(result.sources, truth.sources).mean()),
        "iterations": last.iteration,
        "stop_reason": result.stop_reason,
        "seconds": seconds,
        "checksum": _checksum(truth),
    }


def _keyed(simulate: Simulator, case: Case) -> tuple[str, dict[str, Any]]:
    return case.key(), score_case(simulate, case)


def _grid(axes: Mapping[str, Any]) -> list[dict[str, Any]]:
    def choices(value: Any) -> Sequence[Any]:
        if isinstance(value, np.ndarray) and value.ndim == 1:
            return value.tolist()
        return value if isinstance(value, list | range) else [value]

    return [dict(zip(axes, point, strict=True)) for point in product(*map(choices, axes.values()))]


def _resume(
    path: Path, simulate: Simulator, cases: Mapping[str, Case]
) -> dict[str, dict[str, Any]]:
    """The scores in the file, once it is known to be a sweep of the same data."""
    if not path.exists() or not path.stat().st_size:
        _append(path, HEADER)
        return {}
    header, *lines = path.read_bytes().strip().splitlines() or [b""]
    if header != json.dumps(HEADER).encode():
        raise ValueError(f"{path} is not a sweep that this bsslab can read. Choose another path.")
    scores = {}
    for line in lines:
        try:
            entry = json.loads(line)
        except ValueError:  # cut short by an interruption; that run is repeated
            continue
        if entry["case"] in cases:
            scores[entry["case"]] = entry["score"]
    if scores:
        key = next(iter(scores))
        now = _checksum(simulate(**cases[key].data, seed=cases[key].seed))
        if not np.isclose(now, scores[key]["checksum"], rtol=1e-9, atol=0):
            raise ValueError(f"{path} holds a sweep of different data. Choose another path.")
    return scores


def _append(path: Path, entry: Mapping[str, Any]) -> None:
    # The newline comes first, so that an entry never joins one that was cut short.
    with path.open("a", encoding="utf-8") as file:
        file.write("\n" * bool(file.tell()) + json.dumps(entry))


def _checksum(truth: Mixture) -> float:
    return float(np.abs(truth.X).sum())


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        from joblib import hash as digest

        return digest(value) if value.size > 64 else value.tolist()
    raise ValueError(f"A sweep's parameters must be numbers, text or arrays, not {value!r}.")
