"""The default SAR method: its accuracy, its false alarms, and awkward scenes."""

import numpy as np
import pandas
import pytest

import bsslab
from bsslab import sar
from bsslab.sar import PSF, extract_targets, match, simulate
from bsslab.sar.simulation import render
from bsslab.sar.studies import score

ROWS, COLUMNS = np.indices((64, 64))
HAMMING = PSF(band=0.8, centre=0.1, window="hamming")


def assert_recovered(found, scene, within=0.15):
    pairs = match(found.positions, scene.positions)
    assert pairs.errors.max() < within
    assert pairs.false_alarms == 0
    return pairs


@pytest.mark.parametrize("snr", [20, 40])
def test_errors_reach_the_bound_and_match_their_reported_size(snr):
    result = score(simulate(snr=snr, seed=seed) for seed in range(25))
    assert result.found == 1
    assert 0.85 < result.error / (1.1774 * sar.cramer_rao(snr)) < 1.15
    assert 0.9 < result.calibration < 1.1


@pytest.mark.parametrize("shape", [(40,), (700,), (33, 47), (3, 200), (1, 90), (90, 1)])
def test_any_shape_and_the_images_sum_to_the_input(shape):
    places = np.outer([0.3, 0.71], np.array(shape) - 1)
    scene = simulate(shape, places, seed=1)
    found = extract_targets(scene.image)
    pairs = assert_recovered(found, scene)
    assert found.positions.shape == found.position_std.shape == (2, len(shape))
    np.testing.assert_allclose(found.amplitudes[pairs.found], scene.amplitudes, atol=4)
    np.testing.assert_allclose(found.targets + found.background, scene.image)
    assert np.std(found.background) == pytest.approx(1, abs=0.25)


def test_noiseless_targets_are_exact_and_so_is_a_lone_spike():
    scene = simulate(clutter=0, seed=8)
    assert_recovered(extract_targets(scene.image), scene, within=1e-4)
    spike = np.zeros((20, 20), complex)
    spike[7, 11] = 2j
    found = extract_targets(spike)
    np.testing.assert_allclose(found.positions, [[7, 11]], atol=1e-4)
    np.testing.assert_allclose(found.amplitudes, [2j], atol=1e-4)


@pytest.mark.parametrize("phase", [0, 1.5, np.pi])
@pytest.mark.parametrize(("distance", "snr"), [(0.7, 30), (0.45, 45)])
def test_close_pairs_are_resolved(phase, distance, snr):
    for seed in range(6):
        half = distance / 2 * np.array([np.cos(seed), np.sin(seed)])
        centre = 15.2 + 0.3 * seed
        scene = simulate(
            (32, 32), [centre + half, centre - half], snr=snr, phases=[0, phase], seed=seed
        )
        assert_recovered(extract_targets(scene.image, false_alarms=1e-3), scene, within=0.2)


def test_the_false_alarm_rate_is_the_one_asked_for():
    scenes = (simulate(targets=0, seed=seed) for seed in range(100))
    assert 0.6 < score(scenes, false_alarms=1).false_alarms < 1.4


@pytest.mark.parametrize(
    "settings",
    [
        {"targets": 0, "clutter": np.where(COLUMNS > 31, 4, 1)},
        {"targets": 0, "clutter": np.where(np.hypot(ROWS - 30, COLUMNS - 33) < 17, 4, 1)},
        {"targets": 3, "snr": [50, 20, 20]},
    ],
)
def test_few_false_alarms_at_steps_and_beside_bright_targets(settings):
    result = score(simulate(**settings, seed=seed) for seed in range(25))
    assert result.false_alarms <= 0.2
    assert result.all_found == 1


def test_a_cluster_does_not_hide_its_own_targets():
    places = 25 + simulate((16, 16), 12, spacing=2).positions
    scene = simulate(targets=places, snr=22)
    assert_recovered(extract_targets(scene.image), scene, within=0.2)
    scene = simulate(48, 6, snr=30, seed=2)
    assert_recovered(extract_targets(scene.image), scene)


