"""FastICA and Picard, called directly, as their users would call them."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from picard import picard as run_picard
from sklearn.decomposition import FastICA

from bsslab.arrays import Array
from bsslab.transforms import Starlet

Peer = Callable[[Array, int], Array]


def features(X: Array, scales: int) -> Array:
    """The samples, or noise-equalised starlet scales."""
    rows = X.reshape(len(X), -1)
    return Starlet(X.shape[1:], scales).forward(rows)[0] if scales else rows


def fastica(X: Array, n_sources: int, scales: int = 0, **settings: object) -> Array:
    # On long data, "eigh" whitens in a fraction of the default's time.
    ica = FastICA(
        n_sources, tol=1e-8, max_iter=500, whiten_solver="eigh", random_state=0, **settings
    )
    return ica.fit(features(X, scales).T).mixing_


def picard(X: Array, n_sources: int, scales: int = 0, ortho: bool = False) -> Array:
    whitening, rotation, _ = run_picard(
        features(X, scales), n_components=n_sources, ortho=ortho, random_state=0
    )
    return np.linalg.pinv(rotation @ whitening)


def ica_variants(scales: tuple[int, ...]) -> Iterator[tuple[str, Peer]]:
    for count in scales:
        domain = f"{count} starlet" if count else "samples"
        yield f"FastICA logcosh, {domain}", partial(fastica, scales=count)
        yield f"FastICA exp, {domain}", partial(fastica, scales=count, fun="exp")
        yield f"Picard, {domain}", partial(picard, scales=count)
