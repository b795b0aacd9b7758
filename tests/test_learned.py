"""The unrolled networks: their layers, their answers, and what they say of data unlike theirs."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import torch

import bsslab
from benchmarks.learned_literal import literal_loss, run_literal
from bsslab import SeparationWarning, datasets, learned
from bsslab.arrays import unit_columns
from bsslab.learned import study
from bsslab.learned.batch import Batch
from bsslab.spectra import family_prior, spectral_family, spectral_prior

SHIPPED = {name: learned.pretrained(name) for name in learned.MODELS}
BLIND = ["lpalm", "lgmca"]
TRUTH = study.trial(1)


def quietly(model, X, **settings):
    with warnings.catch_warnings(action="ignore", category=SeparationWarning):
        return SHIPPED[model].separate(X, **settings)


def median_error(model, told=False, count=7, **scene):
    trials = [study.trial(seed, **scene) for seed in range(count)]
    results = [quietly(model, t.X, mixing=t.mixing if told else None) for t in trials]
    return np.median(list(map(study.error, results, trials)))


def in_float64(name):
    """A network, a batch, and the batch's full X."""
    batch = learned.Simulation(samples=80).draw(
        datasets.remnant_spectra(5), 3, np.random.default_rng(0)
    )
    batch = Batch(*(field.double() for field in batch))
    batch = batch._replace(basis=torch.linalg.qr(batch.basis)[0])
    return learned.pretrained(name).network.double(), batch, batch.basis @ batch.data


def test_lpalm_and_its_gradient_are_those_of_the_literal_version():
    network, batch, full = in_float64("lpalm")
    estimate = network(batch)
    fast = torch.autograd.grad(network.loss(batch, estimate).sum(), list(network.parameters()))
    loss = 0
    for k, (X, U) in enumerate(zip(full, batch.basis, strict=True)):
        A, S = run_literal(network, X, U @ U.T @ network.start)
        torch.testing.assert_close(U @ estimate.mixing[k], A)
        torch.testing.assert_close(estimate.sources[k], S)
        loss = loss + literal_loss((A, S), (U @ batch.mixing[k], batch.sources[k]))
    literal = torch.autograd.grad(loss, list(network.parameters()))
    assert all(gradient.abs().max() > 1e-5 for gradient in literal)
    torch.testing.assert_close(fast, literal)


@pytest.mark.parametrize("name", ["lista", "lista_cp"])
def test_lista_layers_follow_their_equations(name):
    network, batch, full = in_float64(name)
    A, S = batch.basis @ batch.mixing, torch.zeros_like(batch.sources)
    for layer, estimate in enumerate(network.unroll(batch)):
        W = network.filters[layer]
        moved = network.feedback[layer] @ S + W.T @ full if name == "lista" else None
        moved = S - W.T @ (A @ S - full) if moved is None else moved
        S = moved.sign() * (moved.abs() - network.log_threshold[layer].exp()).relu()
        torch.testing.assert_close(estimate.sources, S)


def test_a_batch_of_priors_equals_those_of_spectra():
    examples = datasets.remnant_spectra(50)
    bases = np.linalg.qr([examples[0] + 1e-3, np.roll(examples[1], 9, axis=0)])[0]
    together = family_prior(spectral_family(examples), bases)
    alone = [spectral_prior(examples, basis) for basis in bases]
    assert [prior.trusted for prior in alone] == [True, False]
    for index, prior in enumerate(alone):
        for field, expected in zip(together, prior, strict=True):
            np.testing.assert_allclose(field[index], expected, rtol=1e-6, atol=1e-9)


def test_the_shipped_models_rank_as_the_lesson_says():
    oracle = np.median([study.oracle_error(study.trial(seed)) for seed in range(7)])
    assert median_error("lgmca") < 1.3 * oracle
    assert median_error("lista_cp", told=True) < 1.5 * oracle
    assert median_error("lpalm") < 4e-4
    assert 1e-3 < median_error("lista") < median_error("dnmf")


def test_lgmca_copes_with_correlated_maps_and_with_shifted_spectra():
    assert median_error("lgmca", count=3, correlation=0.5) < 4e-4
    assert median_error("lgmca", shift=3) < 1e-3


@pytest.mark.parametrize("name", BLIND)
@pytest.mark.parametrize("shift", [0, 3])
def test_sources_come_in_the_order_and_sign_of_the_spectra(name, shift):
    for seed in range(4):
        truth = study.trial(seed, shift=shift * (name == "lgmca"))
        result = SHIPPED[name].separate(truth.X)
        assert np.vecdot(result.mixing, truth.mixing, axis=0).min() > 0.99


@pytest.mark.parametrize("name", learned.MODELS)
def test_the_result_is_a_whole_separation(name, tmp_path):
    result = quietly(name, TRUTH.X)
    np.testing.assert_allclose(np.linalg.norm(result.mixing, axis=0), 1)
    assert result.sources.shape == TRUTH.sources.shape
    np.testing.assert_allclose(result.noise_std, TRUTH.noise_std, rtol=0.05)
    layers = list(SHIPPED[name].iterate(TRUTH.X))
    assert len(layers) == len(result.history["change"]) == len(SHIPPED[name].steps)
    np.testing.assert_array_equal(layers[-1].sources, result.sources)
    result.save(tmp_path / "result.npz")
    assert bsslab.load(tmp_path / "result.npz").params == result.params


