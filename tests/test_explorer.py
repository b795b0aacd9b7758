"""The explorer on users' files, without a browser."""

import base64
import datetime
import io
import re
import zipfile
from pathlib import Path

import ipywidgets
import numpy as np
import pytest
import traitlets

import bsslab
from bsslab import datasets, diagnostics
from bsslab.widgets.explorer import Explorer
from tests.test_labs import parts, press, text

MIXTURE = datasets.example("spikes")


def upload(lab, name, content):
    when = datetime.datetime.now(datetime.UTC).timestamp() * 1000
    file = {"name": name, "type": "", "size": len(content), "last_modified": when}
    lab.picker.uploader.set_state({"value": [file | {"content": memoryview(content)}]})


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def downloads(lab):
    links = re.findall(
        r'download="([^"]+)" href="[^,]+,([^"]+)"', text(press(lab, "Download results"))
    )
    return {name: base64.b64decode(content) for name, content in links}


def test_the_evidence_counts_the_sources_despite_unequal_noise():
    clean = datasets.mix(datasets.spike_sources((3, 5000)), datasets.random_mixing(12, 3)).X
    noise = (
        np.random.default_rng(0).normal(size=clean.shape) * np.geomspace(0.003, 0.03, 12)[:, None]
    )
    evidence = diagnostics.source_evidence(clean + noise)
    assert evidence.n_sources == (evidence.variances > evidence.ceiling).sum() == 3


def test_an_ambiguous_upload_is_settled_by_a_button_and_leaves_nothing_behind(tmp_path):
    lab = Explorer().wait()
    upload(lab, "../<b>two.npz", npz(X=MIXTURE.X, S=MIXTURE.sources))
    with pytest.raises(ValueError, match="several arrays"):
        lab.wait()
    assert lab.player.frame is None  # the example's result is not passed off as this file's
    press(lab, "key X: 6×2048")
    assert bsslab.metrics.mixing_criterion(lab.arrays()["mixing"], MIXTURE.mixing) > 25
    assert "bsslab.read('<b>two.npz', key='X')" in lab.code()
    assert "<b>two" not in text(lab)
    (stored,) = lab.player.frame.data.paths
    assert stored.parent.name.startswith("bsslab-")
    (tmp_path / "saved.npz").write_bytes(downloads(lab)["result.npz"])
    np.testing.assert_array_equal(
        bsslab.load(tmp_path / "saved.npz").sources, lab.arrays()["sources"]
    )
    lab.close()
    assert not stored.parent.exists()


def test_picking_is_limited_to_the_folder(tmp_path):
    (folder := tmp_path / "open").mkdir()
    for path in (tmp_path / "private.npy", folder / "a.npy", folder / "b.npy", folder / ".c.npy"):
        np.save(path, MIXTURE.X)
    (folder / "link.npy").symlink_to(tmp_path / "private.npy")
    (folder / "up").symlink_to(tmp_path)
    lab = Explorer(folder=folder).wait()
    assert lab.picker.listing.options == ("a.npy", "b.npy")
    with pytest.raises(traitlets.TraitError):
        lab.picker.listing.value = ("../private.npy",)
    lab.picker.listing.value = ("a.npy",)
    assert lab.wait().player.frame.data.paths == (folder / "a.npy",)
    (folder / "link.npy").replace(folder / "b.npy")  # after it was listed
    lab.picker.listing.value = ("b.npy",)
    with pytest.raises(PermissionError):
        lab.wait()
    assert not parts(Explorer().wait().widget, ipywidgets.SelectMultiple)


def test_copied_code_repeats_the_comparison_and_the_stability(tmp_path, capsys):
    X = MIXTURE.X.copy()
    X[1, 100:130] = np.nan
    np.savetxt(tmp_path / "a.csv", X.T, delimiter=";")
    lab = Explorer(
        tmp_path / "a.csv",
        options={"channels": [0, 1, 2, 4, 5]},
        n_sources=3,
        other="gmca",
        inspect="stability",
    ).wait()
    scope = {}
    exec(lab.code(), scope)
    printed = capsys.readouterr().out.split()
    assert len(printed) == 5
    assert all(f"<td>{float(value):.1f}</td>" in text(lab) for value in printed)
    np.testing.assert_array_equal(scope["result"].sources, lab.arrays()["sources"])
    np.testing.assert_allclose(lab.arrays()["mixing_other"], lab.arrays()["mixing"], atol=0.05)
    assert downloads(lab)["sources.csv"].startswith(b"source 0;source 1;source 2")


def test_too_few_sources_show_in_the_residual():
    lab = Explorer(inspect="residual").wait()
    assert "<td>like noise" in text(lab)
    lab.n_sources = 2
    assert "<td>structured" in text(lab.wait())


def test_voices_can_be_heard_and_downloaded():
    lab = Explorer(data="voices").wait()
    assert len(parts(lab.widget, ipywidgets.Audio)) == 6 + 3
    names = zipfile.ZipFile(io.BytesIO(downloads(lab)["sources.zip"])).namelist()
    assert [Path(name).suffix for name in names] == [".wav"] * 3


def test_data_past_the_limit_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", MIXTURE.X)
    with pytest.raises(ValueError, match="bsslab separate"):
        Explorer(tmp_path / "a.npy", max_bytes=8000).wait()
