from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from bsslab import datasets, separate, sweep
from bsslab.metrics import mixing_criterion

SPIKES = partial(datasets.example, "spikes")
GRID = {"methods": {"auto": {}, "gmca": {"kappa": [2, 3]}}, "data": {"snr": np.array([20, 40])}}


def run(simulate=SPIKES, **settings):
    table = sweep(simulate, **GRID, **{"seeds": range(2), "progress": False, **settings})
    return table.drop(columns="seconds")


def test_a_row_per_run_that_matches_separate():
    table = run()
    assert len(table) == 12
    assert list(table)[:4] == ["method", "snr", "kappa", "seed"]
    (score,) = table.query("method == 'gmca' and kappa == 2 and snr == 40 and seed == 1")["C_A"]
    truth = SPIKES(snr=40, seed=1)
    result = separate(truth.X, 3, method="gmca", kappa=2, seed=1)
    assert score == pytest.approx(mixing_criterion(result.mixing, truth.mixing))


def test_resumes_after_an_interruption_that_tore_a_line(tmp_path):
    path, calls = tmp_path / "runs.jsonl", []

    def counted(limit, **data):
        if len(calls) == limit:
            raise KeyboardInterrupt
        calls.append(data)
        return SPIKES(**data)

    with pytest.raises(KeyboardInterrupt):
        run(partial(counted, 8), path=path)
    saved = len(path.read_text().splitlines()) - 1
    assert saved >= 6
    path.write_bytes(path.read_bytes()[:-20])
    calls.clear()
    assert_frame_equal(run(partial(counted, None), path=path), run())
    assert len(calls) == 12 - (saved - 1) + 1  # the rest, and one to check the file's data
    calls.clear()
    run(partial(counted, None), path=path)
    assert len(calls) == 1


def test_another_sweeps_file_is_neither_used_nor_harmed(tmp_path):
    path, notes = tmp_path / "runs.jsonl", tmp_path / "notes.txt"
    run(path=path)
    notes.write_text("mine")
    before = path.read_bytes()
    with pytest.raises(ValueError, match="different data"):
        run(partial(datasets.example, "ge"), path=path)
    with pytest.raises(ValueError, match="not a sweep"):
        run(path=notes)
    assert (path.read_bytes(), notes.read_text()) == (before, "mine")


def test_a_version_1_file_still_resumes(tmp_path):
    saved = (Path(__file__).parent / "sweep-v1.jsonl").read_bytes()
    path = tmp_path / "runs.jsonl"
    path.write_bytes(saved)
    table = sweep(datasets.spike_pair, {"gmca": {"kappa": [2, 3]}}, {"angle": [45]}, [0], path=path)
    assert path.read_bytes() == saved
    assert table[["angle", "kappa"]].to_numpy().tolist() == [[45, 2], [45, 3]]
    assert table["C_A"].min() > 30


def test_an_empty_sweep_is_an_error():
    with pytest.raises(ValueError, match="no runs"):
        run(seeds=[])


def test_shows_progress(capsys):
    sweep(SPIKES, ["pca"], seeds=range(3))
    assert "3/3" in capsys.readouterr().err


@pytest.mark.slow
def test_on_a_dask_cluster(tmp_path):
    from distributed import Client, LocalCluster, get_worker

    def on_a_worker(**data):
        get_worker()  # raises anywhere else
        return SPIKES(**data)

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        table = run(on_a_worker, n_jobs=-1, path=tmp_path / "runs.jsonl")
    assert_frame_equal(table, run(), rtol=1e-3)
