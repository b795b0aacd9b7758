"""Arguments, timing and tables for the benchmarks."""

import argparse
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from time import process_time

import numpy as np


def arguments(description: str | None, seeds: int, data: bool = True) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("--data", type=Path, required=True, help="the folder of real data")
    parser.add_argument("--seeds", type=int, default=seeds, help="how many")
    parser.add_argument("--first-seed", type=int, default=7000)
    options = parser.parse_args()
    options.seeds = range(options.first_seed, options.first_seed + options.seeds)
    warnings.simplefilter("ignore")  # a contender that fails shows it in its score
    return options


def race(
    contenders: Mapping[str, Callable[[], object]],
    rounds: int = 3,
    clock: Callable[[], float] = process_time,
) -> dict[str, float]:
    """The best time of each, in CPU seconds. They take turns, so that drift hits all alike."""
    best = dict.fromkeys(contenders, np.inf)
    for _ in range(rounds):
        for name, run in contenders.items():
            began = clock()
            run()
            best[name] = min(best[name], clock() - began)
    return best


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    texts = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