@pytest.mark.parametrize("psf", [HAMMING, PSF(0.67, -0.3, ("taylor", 4, 35)), PSF(0.9)])
def test_the_band_and_window_are_estimated(psf):
    scene = simulate(psf=psf, snr=[45] + [30] * 9, spacing=5, seed=2)
    found = extract_targets(scene.image)
    pairs = assert_recovered(found, scene)
    np.testing.assert_allclose(found.amplitudes[pairs.found], scene.amplitudes, rtol=0.15)
    t = np.linspace(-6, 6, 49)
    for estimate in found.psf:
        assert estimate.band == pytest.approx(psf.band, abs=0.02)
        assert np.abs(estimate(t) - psf(t)).max() < 0.05
    assert_recovered(extract_targets(scene.image, psf=found.psf), scene)


def test_a_window_is_recognised_in_white_noise_and_without_noise():
    for settings in ({"white": True}, {"clutter": 0}):
        scene = simulate((48, 48), 6, psf=HAMMING, **settings)
        assert_recovered(extract_targets(scene.image), scene)


def test_a_defocused_reflector_is_one_target():
    scene = simulate(targets=[[30.3, 33.6]], snr=40, psf=PSF(0.8))
    blur = np.exp(0.7j * (np.fft.fftfreq(64) / 0.4) ** 2)[:, None]
    found = extract_targets(np.fft.ifft(np.fft.fft(scene.image, axis=0) * blur, axis=0))
    assert_recovered(found, scene, within=0.05)


def test_no_huge_cancelling_amplitudes():
    scene = simulate(targets=[[30.3, 30], [30.35, 30]], snr=65, phases=[0, np.pi], psf=PSF(0.8))
    found = extract_targets(scene.image)
    assert np.abs(found.amplitudes).max() < 2 * np.abs(scene.image).max()
    held = extract_targets(scene.image, psf=PSF(0.8, error=0.01))
    assert np.abs(held.amplitudes).max() < 2 * np.abs(scene.image).max()
    assert "too close" in held.warnings[0]


def test_targets_on_the_seams_of_tiles_are_found_once():
    seams = [
        [74.5, 74.5],
        [74.5, 20],
        [75, 110.3],
        [30.2, 74.49],
        [79.5, 40],
        [69.5, 130],
        [120, 74.1],
    ]
    seams += [[120.3, 74.9], [0.2, 74.6], [149.1, 3], [100, 90.5], [58.6, 58.4]]
    scene = simulate((150, 150), seams, snr=[55] + [30] * 11)
    found = extract_targets(scene.image)
    assert_recovered(found, scene)
    truth = render((150, 150), found.positions, found.amplitudes, scene.psf)
    np.testing.assert_allclose(found.targets, truth, atol=0.1)


@pytest.mark.parametrize("psf", [PSF(), HAMMING])
def test_zero_filled_borders_do_no_harm(psf):
    scene = simulate(psf=psf, seed=3)
    plain, padded = extract_targets(scene.image), extract_targets(np.pad(scene.image, (200, 9)))
    np.testing.assert_allclose(padded.positions - 200, plain.positions, atol=1e-9)
    assert "zero-filled" in padded.warnings[0]
    kept = scene.positions.sum(axis=1) > 45
    scene = simulate(targets=scene.positions[kept], psf=psf, seed=3)
    slanted = extract_targets(np.where(ROWS + COLUMNS > 40, scene.image, 0))
    assert_recovered(slanted, scene)
    assert not slanted.targets[ROWS + COLUMNS < 36].any()


def test_masked_pixels_are_left_out_and_a_masked_target_is_not_reported():
    scene = simulate(targets=[[20.4, 20.5], [45.3, 40.7]], snr=[45, 25])
    hidden = (np.abs(ROWS - 20) < 4) & (np.abs(COLUMNS - 20) < 4)
    hidden[5, 50] = True
    image = np.where(hidden, np.nan, scene.image)
    with pytest.raises(ValueError, match=r"50 NaN.*mask="):
        extract_targets(image)
    for found in (
        extract_targets(image, mask=hidden),
        extract_targets(np.ma.masked_invalid(image)),
    ):
        np.testing.assert_allclose(found.positions, scene.positions[1:], atol=0.1)
        np.testing.assert_allclose(found.targets + found.background, image)
        assert found.plot().png()


