"""Pictures as tensors, a digit made to look like MNIST's, and tensors as files."""

import contextlib
import io
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
import torch
from numpy.typing import ArrayLike
from PIL import Image, ImageOps, PngImagePlugin
from torch import Tensor

from teachkit._support import handwriting, paths

MAX_MEGABYTES = 20
MAX_MEGAPIXELS = 65
MAX_PLACES = 5000  # on all the strokes of a drawing
FORMATS = ("PNG", "JPEG", "HEIF", "BMP", "GIF", "WEBP")
SIDE = 280  # pixels: a picture is shrunk to this before the digit is looked for
EXACT = "teachkit"  # a PNG file with this note is already what the model should see
TRUE_CLASS = "teachkit true class"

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
    """(3, side, side) in [0, 1]: the picture's largest central square, on white.

    A picture of just that size stays as it is.
    """
    picture = ImageOps.fit(
        in_colour(source, side), (side, side), Image.Resampling.BICUBIC
    )
    return torch.tensor(np.asarray(picture)).permute(2, 0, 1).contiguous() / 255


def in_colour(source: str | Path | bytes, side: int) -> Image.Image:
    """Upright, in RGB. It may come out smaller, though never below twice `side`."""
    picture = _eight_bits(_open(source, "RGB", side)).convert("RGBA")
    white = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(white, picture).convert("RGB")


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


def _open(source: str | Path | bytes, mode: str = "L", side: int = SIDE) -> Image.Image:
    """Decoded, and upright."""
    content = io.BytesIO(paths.read_bytes(source, MAX_MEGABYTES))
    try:
        with Image.open(content, formats=FORMATS) as picture:
            if picture.width * picture.height > MAX_MEGAPIXELS * 1e6:
                raise Image.DecompressionBombError
            if picture.format in ("JPEG", "MPO"):
                picture.draft(mode, (2 * side, 2 * side))  # a JPEG can be decoded small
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
            f"the file is cut short, or is not one of {', '.join(FORMATS)}"
        ) from error
    # Damaged EXIF: leave it as it is.
    with contextlib.suppress(struct.error, SyntaxError, TypeError, ValueError):
        ImageOps.exif_transpose(picture, in_place=True)
    return picture


def _eight_bits(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I"):  # 16 bits, which a conversion would clip
        return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    return picture


def _grey(picture: Image.Image) -> np.ndarray:
    """In [0, 1], and at most SIDE pixels a side."""
    picture = _eight_bits(picture)
    picture = picture.convert("LA" if picture.has_transparency_data else "L")
    picture.thumbnail((SIDE, SIDE))
    grey, opacity = (
        np.asarray(picture.convert("LA"), dtype=np.float32).transpose(2, 0, 1) / 255
    )
    return opacity * grey + (1 - opacity) * _paper(grey, opacity > 0.5)


def _paper(grey: np.ndarray, opaque: np.ndarray) -> float:
    """The shade for transparency: a sheet's own, or else one unlike the ink."""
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
