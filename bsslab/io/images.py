"""PNG, JPEG and BMP, through Pillow."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin

from bsslab.arrays import TINY, Array
from bsslab.io.data import Data, ReadError, Wishes
from bsslab.io.values import check_size, masked

COLOURS = ["red", "green", "blue"]
BIT_DEPTH = 24  # its place in a PNG file


def read(path: Path, wishes: Wishes, kind: str) -> Data:
    try:
        image = Image.open(path, formats=("PNG", "JPEG", "BMP", "GIF", "WEBP", "PPM"))
    except Image.DecompressionBombError as error:
        raise ReadError(f"{error} Crop it, or save it as TIFF.") from None
    with image:
        check_size((*image.size, len(image.getbands())), 2, wishes)
        header = {"dpi": image.info["dpi"]} if "dpi" in image.info else {}
        # A camera's JPEG often holds a preview as a second frame.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise ReadError("It is an animation. Save its frames as files, or as one TIFF.")
        colour = image.mode in ("RGB", "RGBA")
        if image.format == "PNG" and colour and path.read_bytes()[BIT_DEPTH] == 16:
            from imagecodecs import png_decode  # Pillow would cut it to 8 bits

            pixels = png_decode(path.read_bytes())
        else:
            upright = ImageOps.exif_transpose(image)
            as_it_is = colour or image.mode in ("1", "L", "LA", "I", "I;16", "F")
            keyed = image.mode in ("L", "RGB") and "transparency" in image.info
            pixels = np.array(upright if as_it_is and not keyed else upright.convert("RGBA"))
    planes = np.moveaxis(np.atleast_3d(pixels), -1, 0)
    values, names = colour_channels(planes, len(planes) in (2, 4), wishes)
    return Data(values, names, header=header)


def colour_channels(
    planes: Array, has_alpha: bool, wishes: Wishes, no_data: float | None = None
) -> tuple[Any, list[str]]:
    """Transparent pixels are masked, and a grey picture that was saved in colour is one channel."""
    colours = planes[:-1] if has_alpha else planes
    if (colours == colours[0]).all():
        colours = colours[:1]
    values = masked(colours, wishes, [no_data])
    if has_alpha and not planes[-1].all():
        values = np.ma.masked_where(np.broadcast_to(planes[-1] == 0, values.shape), values)
    return values, COLOURS if len(colours) == 3 else ["grey"]


def write(paths: list[Path], data: Data) -> None:
    """A picture per source, from black to white. A PNG has 16 bits, and records that range."""
    kind = Image.registered_extensions()[data.paths[0].suffix.lower()]
    depth: Any = np.uint16 if kind == "PNG" else np.uint8
    for path, source in zip(paths, data.values, strict=True):
        low, high = float(np.nanmin(source)), float(np.nanmax(source))
        levels = np.nan_to_num((source - low) / (high - low + TINY)) * np.iinfo(depth).max
        text = PngImagePlugin.PngInfo()
        text.add_text("black", repr(low))
        text.add_text("white", repr(high))
        picture = Image.fromarray(np.rint(levels).astype(depth))
        picture.save(path, kind, pnginfo=text, quality=95, **data.header)
