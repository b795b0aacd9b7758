"""`bsslab.read` and `io.write` on arrays, pictures, cubes and sounds."""

import pickle
import subprocess
import sys

import h5py
import imagecodecs
import numpy as np
import pytest
import soundfile
import tifffile
from astropy.io import fits
from astropy.wcs import WCS
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import savemat

import bsslab
from bsslab import datasets, io
from bsslab.io import AmbiguousFile, ReadError, read
from bsslab.mapped import is_stored

RNG = np.random.default_rng(0)
CUBE = RNG.integers(300, 30000, (5, 18, 22)).astype(np.uint16)
SIGNALS = RNG.laplace(size=(3, 200)) / 20
CHIP = (RNG.integers(-99, 99, (20, 24)) + 1j * RNG.integers(-99, 99, (20, 24))).astype("c8")


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def _all_is_large(monkeypatch):
    for module in ("values", "containers", "tiff"):
        monkeypatch.setattr(f"bsslab.io.{module}.LARGE", 1000)
    monkeypatch.setattr("bsslab.io.values.BLOCK", 500)


def save_envi(cube, interleave="bsq", extra="", order="<"):
    axes = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}[interleave]
    cube.transpose(axes).astype(f"{order}f4").tofile("cube.img")
    sizes = "bands = {}\nlines = {}\nsamples = {}\n".format(*cube.shape)
    with open("cube.hdr", "w", encoding="latin-1") as file:
        file.write(f"ENVI\n{sizes}data type = 4\nInterleave = {interleave.upper()}\n{extra}")
        file.write("byte order = 1\n" * (order == ">"))


def sky_header(shift=0):
    cards = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 50.0, "CRVAL2": 30.0}
    return fits.Header(cards | {"CDELT1": -0.01, "CDELT2": 0.01, "CRPIX1": shift, "CRPIX2": 4})


def save_hdf5(name, array, **settings):
    with h5py.File(name, "w") as file:
        file.create_dataset("group/cube", data=array, **settings)