def test_a_bright_target_off_the_edge_is_subtracted_but_not_listed():
    found = extract_targets(simulate((40, 40), [[-5.4, 12.3], [20.2, 30.6]], snr=[45, 25]).image)
    np.testing.assert_allclose(found.positions, [[20.2, 30.6]], atol=0.1)
    assert np.std(found.background) == pytest.approx(1, abs=0.05)


def test_scale_precision_and_transposition_change_nothing():
    image = simulate((40, 56), 4).image
    image.flags.writeable = False
    found = extract_targets(image)
    for other in (image * 1e-150, image * 1e150, image.astype(">c8")):
        np.testing.assert_allclose(extract_targets(other).positions, found.positions, atol=1e-4)
    np.testing.assert_allclose(
        extract_targets(image.T).positions[:, ::-1], found.positions, atol=1e-3
    )


IMAGE = simulate((24, 24), 2).image


@pytest.mark.parametrize(
    ("x", "settings", "message"),
    [
        (np.abs(IMAGE), {}, "no phase"),
        (np.abs(IMAGE) + 0j, {}, "no phase"),
        (np.zeros((9, 9), complex), {}, "no signal"),
        (np.stack([IMAGE] * 2), {}, "one channel"),
        (IMAGE[:2, :2], {}, "4 usable pixels"),
        ("chip.h5", {}, "array of complex"),
        (IMAGE, {"mask": np.ones((24, 24), bool)}, "0 usable pixels"),
        (IMAGE, {"mask": np.zeros(3)}, "mask must be"),
        (IMAGE, {"method": "omp"}, "one of auto, clean"),
        (IMAGE, {"false_alarms": 0}, "false_alarms must"),
        (IMAGE, {"noise_std": -1}, "noise_std must"),
        (IMAGE, {"psf": 0.8}, "psf must"),
        (IMAGE, {"rho": 2}, "no grid"),
        (IMAGE, {"method": "cbp", "rho": 1000}, "at most 16"),
    ],
)
def test_bad_input_is_named(x, settings, message):
    with pytest.raises(ValueError, match=message):
        extract_targets(x, **settings)


@pytest.mark.parametrize(("shape", "count"), [((32, 32), 3), ((32, 32), 0), (64, 2)])
def test_table_csv_picture_and_saving(tmp_path, shape, count):
    found = extract_targets(simulate(shape, count, psf=HAMMING).image, psf=HAMMING)
    assert len(found) == count
    found.to_csv(path := tmp_path / "targets.csv")
    np.testing.assert_allclose(pandas.read_csv(path).to_numpy(float), found.table().to_numpy())
    with pytest.raises(FileExistsError):
        found.to_csv(path)
    assert repr(found).startswith(f"{count} targets")
    assert "<img" in found._repr_html_()
    found.save(tmp_path / "targets.npz")
    loaded = bsslab.load(tmp_path / "targets.npz")
    np.testing.assert_equal(vars(loaded), vars(found))
    assert loaded.psf == found.psf


@pytest.mark.parametrize(("radius", "gain"), [(6, 4), (8, 4), (8, 10), (12, 4)])
def test_a_patch_of_bright_clutter_holds_no_targets_but_its_own(radius, gain):
    rows, columns = np.indices((64, 64))
    clutter = np.where(np.hypot(rows - 31, columns - 33) < radius, gain, 1)
    scenes = [simulate(targets=0, clutter=clutter, seed=seed) for seed in range(6)]
    assert sum(len(extract_targets(scene.image)) for scene in scenes) <= 1
    scene = simulate(targets=[[30.3, 34.4]], snr=18 + 20 * np.log10(gain), clutter=clutter)
    assert_recovered(extract_targets(scene.image), scene, within=0.2)


@pytest.mark.parametrize("seed", [3, 38])
def test_a_ring_of_targets_is_not_taken_for_a_patch_of_clutter(seed):
    scene = simulate(seed=seed)
    assert_recovered(extract_targets(scene.image), scene)
