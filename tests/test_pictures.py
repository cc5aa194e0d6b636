import contextlib
import io
import struct
import zlib

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from strokes import STROKES
from teachkit import metrics, pictures


def saved(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def enlarged(image):
    """Ten times the size, off centre on a wide sheet; as ink from 0 to 1."""
    large = Image.fromarray(image[0].numpy()).resize(
        (280, 280), Image.Resampling.BILINEAR
    )
    return np.pad(np.asarray(large), ((20, 150), (300, 40)))


def grey(pixels):
    return Image.fromarray((255 * pixels).astype(np.uint8))


def turned(ink):
    notes = Image.Exif()
    notes[0x0112] = 6
    return saved(grey(1 - ink).rotate(90, expand=True), "JPEG", exif=notes)


def photo(ink, light, darkness=0.7):
    """`light` gives each pixel's share of the full light, from its place: across and
    down, each from 0 to 1.
    """
    down, across = np.mgrid[0 : 1 : ink.shape[0] * 1j, 0 : 1 : ink.shape[1] * 1j]
    grain = np.random.default_rng(0).normal(0, 0.015, ink.shape)
    return saved(
        grey((0.85 * light(across, down) * (1 - darkness * ink) + grain).clip(0, 1)),
        "JPEG",
    )


def shadow(beyond, softness=0.01):
    return 1 - 0.25 * (1 + np.tanh(beyond / softness))


def cropped(ink):
    return ink[
        np.ix_(
            *(np.arange(axis.min(), axis.max() + 1) for axis in (ink > 0.3).nonzero())
        )
    ]


def with_a_transparent_margin(ink):
    return saved(
        Image.merge("LA", [grey(np.pad(1 - ink, 60)), grey(np.pad(1 + 0 * ink, 60))])
    )


STYLES = {
    "a shadow in a corner": lambda ink: photo(ink, lambda x, y: shadow(0.5 - x - y)),
    "a shadow over half of the digit": lambda ink: photo(
        ink, lambda x, y: shadow(x - 0.7)
    ),
    "a soft shadow, and pencil": lambda ink: photo(
        ink, lambda x, y: shadow(0.15 - abs(x + y - 0.9), 0.05), 0.4
    ),
    "a strip of desk": lambda ink: photo(
        ink, lambda x, y: np.where(y + 0.1 * x > 0.88, 0.2, 1)
    ),
    "desk all round": lambda ink: photo(
        np.pad(ink, 90),
        lambda x, y: np.where(np.maximum(abs(x - 0.55), abs(y - 0.45)) > 0.37, 0.25, 1),
    ),
    "cropped to the ink": lambda ink: saved(grey(1 - cropped(ink))),
    "a transparent margin": with_a_transparent_margin,
    "HEIC": lambda ink: saved(grey(1 - ink[::3, ::3]).convert("RGB"), "HEIF"),
    "light on dark": lambda ink: saved(grey(ink)),
    "dark on light": lambda ink: saved(grey(1 - ink).convert("RGB"), "JPEG"),
    "a dim, unevenly lit photo": lambda ink: saved(
        grey(np.linspace(0.3, 0.55, ink.shape[1]) * (1 - 0.7 * ink)), "JPEG"
    ),
    "darker corners": lambda ink: saved(
        grey((1 - 0.8 * ink) * (0.8 - 0.2 * np.linspace(-1, 1, ink.shape[1]) ** 2))
    ),
    "in a frame": lambda ink: saved(grey(np.pad(1 - ink, 4))),
    "black on transparent": lambda ink: saved(
        Image.merge("LA", [grey(0 * ink), grey(ink)])
    ),
    "white on transparent": lambda ink: saved(
        Image.merge("LA", [grey(0 * ink + 1), grey(ink)])
    ),
    "16 bits": lambda ink: saved(
        Image.fromarray((60_000 - 50_000 * ink).astype(np.uint16))
    ),
    "a phone on its side": turned,
}


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
def test_the_model_reads_pictures_as_people_make_them(digits, lenet, style):
    x = torch.stack(
        [
            pictures.load_digit(STYLES[style](enlarged(image)))
            for image in digits.x_test[:10]
        ]
    )
    # Where a shadow's edge crosses the digit, it thins the strokes along it.
    least = 0.7 if "pencil" in style or "half" in style else 0.9
    assert (
        x.min() >= 0
        and x.max() <= 1
        and metrics.evaluate(lenet, x, digits.y_test[:10]).accuracy >= least
    )


def deep_colour_png(levels):
    """Pillow writes no colour PNG of 16 bits."""

    def chunk(content):
        size = struct.pack(">I", len(content) - 4)
        return size + content + struct.pack(">I", zlib.crc32(content))

    header = struct.pack(">IIBBBBB", *levels.shape[::-1], 16, 2, 0, 0, 0)
    rows = b"".join(b"\0" + row.repeat(3).astype(">u2").tobytes() for row in levels)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_a_16_bit_file_is_scaled_by_the_bits_that_it_uses(digits, bits):
    image = digits.x_test[3]
    levels = ((2**bits - 1) * image[0].numpy()).round().astype(np.uint16)
    for kind in ("PNG", "TIFF"):
        found = pictures.load_digit(saved(Image.fromarray(levels), kind))
        assert found.allclose(image, atol=0.01)
    if bits >= 12:
        assert pictures.load_digit(deep_colour_png(levels)).allclose(image, atol=0.07)


def test_a_fine_pen_is_thickened(lenet):
    sheet = Image.new("L", (900, 700), 255)
    ImageDraw.Draw(sheet).line([(300, 150), (600, 150), (420, 600)], fill=0, width=4)
    digit = pictures.load_digit(saved(sheet))
    assert lenet(digit[None]).argmax() == 7 and digit.sum() > 35


def test_a_phones_48_megapixels_are_read(lenet):
    sheet = Image.new("L", (8000, 6000), 220)
    ImageDraw.Draw(sheet).line(
        [(3000, 1500), (5000, 1500), (3800, 4600)], fill=30, width=60
    )
    assert lenet(pictures.load_digit(saved(sheet, "JPEG"))[None]).argmax() == 7


def test_damaged_exif_does_not_hide_the_picture(digits):
    sheet = grey(1 - enlarged(digits.x_test[7])[::4, ::4])
    notes = Image.Exif()
    notes.update({0x0112: 1, 0x010F: "a phone"})
    for kind in ("JPEG", "PNG", "WEBP"):
        whole = pictures.load_digit(saved(sheet, kind))
        for length in range(7, len(notes.tobytes()), 3):
            assert pictures.load_digit(
                saved(sheet, kind, exif=notes.tobytes()[:length])
            ).equal(whole)


@given(
    st.sampled_from(["PNG", "JPEG", "GIF", "BMP", "WEBP"]),
    st.integers(0, 400),
    st.binary(min_size=1, max_size=4),
)
def test_a_damaged_file_gives_a_digit_or_a_message(kind, place, damage):
    content = saved(grey(np.pad(np.ones((20, 3)), 10)), kind)
    with contextlib.suppress(ValueError):
        digit = pictures.load_digit(
            content[:place] + damage + content[place + len(damage) :]
        )
        assert digit.shape == (1, 28, 28) and 0 <= digit.min() <= digit.max() <= 1


def test_a_saved_picture_keeps_its_true_class():
    image = torch.rand(1, 28, 28)
    assert [
        pictures.true_class(pictures.to_png(image, label)) for label in (0, 3, None)
    ] == [0, 3, None]


def test_a_small_picture_is_only_inverted(digits):
    assert pictures.load_digit(saved(grey(1 - digits.x_test[3, 0].numpy()))).allclose(
        digits.x_test[3], atol=1.01 / 255
    )


def test_a_saved_image_reads_back_the_same_however_bright():
    image = 0.6 + 0.4 * torch.rand(1, 28, 28)
    image[0, 5:20, 5:20] = 0
    assert (
        pictures.load_digit(pictures.to_png(image)) - image
    ).abs().max() <= 0.501 / 255


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"hello", "not a picture"),
        (lambda: saved(Image.effect_noise((99, 99), 50))[:500], "cut short"),
        (lambda: saved(Image.new("L", (50, 50), 255)), "blank"),
        (lambda: saved(grey(np.pad(np.ones((60, 60)), 90))), "mostly ink"),
        (lambda: saved(Image.new("1", (9000, 9000))), "65 megapixels"),
        (lambda: bytes(21 * 2**20), "20 MB"),
    ],
)
def test_a_bad_picture_names_the_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        pictures.load_digit(make())


@pytest.mark.parametrize("digit", range(10))
def test_a_drawn_digit_is_placed_as_in_mnist_and_is_read(lenet, digit):
    image = pictures.draw_digit(STROKES[digit])
    rows, columns = image[0].nonzero().T
    assert max(rows.max() - rows.min(), columns.max() - columns.min()) + 1 == 20
    for ink in (image[0].sum(0), image[0].sum(1)):
        assert abs((ink * torch.arange(28)).sum() / ink.sum() - 14) <= 0.5
    assert lenet(image[None]).argmax() == digit
    in_a_corner = [3 + np.array(stroke) / 4 for stroke in STROKES[digit]]
    assert torch.allclose(pictures.draw_digit(in_a_corner), image, atol=0.1)


@pytest.mark.parametrize(
    ("strokes", "cause"),
    [
        ([], "needs strokes"),
        ([[(1, 2, 3)]], "needs strokes"),
        ([[(5, 5)]], "mere dot"),
        ([[(0, 0), (np.nan, 1)]], "not finite"),
        ([[(0, 0), (1, 1)] * 3000], "at most 5,000"),
    ],
)
def test_a_bad_drawing_is_named(strokes, cause):
    with pytest.raises(ValueError, match=cause):
        pictures.draw_digit(strokes)
