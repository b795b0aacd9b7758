"""Names that hold markup, TeX or a formula stay text wherever they are shown or written."""

import csv
from html import unescape

import numpy as np
import pandas as pd
import pytest

import bsslab
from bsslab import cli, datasets, io, sar

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")
NAMES = ["<b id=x>a</b>", r"$\nosuch{$", "=1+1", "\x1b[2J&amp;"]
FILE = "<i id=x>$\\x$.csv"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    mixing = np.random.default_rng(0).normal(size=(4, 2))
    return pd.DataFrame(datasets.mix(datasets.spike_sources((2, 600)), mixing).X.T, columns=NAMES)


def test_in_a_report_its_figures_and_the_terminal(table, tmp_path, capsys):
    table.assign(**{"<u id=x>": 1.0, "<s id=x>": "text"}).to_csv(FILE, index=False)
    assert not cli.main(["separate", FILE, "-n", "2", "-o", "r.html", "-o", "r.svg"])
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "id=x>" not in page
    assert all(name in unescape(page) for name in (*NAMES, FILE))
    assert "\x1b" not in "".join(capsys.readouterr())


def test_in_the_report_of_targets(tmp_path):
    np.save("<i id=x>.npy", sar.simulate((24, 24), 1).image)
    assert not cli.main(["targets", "<i id=x>.npy", "-q", "-o", "r.html"])
    assert "&lt;i id=x&gt;.npy" in (page := (tmp_path / "r.html").read_text("utf-8"))
    assert "id=x>" not in page


def test_in_a_result(table):
    result = bsslab.separate(table.assign(**{"<u id=x>": 1.0}), 2)
    assert "id=x>" not in result._repr_html_()
    result.save("result")
    assert bsslab.load("result").channel_names[:4] == NAMES


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_in_a_written_table(name):
    texts = ["=1+1", "@SUM(A1)", "+1", " =1+1", "a,=1+1", "a;=1+1", "a\t=1+1"]
    like = io.Data(np.zeros((1, 7)), axis=np.array(texts), axis_name="=A1")
    (path,) = io.write(name, -np.ones((1, 7)), like, names=["-x"])
    for guess in ",;\t":  # a spreadsheet picks the separator by its own locale
        with path.open(newline="") as file:
            rows = list(csv.reader(file, delimiter=guess))
        formulas = [c for row in rows for c in row if c.strip().startswith(("=", "@", "+", "-x"))]
        assert not formulas
    assert (bsslab.read(path, channel_axis=1).values == -1).all()
