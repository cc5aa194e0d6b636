"""Pictures as tensors, a digit made to look like MNIST's, and tensors as files."""

import contextlib
import io
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image, ImageOps, PngImagePlugin
from torch import Tensor

from teachkit._support import checks, paths
from teachkit.pictures import handwriting
from teachkit.pictures.pixels import WHITES

MAX_MEGABYTES = 20
MAX_MEGAPIXELS = 65
MAX_PLACES = 5000  # on all the strokes of a drawing
# Of bytes, which may be a stranger's upload. A file may be anything that Pillow opens.
FORMATS = ("PNG", "JPEG", "HEIF", "AVIF", "TIFF", "PPM", "BMP", "GIF", "WEBP")
ALIKE = 64  # pixels a side, of pictures that are made alike
SIDE = 280  # pixels: a picture is shrunk to this before the digit is looked for
EXACT = "teachkit"  # a PNG file with this note is already what the model should see
TRUE_CLASS = "teachkit true class"

with contextlib.suppress(ImportError):  # it comes with the views' extras
    import pillow_heif

    pillow_heif.register_heif_opener()


def load_digit(source: str | Path | bytes) -> Tensor:
    """(1, 28, 28) in [0, 1], light on dark, from a picture of one digit.

    A picture of 28×28 is at most inverted. Any other is cropped, fitted into 20×20 and
    centred, as MNIST's were.
    """
    picture = _open(source)
    pixels = _grey(picture)
    if pixels.shape == (28, 28) and EXACT in picture.info:
        return torch.tensor(pixels)[None]
    if np.ptp(pixels) < handwriting.FAINTEST:
        raise ValueError("the picture is blank, or too faint")
    if pixels.shape == (28, 28):
        return torch.tensor(1 - pixels if _ink_is_dark(pixels) else pixels)[None]
    return torch.tensor(handwriting.as_mnist(pixels))[None]


def draw_digit(strokes: Sequence[ArrayLike]) -> Tensor:
    """(1, 28, 28), from a pen's strokes, scaled and centred as MNIST's digits were.

    A stroke is a list of places (right, down), in any unit.
    """
    lines = [np.asarray(stroke, dtype=np.float64) for stroke in strokes]
    if not lines or any(line.shape[1:] != (2,) or not len(line) for line in lines):
        raise ValueError("a drawing needs strokes, each a list of places (right, down)")
    if sum(map(len, lines)) > MAX_PLACES:
        raise ValueError(f"a drawing may have at most {MAX_PLACES:,} places")
    return torch.tensor(handwriting.from_strokes(lines))[None]


def load_photograph(source: str | Path | bytes, side: int = 224) -> Tensor:
    """(3, side, side) in [0, 1]: the picture's largest central square.

    A picture of just that size stays as it is.
    """
    picture = _opaque(_eight_bits(_open(source, "RGB", side)))
    picture = ImageOps.fit(picture, (side, side), Image.Resampling.BICUBIC)
    return torch.tensor(np.asarray(picture)).permute(2, 0, 1).contiguous() / 255


def load_alike(files: Sequence[Path]) -> list[np.ndarray]:
    """Arrays of 8 bits and one shape: (H, W) if no picture has colour, else (H, W, 3).

    Pictures of one size up to 64×64 stay as they are. Others are fitted to that.
    """

    def read(file: Path, white: float | None) -> tuple[np.ndarray, float]:
        with checks.using(file):
            opened = _open(file, "RGB", ALIKE)
            picture = _opaque(_eight_bits(opened, white))
        too_large = max(picture.size) > ALIKE
        return _square(picture) if too_large else np.asarray(picture), _white(opened)

    found = [read(file, None) for file in files]
    # Pictures of more than 8 bits share one scale, so that a dark one stays dark.
    shared = max(white for _, white in found)
    images = [
        read(file, shared)[0] if 0 < white < shared else image
        for file, (image, white) in zip(files, found, strict=True)
    ]
    del found
    if len({image.shape for image in images}) > 1:
        for place, image in enumerate(images):
            images[place] = _square(Image.fromarray(image))
    is_grey = all((image == image[..., :1]).all() for image in images)
    return [image[..., 0] for image in images] if is_grey else images


def suffixes() -> set[str]:
    """Of the files that hold a picture which Pillow opens."""
    kinds = Image.registered_extensions()
    readable = _formats(Path())
    return {".heic"} | {suffix for suffix, kind in kinds.items() if kind in readable}


def true_class(source: str | Path | bytes) -> int | None:
    """The class that `to_png` was told the picture shows, if any."""
    note = str(_open(source).info.get(TRUE_CLASS, ""))
    return int(note) if note.isdecimal() and len(note) < 10 else None


def to_png(image: Tensor, label: int | None = None) -> bytes:
    """A grey (1, H, W) or colour (3, H, W) image in [0, 1], rounded to 256 levels.

    The file keeps its true class.

    Rounding can undo an adversarial example: `attacks.rounded` gives one that survives
    it.
    """
    notes = PngImagePlugin.PngInfo()
    notes.add_text(EXACT, "exact")
    if label is not None:
        notes.add_text(TRUE_CLASS, str(int(label)))
    return _saved(image, "PNG", pnginfo=notes)


def to_jpeg(image: Tensor, quality: int = 75) -> bytes:
    """Such an image as a JPEG file, of a quality from 1 to 100."""
    if not 1 <= quality <= 100:
        raise ValueError(f"the quality must be from 1 to 100, not {quality}")
    return _saved(image, "JPEG", quality=int(quality))


