"""Fit the generalised exponential law to a wavelet subband, by hand and by machine."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

import ipywidgets as widgets
import numpy as np
import traitlets
from PIL import Image, UnidentifiedImageError

from bsslab import datasets
from bsslab.arrays import Array
from bsslab.gennorm import GEFit, fit_ge, ge_density
from bsslab.palette import NEUTRAL, SOURCE_COLOURS
from bsslab.subbands import ORIENTATIONS, density, subband, with_noise
from bsslab.widgets.charts import Chart, set_lines
from bsslab.widgets.controls import choice, log_slider, seed_box, slider
from bsslab.widgets.lab import Lab, call, row
from bsslab.widgets.pictures import Strip
from bsslab.widgets.runs import IMPORTS

if TYPE_CHECKING:
    from bsslab.plotting import Plot

OWN = "your own"
CURVES = {"yours": "solid", "likelihood": "dashed", "moments": "dotted"}


class Frame(NamedTuple):
    image: Array
    details: Array
    fits: tuple[GEFit, GEFit]
    centres: Array
    histogram: Array
    curves: dict[str, Array]


class GELab(Lab):
    hint = (
        "drag α and β until your curve follows the histogram, peak and tails. Then compare the "
        "astronaut with the gravel, and add noise."
    )

    photo = choice("Image", "astronaut", {name: name for name in (*datasets.PHOTOS, OWN)})
    wavelet = choice("Wavelet", "haar", {name: name for name in ("haar", "db2", "sym4", "coif2")})
    orientation = choice("Subband", "horizontal", {name: name for name in ORIENTATIONS})
    level = slider("Level", 1, 1, 4, 1)
    alpha = log_slider("α", 10, 0.001, 1000)
    beta = slider("β", 2, 0.15, 3, 0.01)
    noise = slider("Added noise", 0, 0, 40, 1)
    seed = seed_box()
    upload = traitlets.Tuple(("", b""), help="the name and bytes of your own image")

    def build(self) -> Sequence[widgets.Widget]:
        self._pictures = [Strip(name, 112, coloured=False) for name in ("Image", "Subband")]
        self._pixels = Chart("Pixels", "grey level", "log₁₀ density", (270, 270))
        key = "(yours solid, likelihood dashed, moments dotted)"
        self._details = Chart("Subband", "coefficient", "log₁₀ density", (420, 270), key)
        self._bars = [c.add_lines([NEUTRAL], stroke_width=4) for c in (self._pixels, self._details)]
        self._curves = [
            self._details.add_lines([colour], line_style=style)
            for colour, style in zip(SOURCE_COLOURS, CURVES.values(), strict=False)
        ]
        self._fits = widgets.HTML()
        self._chooser = widgets.FileUpload(accept="image/*", description="Your image")
        self._chooser.observe(self._uploaded, "value")
        self.observe(self._on_change, "upload")
        pictures = widgets.VBox([strip.widget for strip in self._pictures])
        return [
            row(pictures, self._pixels.widget, self._details.widget),
            row(self._chooser, self._fits),
        ]

    def unused(self) -> set[str]:
        return set() if self.noise else {"seed"}

    def frames(self) -> Iterator[Frame]:
        image = with_noise(self._image(), self.noise, self.seed)
        details = subband(image, **self._band())
        fits = (fit_ge(details), fit_ge(details, "moments"))
        centres, histogram = density(details, fits[0].step)
        curves = [ge_density(centres, self.alpha, self.beta), *(fit.pdf(centres) for fit in fits)]
        yield Frame(
            image, details, fits, centres, histogram, dict(zip(CURVES, curves, strict=True))
        )

    def draw(self, frame: Frame) -> str:
        reach = np.quantile(np.abs(frame.details), 0.99)
        self._pictures[0].show(frame.image[None])
        self._pictures[1].show(frame.details[None], limits=[(-reach, reach)])
        histograms = (density(frame.image, step=1), (frame.centres, frame.histogram))
        for chart, bars, (centres, heights) in zip(
            (self._pixels, self._details), self._bars, histograms, strict=True
        ):
            logs = np.log10(heights)
            chart.limit(centres[[0, -1]], (np.nanmin(logs) - 0.5, np.nanmax(logs) + 0.7))
            set_lines(bars, centres, logs)
        for lines, curve in zip(self._curves, frame.curves.values(), strict=True):
            set_lines(lines, frame.centres, np.log10(curve + 1e-30))
        self._fits.value = "<br>".join(
            f"<b>{name}:</b> α = {fit.alpha:.3f} ± {fit.alpha_std:.3f}, β = {fit.beta:.3f} ± "
            f"{fit.beta_std:.3f}, Kolmogorov distance {fit.distance:.3f}"
            for name, fit in zip(("Likelihood", "Moments"), frame.fits, strict=True)
        )
        flat = f", {frame.fits[0].zeros:.0%} flat and left out" if frame.fits[0].zeros else ""
        return f"{frame.details.size} coefficients{flat}; fitted β {frame.fits[0].beta:.1f}"

    def code(self) -> str:
        image = f"np.rint(255 * datasets.photos({self.photo!r}, size=256)[0])"
        if self.photo == OWN:
            image = f"np.rint(Image.open({self.upload[0]!r}).convert('F'))"
        noisy = call("with_noise", "image", std=self.noise, seed=self.seed)
        return (
            "import numpy as np\nfrom PIL import Image\n"
            f"from bsslab.subbands import subband, with_noise\n{IMPORTS}image = {image}\n"
            f"fit = bsslab.fit_ge({call('subband', noisy, **self._band())})\nprint(fit.beta)"
        )

    def arrays(self) -> dict[str, Array]:
        frame = self.player.frame
        return {
            "details": frame.details,
            "centres": frame.centres,
            "histogram": frame.histogram,
        } | frame.curves

    def figure(self) -> "Plot":
        from bsslab.plotting import law_figure

        frame = self.player.frame
        return law_figure(frame.centres, frame.histogram, frame.curves)

    def _band(self) -> dict[str, Any]:
        return {"wavelet": self.wavelet, "level": int(self.level), "orientation": self.orientation}

    def _image(self) -> Array:
        if self.photo != OWN:
            return np.rint(255 * datasets.photos(self.photo, size=256)[0])
        try:
            return np.rint(np.asarray(Image.open(BytesIO(self.upload[1])).convert("F"), float))
        except UnidentifiedImageError:
            raise ValueError("Press 'Your image', and choose a PNG, JPEG or TIFF file.") from None

    def _uploaded(self, _: object) -> None:
        for file in self._chooser.value:
            self.upload, self.photo = (file.name, bytes(file.content)), OWN
