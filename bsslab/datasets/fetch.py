"""Real data that the package may not ship, downloaded from a pinned commit of its origin."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

DOWNLOADS = Path(__file__).parent / "data" / "downloads.tsv"
ORIGIN = "https://github.com/{repository}/raw/{commit}/{path}"
TIMEOUT = 20  # seconds of silence
UNSTATED = "No licence is known for the data. Credit it, and ask its authors before you share it."


class Description(NamedTuple):
    about: str
    credit: str
    terms: str


REAL = {
    "ecg": Description(
        "Eight leads on a pregnant woman, after a time column. Treat it as sampled at 250 Hz.",
        "DaISy, KU Leuven",
        UNSTATED,
    ),
    "samson": Description(
        "A hyperspectral scene: V is 156 bands × 95² pixels, column by column. M holds reference "
        "spectra.",
        "F. Zhu, arXiv:1708.05125",
        "For research and education only.",
    ),
    "speech": Description(
        "Three speakers at 22,050 Hz, to be mixed.",
        "LibriSpeech, read by H. Barnett, A. Lankford and G. Comira",
        "CC BY 4.0.",
    ),
    "scans": Description(
        "The recto and verso of a page with show-through. Mirror the verso.",
        "Kawakami and Kudo, PLoS ONE 19(6), e0305208",
        UNSTATED,
    ),
    "sar": Description(
        "A complex SAR chip with a corner reflector, in science/LSAR/RSLC/swaths/frequencyA/HH.",
        "ALOS PALSAR (JAXA), processed by JPL",
        UNSTATED,
    ),
    "vehicle": Description(
        "A complex SAR chip of a vehicle, 128².",
        "MSTAR",
        UNSTATED,
    ),
    "raman": Description(
        "A series of Raman spectra. The text is Latin-1.",
        "SpectroChemPy",
        UNSTATED,
    ),
    "l1448": Description(
        "A ¹³CO spectral cube of the cloud L1448, 53 × 105 × 105.",
        "astropy-data",
        UNSTATED,
    ),
    "corn": Description(
        "A corn kernel in 580 bands, as an ENVI cube.",
        "PlantCV",
        UNSTATED,
    ),
    "calcium": Description(
        "Twenty frames of calcium imaging.",
        "Losonczy lab",
        UNSTATED,
    ),
}


@dataclass(frozen=True, repr=False)
class Fetched:
    paths: list[Path]
    about: str
    credit: str
    terms: str

    def __repr__(self) -> str:
        lines = [self.about, f"Credit: {self.credit}", f"Terms: {self.terms}"]
        return "\n".join([*lines, *map(str, self.paths)])


def fetch(
    name: str, folder: str | os.PathLike[str] | None = None, *, mirror: str | None = None
) -> Fetched:
    """The files of a real data set, with its credit and terms. They are downloaded only once.

    Parameters
    ----------
    name : a key of `REAL`.
    folder : where the files are kept. By default $BSSLAB_DATA, or else the user's cache.
    mirror : the URL of a folder that holds the same files, such as a class's own server.

    Raises
    ------
    ConnectionError : says what to download by hand, and where to put it.
    """
    if name not in REAL:
        raise ValueError(f"There is no data set {name!r}. Choose from: {', '.join(REAL)}.")
    import pooch

    home = Path(folder or os.environ.get("BSSLAB_DATA") or pooch.os_cache("bsslab")).expanduser()
    with DOWNLOADS.open(encoding="utf-8", newline="") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["name"] == name]
    missing = []
    for row in rows:
        path = home / row["file"]
        if not path.exists():
            url = f"{mirror.rstrip('/')}/{path.name}" if mirror else ORIGIN.format(**row)
            missing.append((url, row["sha256"], path))
        elif pooch.file_hash(path) != row["sha256"]:  # pooch would overwrite it
            raise ValueError(
                f"{path} is not the published file: it is damaged, edited, or another of the same "
                "name. Move it away, and fetch again."
            )
    if missing:
        _download(missing, home, REAL[name])
    return Fetched([home / row["file"] for row in rows], *REAL[name])


def _download(missing: list[tuple[str, str, Path]], home: Path, description: Description) -> None:
    import pooch

    home.mkdir(parents=True, exist_ok=True)
    if not os.access(home, os.W_OK):
        raise PermissionError(f"{home} may not be written. Pass another folder.")
    for done, (url, sha256, path) in enumerate(missing):
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT)
        try:
            pooch.retrieve(url, sha256, path.name, home, downloader=downloader)
        except (OSError, ValueError) as error:  # ValueError: what arrived has the wrong hash
            steps = "".join(f"  {url}\n    as {path}\n" for url, _, path in missing[done:])
            raise ConnectionError(
                f"{path.name} could not be downloaded. Try again, or get these in another way and "
                f"save them:\n{steps}Credit: {description.credit}\nTerms: {description.terms}\n"
                f"The cause: {error}"
            ) from None