SAVERS = {
    "cube.npy": lambda: np.save("cube.npy", CUBE),
    "last.npy": lambda: np.save("last.npy", np.asfortranarray(np.moveaxis(CUBE, 0, -1))),
    "cube.npz": lambda: np.savez_compressed("cube.npz", cube=CUBE, gain=2),
    "cube.mat": lambda: savemat(
        "cube.mat", {"scene": {"cube": np.moveaxis(CUBE, 0, -1)}}, do_compression=True
    ),
    "cube.h5": lambda: save_hdf5("cube.h5", CUBE),
    "zipped.h5": lambda: save_hdf5("zipped.h5", CUBE, compression="gzip"),
    "cube.tif": lambda: tifffile.imwrite("cube.tif", CUBE),
    "lzw.tif": lambda: tifffile.imwrite("lzw.tif", CUBE, compression="lzw", metadata=None),
    "last.tif": lambda: tifffile.imwrite("last.tif", np.moveaxis(CUBE, 0, -1)),
    "pages.tif": lambda: [tifffile.imwrite("pages.tif", page, append=True) for page in CUBE],
    "cube.fits": lambda: fits.writeto("cube.fits", CUBE[None]),
    "cube.fits.gz": lambda: fits.writeto("cube.fits.gz", CUBE),
    "tiled.fits": lambda: fits.CompImageHDU(CUBE).writeto("tiled.fits"),
    "cube.hdr": lambda: save_envi(CUBE, "bil", order=">"),
    "cube.img": lambda: save_envi(CUBE, "bip"),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_cube_channels_first(name):
    SAVERS[name]()
    data = read(name)
    assert_array_equal(data, CUBE)
    assert len(data.channel_names) == len(CUBE)


@pytest.mark.usefixtures("_all_is_large")
@pytest.mark.parametrize(
    "name", ["last.npy", "cube.h5", "zipped.h5", "cube.tif", "cube.fits", "cube.hdr"]
)
def test_large_files_stay_on_disk(name):
    SAVERS[name]()
    assert is_stored(read(name, max_bytes=100).values)
    chosen = read(
        name, channels=[3, 0], mirror=[0], no_data=int(CUBE[3, 0, 0]) - 32768 * ("fits" in name)
    )
    assert is_stored(chosen.values)
    assert np.isnan(np.asarray(chosen)[0, 0, 0])
    assert_array_equal(np.asarray(chosen)[1], CUBE[0, :, ::-1])


@pytest.mark.parametrize("name", [name for name in SAVERS if name != "cube.hdr"])
def test_a_file_that_was_cut_short_is_refused(name, tmp_path):
    SAVERS[name]()
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 6 // 10])
    with pytest.raises(ReadError, match=rf"{name}.*again"):
        read(name)


def test_promises_and_bombs_are_refused_before_any_memory_is_taken():
    with open("vast.npy", "wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)
    save_hdf5("vast.h5", None, shape=(9, 10**6, 10**6), dtype="f4", chunks=True)
    for name in ("vast.npy", "vast.h5"):
        with pytest.raises(ReadError, match="promises"):
            read(name)
    savemat("zeros.mat", {"scene": {"cube": np.zeros((100, 100))}}, do_compression=True)
    with pytest.raises(ReadError, match="limit"):
        read("zeros.mat", max_bytes=10_000)
    for name in ("cube.npz", "lzw.tif", "tiled.fits"):
        SAVERS[name]()
        with pytest.raises(ReadError, match="limit"):
            read(name, max_bytes=1000)


def test_pickles_are_refused_and_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, ("sprung", "w")

    np.save("a.npy", np.array([Trap()]), allow_pickle=True)
    np.savez("a.npz", trap=np.array([Trap()]), X=SIGNALS)
    for name in ("a.pkl", "a.dat"):
        (tmp_path / name).write_bytes(pickle.dumps(Trap()))
    for name in ("a.npy", "a.npz", "a.pkl", "a.dat"):
        with pytest.raises(ReadError, match="Pickles"):
            read(name)
    assert_array_equal(read("a.npz", key="X"), SIGNALS)
    assert not (tmp_path / "sprung").exists()


def test_hdf5_reads_no_other_file(tmp_path):
    (tmp_path / "other").write_bytes(bytes(600))
    save_hdf5("a.h5", None, shape=(3, 200), dtype="u1", external=[("other", 0, 600)])
    with pytest.raises(ReadError, match="other files"):
        read("a.h5")


def test_ambiguity_lists_choices_that_work():
    np.savez("two.npz", first=RNG.random((20, 30, 25)), second=SIGNALS)
    with pytest.raises(AmbiguousFile, match=r"key='first': 20×30×25\n.*key='second'"):
        read("two.npz")
    with pytest.raises(AmbiguousFile, match="channel_axis=2: 25 channels of 20×30"):
        read("two.npz", key="first")
    assert read("two.npz", key="first", channel_axis=2).shape == (25, 20, 30)
    np.savez("leads.npz", t=np.arange(200), a=SIGNALS[0], b=SIGNALS[1])
    assert_array_equal(read("leads.npz", key=["a", "b"]), SIGNALS[:2])


def test_small_arrays_describe_the_data():
    names = np.array(["Fp1", "Cz", "O2"], object)
    savemat("eeg.mat", {"X": SIGNALS.T, "Fs": 250, "labels": names, "t": np.arange(200) / 250})
    data = read("eeg.mat")
    assert (data.channel_names, data.sample_rate, data.axis[1]) == (list(names), 250, 0.004)
    np.savez("odd.npz", cube=RNG.random((20, 30, 25)), wavelengths=np.arange(400, 430))
    assert read("odd.npz").wavelengths[-1] == 429


def test_matlab_images_are_unflattened_by_columns_in_both_versions():
    flat = CUBE.reshape(5, -1, order="F")
    savemat("old.mat", {"V": flat, "nRow": np.uint8(18), "nCol": np.uint8(22)})
    with h5py.File("new.mat", "w", userblock_size=512) as file:
        file["V"], file["nRow"], file["nCol"] = flat.T, [[18.0]], [[22.0]]
    with open("new.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert_array_equal(read("old.mat"), CUBE)
    assert_array_equal(read("new.mat"), CUBE)


def test_complex_chips(tmp_path):
    np.save("a.npy", CHIP)
    tifffile.imwrite("a.tif", CHIP)
    save_hdf5(
        "a.h5", np.rec.fromarrays([CHIP.real, CHIP.imag], "f2,f2").view([("r", "f2"), ("i", "f2")])
    )
    text = (
        b"[PhoenixHeaderVer01]\nPhoenixHeaderLength= 128\nNumberOfColumns= 24\nNumberOfRows= 20\n"
    )
    polar = np.array([abs(CHIP), np.angle(CHIP)], ">f4").tobytes()
    (tmp_path / "a.015").write_bytes((text + b"[EndofPhoenixHeader]").ljust(128) + polar)
    for name in ("a.npy", "a.tif", "a.h5", "a.015"):
        assert_allclose(read(name).values, CHIP, atol=1e-3)


def test_pictures_keep_their_depth_and_transparency_masks(tmp_path):
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(np.dstack(CUBE[:3])))
    assert_array_equal(read("deep.png"), CUBE[:3])
    assert read("deep.png").channel_names == ["red", "green", "blue"]
    assert read("deep.png", grey=True).shape == (1, 18, 22)
    for index in (0, 1):
        Image.fromarray(CUBE[index]).save(f"band{index}.bmp", "PNG")  # and a misleading name
    data = read(["band0.bmp", "band1.bmp"], mirror=["band1"])
    assert_array_equal(data, [CUBE[0], CUBE[1, :, ::-1]])
    grey = Image.fromarray(CUBE[0].astype(np.uint8)).convert("RGBA")
    grey.putpixel((3, 2), (0, 0, 0, 0))
    grey.save("grey.png")
    assert np.argwhere(read("grey.png").values.mask).tolist() == [[0, 2, 3]]
    with pytest.raises(ReadError, match="one size"):
        read(["band0.bmp", SAVERS["cube.tif"]() or "cube.tif"], channel_axis=1)


def test_tiff_metadata_is_read_and_passed_on():
    scale = (33550, "d", 3, (30.0, 30.0, 0.0), True)
    no_data = (42113, "s", 0, str(CUBE[1, 2, 3]), True)
    settings = {"photometric": "minisblack", "planarconfig": "contig", "metadata": None}
    tifffile.imwrite("geo.tif", np.dstack(CUBE), extratags=[scale, no_data], **settings)
    data = read("geo.tif")
    assert data.values.mask[1, 2, 3]
    io.write("out.tif", CUBE[:3] / 2, data)
    assert_array_equal(read("out.tif"), CUBE[:3] / 2)
    with tifffile.TiffFile("out.tif") as file:
        assert file.pages[0].tags[33550].value == (30, 30, 0)
    tifffile.imwrite(
        "a.ome.tif", CUBE[:2], metadata={"axes": "CYX", "Channel": {"Name": ["A&B", "GFP"]}}
    )
    assert read("a.ome.tif").channel_names == ["A&B", "GFP"]
    tifffile.imwrite("time.tif", np.stack([CUBE] * 2), imagej=True, metadata={"axes": "TCYX"})
    with pytest.raises(AmbiguousFile, match=r"channel_axis=1: 5 channels .*axis C"):
        read("time.tif")


@pytest.mark.parametrize("large", [False, True])
def test_envi_bad_bands_and_no_data_are_left_out_and_reported(large, request):
    if large:
        request.getfixturevalue("_all_is_large")
    mixture = datasets.example("photos")
    cube = mixture.X.copy()
    cube[2], cube[:, :9, :9] = 1e6 * RNG.random(cube[2].shape), -9999
    lists = "bbl = {1,1,0,\n1,1,1}\nwavelength = {1,2,3,4,5,6}\nwavelength units = µm\n"
    save_envi(cube, "bil", f"{lists}data ignore value = -9999\nmap info = {{UTM, 1, 1, 5e5}}\n")
    data = read(["cube.img", "cube.hdr"], encoding="latin-1")
    assert "masked: 3 µm." in repr(data)
    assert "masked: 405." in repr(data)
    result = bsslab.separate(data, 3)
    kept = [0, 1, 3, 4, 5]
    assert bsslab.metrics.mixing_criterion(result.mixing[kept], mixture.mixing[kept]) > 18
    io.write("out.hdr", result.sources, data)
    again = read("out.hdr")
    assert_allclose(again, result.sources, rtol=1e-6)
    assert again.values.mask.sum() == 3 * 81
    assert again.header["map info"] == data.header["map info"]
    assert again.wavelengths is None


def test_fits_keeps_the_sky_and_the_spectral_axis():
    header = sky_header()
    header.update(CTYPE3="FREQ", CRVAL3=1e9, CDELT3=1e6, CRPIX3=2, CUNIT3="Hz", CTYPE4="STOKES")
    unit = fits.PrimaryHDU(CUBE[None].astype(np.int16), header)
    unit.header.update(BLANK=int(CUBE[0, 0, 0]), BSCALE=0.5, BZERO=10)
    unit.writeto("cube.fits")
    data = read("cube.fits")
    assert_allclose(data, fits.getdata("cube.fits")[0])
    assert_allclose(data.wavelengths, 1e9 + 1e6 * np.arange(-1, 4))
    io.write("out.fits", CUBE[:2] / 4, data)
    assert_array_equal(fits.getdata("out.fits"), CUBE[:2] / 4)
    corner = WCS(header).celestial.pixel_to_world_values(21, 17)
    assert_allclose(read("out.fits").wcs.pixel_to_world_values(21, 17), corner)
    assert read("out.fits").wavelengths is None


def test_fits_bands_must_be_aligned():
    for name, band, shift in (("g", 0, 0), ("r", 1, 0), ("off", 2, 5)):
        fits.writeto(f"{name}.fits", CUBE[band], sky_header(shift))
    assert read(["g.fits", "r.fits"]).channel_names == ["g", "r"]
    with pytest.raises(ReadError, match=r"5\.0 pixels apart"):
        read(["g.fits", "off.fits"])
    units = [fits.ImageHDU(CUBE[k], name=name) for k, name in enumerate(("SCI", "ERR"))]
    fits.HDUList([fits.PrimaryHDU(), *units]).writeto("both.fits")
    with pytest.raises(AmbiguousFile, match="key='ERR'"):
        read("both.fits")
    assert_array_equal(read("both.fits", key="2"), CUBE[1:2])


@pytest.mark.parametrize(("suffix", "error"), [("wav", 1e-4), ("flac", 1e-4), ("ogg", 0.15)])
def test_sounds(suffix, error, tmp_path):
    voices = datasets.voices()[:2, :8000] / 2
    soundfile.write(f"a.{suffix}", voices.T, 16000)
    data = read(f"a.{suffix}")
    assert (data.sample_rate, data.channel_names) == (16000, ["left", "right"])
    assert_allclose(data, voices, atol=error)
    loud = read(io.write(f"out.{suffix}", 100 * voices, data))
    assert_allclose(loud, 0.95 * voices / abs(voices).max(), atol=2 * error)
    soundfile.write("slow.wav", voices[0], 8000)
    with pytest.raises(ReadError, match="16000 and 8000 Hz"):
        read([f"a.{suffix}", "slow.wav"])
    (tmp_path / "cut.wav").write_bytes((tmp_path / "slow.wav").read_bytes()[:5000])
    with pytest.raises(ReadError, match="promises"):
        read("cut.wav")


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".h5", ".csv", ".txt"])
def test_written_signals_read_back(suffix):
    like = io.Data(SIGNALS, list("abc"), axis=np.arange(200) / 50, axis_name="time", sample_rate=50)
    again = read(io.write(f"out{suffix}", SIGNALS[:2], like))
    assert_array_equal(again, SIGNALS[:2])
    if suffix != ".npy":
        assert (again.sample_rate, again.channel_names) == (50, ["source 0", "source 1"])


