"""Real signals to real processes: what was done survives, and a resumed run is the unbroken one."""

import signal
import subprocess
import sys
import time
import warnings
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import bsslab
from bsslab import datasets

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
BOTH = pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
PRELUDE = """
import signal, bsslab
from bsslab import datasets
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
"""


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stopped(code, stop, when):
    """What the code printed, having got the signal as soon as `when()` held."""
    command, deadline = [sys.executable, "-c", PRELUDE + code], time.monotonic() + 120
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as child:
        try:
            while not when():
                assert child.poll() is None, child.communicate()[0]
                assert time.monotonic() < deadline
                time.sleep(0.005)
            child.send_signal(getattr(signal, stop))
            return child.communicate(timeout=120)[0]
        finally:
            child.kill()


@contextmanager
def unconverged():
    with warnings.catch_warnings(action="ignore", category=bsslab.SeparationWarning):
        yield


@BOTH
def test_training(tmp_path, stop):
    code = """
from bsslab.learned import train, training
training.SAVE_EVERY = 0
print(train(datasets.remnant_spectra(20), steps=40, layers=3, checkpoint="run", progress=False))
"""
    said = stopped(code, stop, (tmp_path / "run").exists)
    assert ("interrupted at step" in said and "LPALM for 65" in said) == (stop == "SIGINT")
    assert 0 < bsslab.learned.load("run").info["step"] < 40
    train = partial(bsslab.learned.train, datasets.remnant_spectra(20), steps=40, layers=3)
    resumed, whole = train(checkpoint="run", progress=False), train(progress=False)
    np.testing.assert_allclose(resumed.thresholds, whole.thresholds, rtol=1e-4)


@BOTH
def test_sampling(tmp_path, stop):
    code = """
bsslab.bayes.api.CHECKPOINT_EVERY = 0
X = datasets.photo_pair(size=16).X
print(bsslab.sample(X, 2, chains=2, warmup=5, ess=10**6, checkpoint="run").stop_reason)
"""
    said = stopped(code, stop, (tmp_path / "run").exists)
    assert said.endswith("interrupted\n") == (stop == "SIGINT")
    with unconverged():
        resumed = bsslab.load("run").resume(max_draws=5, ess=10**6, checkpoint="run")
        settings = {"chains": 2, "warmup": 5, "max_draws": resumed.draws["mixing"].shape[1]}
        whole = bsslab.sample(datasets.photo_pair(size=16).X, 2, ess=10**6, **settings)
    np.testing.assert_allclose(bsslab.load("run").sources, whole.sources, rtol=1e-6)


@pytest.mark.parametrize(("stop", "n_jobs"), [("SIGINT", None), ("SIGKILL", None), ("SIGINT", 2)])
def test_a_sweep(tmp_path, stop, n_jobs):
    path = tmp_path / "runs"
    code = f"bsslab.sweep(datasets.spike_pair, 'auto', {{}}, range(5000), path='runs', {n_jobs=})"
    stopped(code, stop, lambda: path.exists() and path.read_text().count("\n") > 3)
    done = len(path.read_text().splitlines()) - 1
    assert 3 <= done < 5000
    run = partial(bsslab.sweep, datasets.spike_pair, "auto", seeds=range(done + 3), progress=False)
    assert_frame_equal(run(path=path).drop(columns="seconds"), run().drop(columns="seconds"))


def test_a_sweep_with_no_file_returns_the_runs_so_far(tmp_path):
    code = """
def simulate(seed):
    if seed == 20:
        open("begun", "w").close()
    return datasets.spike_pair(seed=seed)
print(bsslab.sweep(simulate, "auto", seeds=range(5000), progress=False)["C_A"].count())
"""
    said = stopped(code, "SIGINT", (tmp_path / "begun").exists)
    assert f"has {int(said.split()[-1])} of its 5000 runs" in said


@BOTH
def test_a_save_never_leaves_half_a_file(tmp_path, stop):
    code = """
import dataclasses, numpy
result = bsslab.separate(datasets.spike_pair().X, 2)
result.save("result")
while True:
    dataclasses.replace(result, data=numpy.ones(10**7)).save("result", overwrite=True)
"""

    def half_written():
        try:
            return any(2**20 < path.stat().st_size < 2**25 for path in tmp_path.glob(".*/result"))
        except FileNotFoundError:
            return False

    stopped(code, stop, half_written)
    assert bsslab.load("result").converged
    assert stop == "SIGKILL" or [path.name for path in tmp_path.iterdir()] == ["result"]
