"""The unrolled networks on the protocol of Fahes et al. (2022), beside untrained methods."""

import resource
from functools import partial
from time import process_time

import numpy as np
import torch

from benchmarks.common import arguments, header, row
from benchmarks.learned_literal import literal_loss, run_literal
from bsslab import datasets, learned, separate
from bsslab.datasets.mixtures import unit_power
from bsslab.learned import study

SECONDS = 60
FAILURE = 0.01
TUNING_TRIALS = 12


def protocol(data):
    """The maps, the 750 training matrices, and the 150 whose columns are least like the first's."""
    with np.load(data / "casa.npz") as file:
        maps, matrices = unit_power(file["sources"].astype(float)), file["mixing"].astype(float)
    order = np.argsort(np.sum(matrices * matrices[0], axis=(1, 2)))
    return maps, matrices[order[150:]], matrices[order[:150]]


def train_all(mixings, seed):
    header("Model", "Wall s", "CPU s", "Steps", "Peak memory so far (MB)")
    models = {}
    for name in ("lpalm", "lgmca", "lista", "lista_cp", "dnmf"):
        models[name] = learned.train(mixings, name, SECONDS, seed, progress=False)
        info, peak = models[name].info, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        row(name, info["elapsed"], info["cpu_seconds"], info["step"], peak // 1024)
    return models


def contenders(models, mixings, seed):
    """Each takes a Mixture. λ and κ are tuned on the training matrices."""
    picks = np.random.default_rng(seed).choice(mixings, TUNING_TRIALS)
    trials = [study.trial(10**6 + k, mixing=mixing) for k, mixing in enumerate(picks)]
    palm = partial(study.palm, mixings=mixings)

    def gmca(X, kappa, **settings):
        return separate(X, 4, method="gmca", kappa=kappa, **settings)

    guided, kappas = partial(gmca, spectra=mixings), (0.01, 0.03, 0.1, 0.3, 1, 3)
    lam = study.tuned(palm, (0.008, 0.016, 0.032, 0.064, 0.128), trials)
    blind_kappa, guided_kappa = (study.tuned(solve, kappas, trials) for solve in (gmca, guided))
    untrained = learned.Training(mixings, "lgmca").model
    return {
        "`lpalm`": lambda t: models["lpalm"].separate(t.X),
        "`lgmca`": lambda t: models["lgmca"].separate(t.X),
        "`lista`": lambda t: models["lista"].separate(t.X),
        "`lista_cp`, given the mean A": lambda t: models["lista_cp"].separate(t.X),
        "`lista_cp`, given the true A": lambda t: models["lista_cp"].separate(t.X, mixing=t.mixing),
        "`dnmf`": lambda t: models["dnmf"].separate(t.X),
        f"PALM, λ = {lam}": lambda t: palm(t.X, lam),
        f"GMCA, κ = {blind_kappa}": lambda t: gmca(t.X, blind_kappa),
        f"GMCA with `spectra=`, κ = {guided_kappa}": lambda t: guided(t.X, guided_kappa),
        "Default with `spectra=`": lambda t: separate(t.X, spectra=mixings),
        "`lgmca`, untrained": lambda t: untrained.separate(t.X),
        "`lpalm`, shipped": partial(_apply, learned.pretrained("lpalm")),
        "`lgmca`, shipped": partial(_apply, learned.pretrained("lgmca")),
    }


def compare(title, methods, makers):
    """`makers` build the mixtures one at a time: the full maps take 60 MB each."""
    scores, oracle = {name: [] for name in methods}, []
    for make in makers:
        truth = make()
        oracle.append(study.oracle_error(truth))
        for name, method in methods.items():
            began = process_time()
            result = method(truth)
            spent, iterations = process_time() - began, len(result.history["change"])
            scores[name].append((study.error(result, truth), result.converged, iterations, spent))
    header(title, "Median", "Mean", f"Failures of {len(oracle)}", "Warned", "Iterations", "CPU ms")
    for name, results in scores.items():
        errors, converged, iterations, spent = np.array(results).T
        rest = int(np.sum(converged == 0)), int(np.median(iterations)), 1e3 * np.median(spent)
        row(name, *_summary(errors), *rest)
    row("Least squares with the true A", *_summary(np.array(oracle)), "", "", "")


def epoch_speed(mixings, rounds=5, share=48):
    """CPU seconds per 750 mixtures, in turns. Only the fast side pays for drawing its data."""
    training = learned.Training(mixings, "lpalm", steps=10**6)
    steps, network = iter(training), training.model.network.double()
    optimiser = torch.optim.Adam(network.parameters(), 1e-4)
    trials = [study.trial(k, mixing=mixings[k]) for k in range(share)]
    examples = [[torch.from_numpy(part) for part in trial[:3]] for trial in trials]
    times = []
    for _ in range(rounds):
        began = process_time()
        for X, *truths in examples:
            optimiser.zero_grad()
            literal_loss(run_literal(network, X, network.start), truths).backward()
            optimiser.step()
        middle = process_time()
        for _ in range(50):  # with one validation
            next(steps)
        drawn = 50 * training.model.info["batch_size"]
        times.append([(middle - began) / share, (process_time() - middle) / drawn])
    literal, fast = 750 * np.median(times, axis=0)
    header("One epoch of LPALM", "Literal (CPU s)", "`train` (CPU s)", "Ratio")
    row("750 mixtures, 25 layers", literal, f"{fast:.2f}", literal / fast)


def _apply(model, truth):
    return model.separate(truth.X)


def _summary(errors):
    return f"{np.median(errors):.2e}", f"{errors.mean():.1e}", int(np.sum(errors > FAILURE))


def main():
    options = arguments(__doc__, seeds=150)
    torch.set_num_threads(1)
    maps, mixings, held_out = protocol(options.data)
    first = options.seeds[0]
    cases = [(seed, held_out[index % 150]) for index, seed in enumerate(options.seeds)]
    methods = contenders(train_all(mixings, first), mixings, first)
    epoch_speed(mixings)
    compare("Protocol", methods, [partial(study.trial, s, mixing=A) for s, A in cases])
    methods = {name: run for name, run in methods.items() if "lista" not in name}
    del methods["`dnmf`"]
    shifted = [partial(study.trial, s, shift=3 * (-1) ** s, mixing=A) for s, A in cases]
    compare("Spectra shifted ±3 bins", methods, shifted)
    methods = {name: run for name, run in methods.items() if "PALM" not in name}
    compare("Real maps", methods, [partial(datasets.mix, maps, A, 30, s) for s, A in cases[::10]])


if __name__ == "__main__":
    main()
