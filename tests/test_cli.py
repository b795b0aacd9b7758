"""`bsslab separate` and `bsslab targets`, as a user runs them."""

import html
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bsslab
from bsslab import datasets, sar
from bsslab.cli import main
from bsslab.mapped import is_stored

MIXTURE = datasets.example("spikes")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = np.vstack([np.arange(MIXTURE.X.shape[1]) / 100, MIXTURE.X]).T
    np.savetxt("in.csv", table, delimiter=",", header="time,<i>$a^,b,c,d,e,f", comments="")

    def command(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return command


def test_every_output_holds_the_same_sources(run):
    status, text = run("separate in.csv -o out.npz -o out.csv -o out.html -o out.svg")
    assert status == 0
    assert "into 3 sources" in text
    result, table = bsslab.load("out.npz"), bsslab.read("out.csv")
    assert bsslab.metrics.mixing_criterion(result.mixing, MIXTURE.mixing) > 25
    assert_array_equal(table, result.sources)
    assert table.sample_rate == 100
    page, scope = Path("out.html").read_text("utf-8"), {}
    assert "<i>" not in page
    assert "&lt;i&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    exec(html.unescape(re.search("<pre>(.*)</pre>", page, re.DOTALL)[1]), scope)
    assert_array_equal(scope["result"].sources, result.sources)


def test_options_reach_the_reader_and_the_solver(run):
    np.save("mask.npy", np.arange(MIXTURE.X.shape[1]) < 10)
    line = "separate in.csv -q -n 3 --channels b,2-5 --method gmca --set kappa=2 --set amca=true"
    assert run(f"{line} --mask mask.npy --seed 4 -o out.npz") == (0, "")
    result = bsslab.load("out.npz")
    assert result.channel_names == list("bcdef")
    assert [result.params[name] for name in ("kappa", "amca", "seed")] == [2, True, 4]
    assert np.isnan(result.sources[0]).sum() == 10


def test_nothing_is_overwritten_unasked_and_the_input_never(run):
    Path("out.npz").write_text("mine")
    status, text = run("separate in.csv -o new.csv -o out.npz")
    assert (status, Path("out.npz").read_text(), Path("new.csv").exists()) == (1, "mine", False)
    assert "--overwrite" in text
    assert run("separate in.csv -o out.npz --overwrite")[0] == 0
    assert bsslab.load("out.npz").converged
    before = Path("in.csv").read_bytes()
    assert run("separate in.csv -o ./in.csv --overwrite")[0] == 1
    assert Path("in.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("separate gone.csv", 1, "no file gone.csv"),
        ("separate .", 1, "is a folder"),
        ("separate two.npz", 1, "--key 'b'"),
        ("separate in.csv -n 9", 1, "at most 6"),
        ("separate in.csv -n 0", 1, "-n must be"),
        ("separate in.csv --channels z", 1, "no channel 'z'"),
        ("separate in.csv --channels b", 1, "one channel"),
        ("separate in.csv --transform none", 1, "transform"),
        ("separate in.csv --set kappa=big --method gmca", 1, "kappa must be"),
        ("separate in.csv --seed -1", 1, "negative"),
        ("separate in.csv -o out.doc", 1, "names no format"),
        ("separate in.csv -o out.png", 1, "cannot hold"),
        ("separate in.csv -o gone/out.npz", 1, "no folder"),
        ("separate in.csv --method magic", 2, "invalid choice"),
        ("separate in.csv --set speed=9", 2, "NAME=VALUE"),
        ("separate in.csv --method palm --max-iter 2", 3, "Warning:"),
        ("targets in.csv", 1, "is real"),
    ],
)
def test_mistakes_get_a_message_and_a_status(run, line, status, message):
    np.savez("two.npz", a=MIXTURE.X, b=MIXTURE.X)
    found, text = run(line)
    assert found == status
    assert message in text


def test_a_terminal_sees_progress(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "Separating" in run("separate in.csv")[1]


def test_a_large_file_is_mapped_and_separated_by_blocks(run, monkeypatch):
    monkeypatch.setattr("bsslab.io.values.LARGE", 1000)
    monkeypatch.setattr("bsslab.large.run.SAMPLE_MEMORY", 10**6)
    sources = datasets.spike_sources((3, 50_000), seed=1)
    np.save("large.npy", datasets.mix(sources, MIXTURE.mixing, 30).X)
    assert is_stored(bsslab.read("large.npy").values)
    assert run("separate large.npy -n 3 -o out.npz -o out.html")[0] == 0
    result = bsslab.load("out.npz")
    assert result.params["blockwise"]
    assert bsslab.metrics.mixing_criterion(result.mixing, MIXTURE.mixing) > 30


def test_targets_with_a_gap_in_the_chip(run):
    rows, columns = np.indices((48, 48))
    clutter = np.random.default_rng(0).normal(size=(48, 48, 2)) @ [1, 1j]
    chip = 100 * np.sinc(rows - 20.3) * np.sinc(columns - 30.6) + clutter
    chip[:4, :4] = np.nan
    np.save("chip.npy", chip)
    assert run("targets chip.npy -o t.npz -o t.csv -o t.html -o t.tif")[0] == 0
    found = bsslab.load("t.npz")
    assert_allclose(found.positions[0], [20.3, 30.6], atol=0.05)
    assert_allclose(np.loadtxt("t.csv", delimiter=",", skiprows=1, ndmin=2)[:, :2], found.positions)
    assert_allclose(np.asarray(bsslab.read("t.tif")).sum(axis=0), chip, atol=1e-4)
    assert_array_equal(sar.extract_targets(bsslab.read("chip.npy")).positions, found.positions)
    assert "bsslab targets" in run("separate chip.npy")[1]
