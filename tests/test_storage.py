"""Saved results: round trips, the fixtures of format 1, damage, and atomic writing."""

import json
import os
import zipfile
from dataclasses import asdict, dataclass, replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest

import bsslab
from bsslab import datasets, storage

FIXTURES = Path(__file__).parent / "saved-v1"
X = datasets.mix(datasets.spike_sources((2, 200)), datasets.random_mixing(3, 2), snr=40).X
RESULT = replace(bsslab.separate(X, 2, seed=7), channel_names=["a", "β", "c/d"])


@pytest.fixture
def saved(tmp_path):
    RESULT.save(tmp_path / "result.npz")
    return tmp_path / "result.npz"


def rewrite(path, **members):
    with np.load(path) as file:
        np.savez(path, **{**file, **members})


def with_manifest(path, **changes):
    with np.load(path) as file:
        manifest = json.loads(file["manifest"].item())
    rewrite(path, manifest=json.dumps(manifest | changes))


def test_a_round_trip_and_plain_numpy(saved):
    loaded = bsslab.load(saved)
    np.testing.assert_equal(asdict(loaded), asdict(RESULT))
    with np.load(saved) as file:
        np.testing.assert_array_equal(file["sources"], RESULT.sources)
        assert json.loads(file["manifest"].item())["fields"]["params"]["seed"] == 7


def test_nested_values_and_clashing_names(tmp_path):
    params = {
        "generator": np.random.default_rng(0).bit_generator.state,
        "a/b": np.arange(3, dtype=np.int8),
        "a": {"b": np.array(1j), "list": [np.eye(2), {"none": None, "far": np.inf}]},
        "scalars": [np.float32(0.5), np.True_, np.int64(3)],
    }
    replace(RESULT, params=params).save(tmp_path / "no suffix")
    loaded = bsslab.load(tmp_path / "no suffix").params
    np.testing.assert_equal(loaded, params)
    assert loaded["generator"]["state"]["state"] > 2**64
    assert loaded["a/b"].dtype == np.int8


@pytest.mark.parametrize(
    "value", [object(), np.array([{}]), {1: 2}, np.ma.masked_invalid([np.nan, 1])]
)
def test_what_would_not_come_back_is_refused(tmp_path, value):
    with pytest.raises(TypeError, match="params/odd"):
        replace(RESULT, params={"odd": value}).save(tmp_path / "result.npz")
    assert not list(tmp_path.iterdir())


def test_only_known_kinds_are_saved(tmp_path):
    @dataclass
    class Separation:
        mixing: int

    with pytest.raises(TypeError, match="These can"):
        storage.save(Separation(1), tmp_path / "result.npz")


@pytest.mark.parametrize("kind", storage.KINDS)
def test_format_1_still_loads_and_is_still_written(kind, tmp_path):
    result = bsslab.load(FIXTURES / f"{kind}.npz")
    assert type(result).__name__.lower() == kind
    assert repr(result)
    result.save(tmp_path / "again.npz")
    with np.load(FIXTURES / f"{kind}.npz") as old, np.load(tmp_path / "again.npz") as new:
        for name in set(old) - {"manifest"}:
            np.testing.assert_array_equal(new[name], old[name], strict=True)


def test_the_fixture_means_what_it_did():
    result = bsslab.load(FIXTURES / "separation.npz")
    assert (result.converged, result.channel_names) == (True, ["a", "β", "c/d"])
    assert result.residual.std() < 0.02 * result.data.std()


def test_a_saved_posterior_resumes():
    saved = bsslab.load(FIXTURES / "posterior.npz")
    with pytest.warns(bsslab.SeparationWarning):
        longer = saved.resume(max_draws=3)
    assert longer.draws["noise_std"].shape == (2, 11, 3)
    np.testing.assert_allclose(longer.draws["noise_std"][:, :8], saved.draws["noise_std"])


@pytest.mark.parametrize("change", [{"version": 2}, {"kind": "os.system"}])
def test_a_newer_file(saved, change):
    with_manifest(saved, **change)
    with pytest.raises(ValueError, match=r"newer bsslab.*Upgrade"):
        bsslab.load(saved)


def test_damage_anywhere_is_reported_or_harmless(saved):
    whole, reported = saved.read_bytes(), 0
    for at in range(0, len(whole), 97):
        saved.write_bytes(whole[:at])
        with pytest.raises(ValueError, match="damaged"):
            bsslab.load(saved)
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
        try:
            loaded = bsslab.load(saved)
        except ValueError:
            reported += 1
        else:
            np.testing.assert_equal(asdict(loaded), asdict(RESULT))
    assert reported > 0.8 * len(whole) / 97


@pytest.mark.parametrize(
    "change", [{"fields": {}}, {"arrays": {"gone": ["mixing"]}}, {"version": "x"}]
)
def test_a_manifest_that_does_not_fit(saved, change):
    with_manifest(saved, **change)
    with pytest.raises(ValueError, match="damaged"):
        bsslab.load(saved)


def test_a_pickle_is_never_opened(saved):
    rewrite(saved, mixing=np.array([{"a": 1}]))
    with pytest.raises(ValueError, match="holds a pickle"):
        bsslab.load(saved)


def test_a_header_that_promises_petabytes(tmp_path):
    header = BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**15,)}
    )
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("manifest.npy", header.getvalue())
    with pytest.raises(ValueError, match="header promises"):
        bsslab.load(tmp_path / "huge.npz")


def test_plain_data_is_sent_to_read(tmp_path):
    np.savez(tmp_path / "data.npz", X=X)
    with pytest.raises(ValueError, match=r"bsslab\.read"):
        bsslab.load(tmp_path / "data.npz")


def test_overwriting_must_be_asked_for_and_keeps_links_and_mode(saved):
    other, link = replace(RESULT, stop_reason="max_iter"), saved.with_name("link.npz")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        other.save(saved)
    assert bsslab.load(saved).converged
    saved.chmod(0o600)
    link.symlink_to(saved)
    other.save(link, overwrite=True)
    assert not bsslab.load(saved).converged
    assert saved.stat().st_mode & 0o777 == 0o600


def test_an_interrupted_write_leaves_the_old_file(saved):
    def interrupted():
        with storage.atomic_write(saved, True) as draft:
            draft.write_bytes(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert bsslab.load(saved).converged
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_appears_meanwhile_is_kept(tmp_path, monkeypatch, has_links):
    def refuse(*_):
        raise PermissionError

    def write(name, rival):
        with storage.atomic_write(tmp_path / name) as draft:
            draft.write_text("ours")
            (tmp_path / rival).write_text("theirs")

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    write("a", rival="b")
    with pytest.raises(FileExistsError):
        write("c", rival="c")
    assert [(tmp_path / name).read_text() for name in "ac"] == ["ours", "theirs"]


def test_places_that_cannot_be_written(tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        RESULT.save(tmp_path / "missing" / "result.npz")
    with pytest.raises(IsADirectoryError):
        RESULT.save(tmp_path, overwrite=True)