@pytest.mark.parametrize("name", BLIND)
def test_scale_offset_and_layout_do_not_matter(name):
    model = SHIPPED[name]
    plain, table = model.separate(TRUTH.X), pd.DataFrame(TRUTH.X.T)
    for X in (1e-12 * TRUTH.X, 1e20 * TRUTH.X, TRUTH.X + np.arange(65)[:, None], table):
        np.testing.assert_allclose(model.separate(X).mixing, plain.mixing, atol=1e-4)
    np.testing.assert_allclose(
        model.separate(1e9 * TRUTH.X).sources / 1e9, plain.sources, atol=1e-3
    )
    image = model.separate(TRUTH.X.T.reshape(20, 25, 65), channel_axis=-1)
    np.testing.assert_allclose(image.sources, plain.sources.reshape(4, 20, 25), atol=1e-3)


@pytest.mark.parametrize("name", BLIND)
@pytest.mark.parametrize(("length", "limit"), [(60, 1e-2), (30_000, 5e-4)])
def test_any_length(name, length, limit):
    truth = datasets.mix(datasets.ge_sources((4, length), 0.3), TRUTH.mixing, 30)
    assert study.error(quietly(name, truth.X), truth) < limit


@pytest.mark.parametrize("name", BLIND)
def test_masks_padding_and_a_dead_channel(name):
    X = np.pad(TRUTH.X, ((0, 0), (0, 2000)))
    X[:, 7], X[20] = np.nan, 0
    result = SHIPPED[name].separate(X, mask=np.isnan(X))
    assert "Channel 20 is constant" in result.warnings[0]
    assert np.isnan(result.sources[:, 7]).all()
    assert bsslab.metrics.nmse(result.sources[:, :500], TRUTH.sources).max() < 2e-3


@pytest.mark.parametrize("name", learned.MODELS)
def test_unlike_data_is_separated_or_flagged_and_never_blows_up(name):
    rng = np.random.default_rng(0)
    mixings = [np.roll(TRUTH.mixing, bins, axis=0) for bins in (8, -12, 30)]
    mixings += [unit_columns(rng.standard_normal((65, 4))) for _ in range(2)]
    trials = [datasets.mix(TRUTH.sources, mixing, 30) for mixing in mixings]
    for truth in [*trials, study.trial(2, correlation=1)]:
        result = quietly(name, truth.X)
        assert np.sum(result.residual**2) < 4 * np.sum(truth.X**2)
        assert study.error(result, truth) < 0.05 or (result.warnings and not result.converged)
    assert not quietly(name, rng.standard_normal((65, 500))).converged


def test_a_flagged_result_warns_and_names_a_remedy():
    with pytest.warns(SeparationWarning, match="unlike.*lgmca"):
        result = SHIPPED["lpalm"].separate(study.trial(shift=12).X)
    assert result.stop_reason == "unlike training"


@pytest.mark.parametrize(
    ("X", "settings", "message"),
    [
        (TRUTH.X[:12], {}, "12 channels.*trained on 65"),
        (TRUTH.X.T, {}, "channel_axis=1"),
        (TRUTH.X[0], {}, "channels × samples"),
        (TRUTH.X * 0, {}, "no signal"),
        (TRUTH.X * 1j, {}, "bsslab.sar"),
        (np.where(TRUTH.X > 1, np.nan, TRUTH.X), {}, "mask="),
        (TRUTH.mixing[:, :3] @ TRUTH.sources[:3], {}, "rank 3"),
        (TRUTH.X, {"mixing": TRUTH.mixing}, "Only lista_cp"),
    ],
)
def test_bad_input(X, settings, message):
    with pytest.raises(ValueError, match=message):
        SHIPPED["lpalm"].separate(X, **settings)


def test_without_torch_the_rest_works_and_the_extra_is_named():
    script = """
import sys
class Absent:
    def find_spec(self, name, path=None, target=None):
        if name == "torch":
            raise ModuleNotFoundError("No module named 'torch'", name=name)
sys.meta_path.insert(0, Absent())
import bsslab
from bsslab.widgets.lpalm_lab import LPALMLab
assert bsslab.separate(bsslab.datasets.remnant(size=32).X, 3).sources.shape == (3, 32, 32)
for attempt in (lambda: bsslab.learned, LPALMLab):
    try:
        attempt()
    except ImportError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.count("pip install 'bsslab[learn]'") == 2, done.stderr


@pytest.mark.parametrize("seed", range(4))
def test_correlated_maps_with_wrong_spectra_are_right_or_flagged(seed):
    truth = study.trial(seed, shift=(5, -5, 8, -8)[seed], correlation=0.8)
    result = quietly("lgmca", truth.X)
    assert study.error(result, truth) < 0.01 or result.stop_reason == "unlike training"
    assert SHIPPED["lgmca"].separate(study.trial(seed, correlation=0.8).X).converged
