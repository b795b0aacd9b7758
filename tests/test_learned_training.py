"""Training, its checkpoints, the files of weights, and the lab's controls over them."""

import json
import pickle
import sys
from itertools import islice

import numpy as np
import pytest
import safetensors.numpy
import torch

from bsslab import datasets, learned
from bsslab.learned import __main__ as remake
from bsslab.learned import files, study
from bsslab.learned.batch import Batch
from bsslab.learned.model import weights_of
from bsslab.metrics import nmse
from bsslab.widgets import lpalm_lab

SPECTRA = datasets.remnant_spectra(40, channels=20)
SMALL = {"layers": 5, "batch_size": 6, "samples": 100}


def train(model="lpalm", mixings=SPECTRA, **settings):
    return learned.train(mixings, model, progress=False, **SMALL | settings)


def same_weights(first, second):
    first, second = weights_of(first.network), weights_of(second.network)
    return all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("name", learned.MODELS)
def test_training_lowers_the_validation_loss(name):
    # With all its layers, lgmca starts with little to learn.
    losses = train(name, steps=30, layers=2 if name == "lgmca" else 5).history["validation"]
    assert losses[-1] < (0.95 if name in ("lgmca", "dnmf") else 0.7) * losses[0]


def test_a_step_count_repeats_and_leaves_global_state_alone():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first = train(steps=6)
    assert same_weights(first, train(steps=6))
    assert not same_weights(first, train(steps=6, seed=1))
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads


def test_seconds_end_the_run_and_progress_is_shown(capsys):
    model = learned.train(SPECTRA, seconds=0.2, **SMALL)
    assert model.info["elapsed"] >= 0.2
    assert model.history["step"][-1] == model.info["step"] > 0
    assert "NMSE(S)" in capsys.readouterr().err


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    path = tmp_path / "run.safetensors"
    stopped = learned.Training(SPECTRA, steps=25, checkpoint=path, **SMALL)
    list(islice(stopped, 13))
    stopped.save_checkpoint()
    assert learned.Training(SPECTRA, steps=25, checkpoint=path, **SMALL).step == 13
    resumed, unbroken = train(steps=25, checkpoint=path), train(steps=25)
    assert same_weights(resumed, unbroken)
    np.testing.assert_array_equal(resumed.history["train"], unbroken.history["train"])
    assert same_weights(learned.load(path), unbroken)


def test_a_checkpoint_never_replaces_another_file(tmp_path):
    run, saved, notes = (tmp_path / name for name in ("run", "saved", "notes"))
    train(steps=2, checkpoint=run).save(saved)
    notes.write_text("mine")
    before = [path.read_bytes() for path in (run, saved, notes)]
    for path, settings, message in (
        (run, {"mixings": SPECTRA[1:], "snr": 10}, "differs in: data, snr"),
        (saved, {}, "not a checkpoint"),
        (notes, {}, "not a model"),
    ):
        with pytest.raises(ValueError, match=message):
            train(steps=4, checkpoint=path, **settings)
    assert before == [path.read_bytes() for path in (run, saved, notes)]


@pytest.mark.parametrize("name", ["lpalm", "lgmca"])
def test_divergence_is_survived_and_the_best_weights_are_kept(name):
    training = learned.Training(SPECTRA, name, steps=55, learning_rate=30, **SMALL)
    list(training)
    model, batch = training.model, training._validation
    assert model.info["recoveries"] > 0
    kept = model.network.loss(batch, model.network(batch)).log().mean().exp().item()
    assert kept == pytest.approx(model.history["validation"].min(), rel=1e-3)


@pytest.mark.parametrize("form", ["triples", "stacks", "images"])
def test_own_examples(form):
    def example(seed):
        sources = datasets.ge_sources((4, 200), 0.3, seed)
        if form == "images":
            sources = datasets.remnant_maps(32, 0, seed)
        return datasets.mix(sources, SPECTRA[seed] * [1, 5, 1, 1], 40, seed)

    examples = [example(seed) for seed in range(30)]
    if form == "stacks":
        examples = [np.array(part) for part in list(zip(*examples, strict=True))[:3]]
    before = learned.Training(examples=examples, layers=8).model
    after = learned.train(examples=examples, layers=8, batch_size=6, steps=60, progress=False)
    fresh = [example(seed) for seed in range(30, 35)]
    errors = [
        np.median([nmse(list(model.iterate(t.X))[-1].sources, t.sources).mean() for t in fresh])
        for model in (before, after)
    ]
    assert errors[1] < errors[0] / 2


def test_one_square_matrix_is_enough():
    mixing = datasets.random_mixing(3, 3)
    truth = datasets.mix(datasets.ge_sources((3, 500), 0.3), mixing, 40)
    for name in ("lista", "lpalm", "lgmca"):
        assert study.error(train(name, mixing, steps=40).separate(truth.X), truth) < 3e-3