def test_writing_is_all_or_nothing(tmp_path):
    (tmp_path / "out-2.png").write_text("mine")
    with pytest.raises(FileExistsError):
        io.write("out.png", CUBE, io.Data(CUBE))
    assert [path.name for path in tmp_path.iterdir()] == ["out-2.png"]
    paths = io.write("out.png", CUBE, io.Data(CUBE), overwrite=True)
    black, white = (float(Image.open(paths[2]).text[end]) for end in ("black", "white"))
    assert_allclose(black + read(paths[2]).values[0] / 65535 * (white - black), CUBE[2], atol=0.5)


def test_a_missing_library_names_the_extra(monkeypatch):
    SAVERS["cube.h5"]()
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ImportError, match=r"h5py.*bsslab\[io\]"):
        read("cube.h5")


def test_the_command_and_a_table_import_nothing_heavy():
    np.savetxt("a.csv", SIGNALS.T, delimiter=",")
    code = "import sys, bsslab.cli; bsslab.read('a.csv'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "pandas", "astropy", "h5py", "PIL", "matplotlib", "dask"} & set(loaded)


def test_every_declared_missing_value_is_masked():
    with h5py.File("cf.h5", "w") as file:
        file["cube"] = np.arange(1200, dtype="i2").reshape(3, 20, 20)
        file["cube"].attrs.update(_FillValue=5, missing_value=[7, 8])
    assert np.flatnonzero(read("cf.h5").values.mask).tolist() == [5, 7, 8]


def test_a_transparent_level_is_masked_and_an_animation_refused():
    first, second = (Image.fromarray(np.eye(20, dtype="u1") * level) for level in (9, 200))
    first.save("keyed.png", transparency=9)
    assert (read("keyed.png").values.mask == np.eye(20)).all()
    first.save("moving.png", save_all=True, append_images=[second])
    with pytest.raises(io.ReadError, match="animation"):
        read("moving.png")