def _saved(image: Tensor, kind: str, **options: Any) -> bytes:
    if image.ndim != 3 or len(image) not in (1, 3):
        raise ValueError(
            "the image must have the shape (1, H, W) or (3, H, W), not "
            f"{tuple(image.shape)}"
        )
    levels = (255 * image).round()
    if not 0 <= levels.min() <= levels.max() <= 255:
        raise ValueError(
            f"pixels must lie from 0 to 1, not from {image.min():.3g} to "
            f"{image.max():.3g}"
        )
    file = io.BytesIO()
    pixels = levels.byte().permute(1, 2, 0).squeeze(2).numpy(force=True)
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


def _formats(source: str | Path | bytes) -> list[str]:
    Image.init()
    if isinstance(source, bytes):
        return [kind for kind in FORMATS if kind in Image.OPEN]
    # EPS is a program. Of the others, Pillow only knows the header.
    unread = ("EPS", "BUFR", "GRIB", "HDF5", "MPEG", "WMF")
    return [kind for kind in Image.ID if kind not in unread]


def _open(source: str | Path | bytes, mode: str = "L", side: int = SIDE) -> Image.Image:
    """Decoded, and upright."""
    content = io.BytesIO(paths.read_bytes(source, MAX_MEGABYTES))
    try:
        with Image.open(content, formats=_formats(source)) as picture:
            if picture.width * picture.height > MAX_MEGAPIXELS * 1e6:
                raise Image.DecompressionBombError
            if picture.format in ("JPEG", "MPO"):
                picture.draft(mode, (2 * side, 2 * side))  # a JPEG can be decoded small
            picture.info["deep colour"] = "RGB;16" in str(picture.tile)
            picture.load()
    except Image.DecompressionBombError:
        raise ValueError(
            f"the picture has more than the limit of {MAX_MEGAPIXELS} megapixels"
        ) from None
    except (
        OSError,
        SyntaxError,
        EOFError,
        ValueError,
        RuntimeError,
        struct.error,
    ) as error:
        raise ValueError(
            "the file is cut short, or is not a picture such as a PNG or a JPEG"
            + ("" if "HEIF" in Image.OPEN else " (HEIC needs the package pillow-heif)")
        ) from error
    # Damaged EXIF: leave it as it is.
    with contextlib.suppress(struct.error, SyntaxError, TypeError, ValueError):
        ImageOps.exif_transpose(picture, in_place=True)
    return picture


def _deep_levels(picture: Image.Image) -> np.ndarray | None:
    """The pixels, if they have more than 8 bits, which a conversion would clip."""
    if picture.info.get("deep colour"):  # Pillow has kept only the upper 8 bits
        return np.asarray(picture).astype(np.uint16) << 8
    return np.asarray(picture) if picture.mode[0] in "IF" else None


def _white(picture: Image.Image) -> float:
    """What is white in the fewest usual bits that hold it. 0 if it has only 8."""
    levels = _deep_levels(picture)
    if levels is None:
        return 0
    if not 0 <= levels.min() <= levels.max() <= WHITES[-1]:
        raise ValueError(f"its pixels must lie from 0 to {WHITES[-1]:,}")
    if picture.mode == "F" and levels.max() <= 1:
        return 1
    return next(white for white in WHITES if white >= max(255, int(levels.max())))


def _eight_bits(picture: Image.Image, white: float | None = None) -> Image.Image:
    levels = _deep_levels(picture)
    if levels is None:
        return picture
    white = white or _white(picture)
    scaled = (255 * levels).round() if white == 1 else levels // ((white + 1) // 256)
    return Image.fromarray(scaled.astype(np.uint8))


def _opaque(picture: Image.Image) -> Image.Image:
    """In RGB. What is transparent becomes white, or black behind light ink."""
    if not picture.has_transparency_data:
        return picture.convert("RGB")
    picture = picture.convert("RGBA")
    grey, opacity = np.asarray(picture.convert("LA")).transpose(2, 0, 1)
    shade = "black" if _paper(grey / np.float32(255), opacity) == 0 else "white"
    ground = Image.new("RGBA", picture.size, shade)
    return Image.alpha_composite(ground, picture).convert("RGB")


def _square(picture: Image.Image) -> np.ndarray:
    return np.asarray(ImageOps.fit(picture, (ALIKE, ALIKE), Image.Resampling.BICUBIC))


def _grey(picture: Image.Image) -> np.ndarray:
    """In [0, 1], and at most SIDE pixels a side."""
    picture = _eight_bits(picture)
    picture = picture.convert("LA" if picture.has_transparency_data else "L")
    picture.thumbnail((SIDE, SIDE))
    grey, opacity = (
        np.asarray(picture.convert("LA"), dtype=np.float32).transpose(2, 0, 1) / 255
    )
    return opacity * grey + (1 - opacity) * _paper(grey, opacity)


def _paper(grey: np.ndarray, opacity: np.ndarray) -> float:
    """The shade for transparency: a sheet's own, or else one unlike the ink."""
    opaque = opacity > opacity.max() / 2
    visible = grey[opaque]
    if not visible.size:
        return 1.0
    is_a_sheet = (
        np.ptp(visible) > 0.2
        and visible.size > 0.5 * opaque.any(0).sum() * opaque.any(1).sum()
    )
    return float(np.median(visible)) if is_a_sheet else float(visible.mean() < 0.5)


def _ink_is_dark(pixels: np.ndarray) -> bool:
    """There is less ink than paper. Where that is a close call, the border is paper."""
    dark = pixels < np.quantile(pixels, [0.0005, 0.9995]).mean()
    border = np.r_[dark[0], dark[-1], dark[:, 0], dark[:, -1]]
    return bool((dark if abs(dark.mean() - 0.5) > 0.15 else border).mean() < 0.5)