def test_drawn_mixtures_are_as_asked():
    simulation = learned.Simulation(snr=20, density=0.3, level=0, samples=2000)
    batch = simulation.draw(SPECTRA, 8, np.random.default_rng(0))
    clean = batch.mixing @ batch.sources
    noise = (batch.data - clean).square().mean() * 20  # over all channels
    assert 10 * (clean.square().sum(1).mean() / noise).log10().item() == pytest.approx(20, abs=0.2)
    assert (batch.sources != 0).float().mean() == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("name", learned.MODELS)
def test_no_tensor_of_a_step_is_left_on_the_cpu(name):
    # The meta device computes nothing, but like a GPU it refuses most mixes with CPU tensors.
    training = learned.Training(SPECTRA, name, **SMALL)
    network, batch = (
        training.model.network.to("meta"),
        Batch(*(f[:2] for f in training._validation)),
    )
    batch = batch.to("meta")
    network.loss(batch, network(batch)).sum().backward()
    assert {weights.grad.device.type for weights in network.parameters()} == {"meta"}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", learned.MODELS)
def test_a_gpu_trains_as_the_cpu_does(name, tmp_path):
    model = train(name, steps=5, device="cuda", checkpoint=tmp_path / "run")
    expected = train(name, steps=5).history["validation"]
    np.testing.assert_allclose(model.history["validation"], expected, rtol=0.05)
    X = study.trial(mixing=SPECTRA[0]).X
    results = [list(m.iterate(X))[-1] for m in (model, learned.load(tmp_path / "run"))]
    np.testing.assert_allclose(results[0].mixing, results[1].mixing, atol=1e-3)


X, A, S, _ = study.trial(mixing=SPECTRA[0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "palm"}, "Use one of: lista"),
        ({"seconds": 0}, "seconds must be"),
        ({"seconds": 1, "steps": 1}, "not both"),
        ({"device": "cuda:99"}, "cannot use device"),
        ({"snr": (10, np.nan)}, "snr must be"),
        ({"mixings": SPECTRA.mT}, "4 channels and 20 sources"),
        ({"mixings": SPECTRA * np.nan}, "NaN"),
        ({"mixings": np.ones((5, 2))}, "not independent"),
        ({"mixings": [(X, A, S)]}, "examples="),
        ({"mixings": None}, "Give either"),
        ({"mixings": None, "examples": [(X, S, A)]}, "Example 0 has"),
        ({"mixings": None, "examples": [(X, A, S), (X, A, S[::-1])]}, "Example 1: A·S is far"),
    ],
)
def test_bad_arguments(settings, message):
    with pytest.raises(ValueError, match=message):
        learned.train(**{"mixings": SPECTRA} | settings)


def test_saving_and_loading(tmp_path):
    model, path = train("lgmca", steps=2), tmp_path / "model.safetensors"
    model.save(path)
    loaded = learned.load(path)
    np.testing.assert_array_equal(loaded.separate(X).sources, model.separate(X).sources)
    assert loaded.info == model.info
    with pytest.raises(FileExistsError):
        model.save(path)

    content = path.read_bytes()
    newer = safetensors.numpy.save({"w": np.ones(1)}, {files.KEY: json.dumps({"version": 2})})
    for bad, message in (
        (content[:-9], "damaged"),
        (content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (pickle.dumps({}), "never opened"),
        (newer, "format 2.*Upgrade"),
    ):
        path.write_bytes(bad)
        with pytest.raises(ValueError, match=message):
            learned.load(path)


def test_the_command_has_the_recipe_of_the_shipped_weights(tmp_path, monkeypatch):
    steps = dict(remake.STEPS)
    monkeypatch.setattr(remake, "STEPS", dict.fromkeys(steps, 1))
    monkeypatch.setattr(sys, "argv", ["remake", str(tmp_path)])
    remake.main()
    spent = ("step", "steps", "elapsed", "cpu_seconds", "recoveries", "data")
    for name in learned.MODELS:
        shipped, remade = learned.pretrained(name), learned.load(tmp_path / f"{name}.safetensors")
        assert shipped.info["step"] == steps[name]
        assert shipped.info | dict.fromkeys(spent) == remade.info | dict.fromkeys(spent)
        assert remade.history["validation"][0] == pytest.approx(
            shipped.history["validation"][0], rel=0.02
        )


def test_the_lab_pauses_resumes_and_forgets_its_training(monkeypatch, capsys):
    monkeypatch.setattr(lpalm_lab, "STEPS", 12)
    lab = lpalm_lab.LPALMLab(weights="own").wait()
    untrained = lab.arrays()["errors"][-1]
    lab.train = True
    lab.player.reset()
    for _ in range(6):
        lab.player.step()
    lab.wait().train = False
    paused = lab.wait().player.frame.step
    assert 6 <= paused < 12
    lab.rewind = 3
    assert lab.wait().player.frame[1:] == (22, paused)
    exec(lab.code(), {})
    assert float(capsys.readouterr().out) == pytest.approx(
        10 * np.log10(lab.arrays()["errors"][21])
    )
    lab.train = True
    assert lab.wait().player.frame.step == 12
    assert lab.arrays()["errors"][-1] < untrained
    lab.train = False
    lab.forget()
    assert lab.wait().arrays()["errors"][-1] == untrained
    lab.close()
