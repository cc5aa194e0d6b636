import io

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from teachkit import metrics, pictures


def saved(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def enlarged(image):
    """Ten times the size, off centre on a wide sheet; as ink from 0 to 1."""
    large = Image.fromarray(image[0].numpy()).resize((280, 280), Image.Resampling.BILINEAR)
    return np.pad(np.asarray(large), ((20, 150), (300, 40)))


def grey(pixels):
    return Image.fromarray((255 * pixels).astype(np.uint8))


def turned(ink):
    notes = Image.Exif()
    notes[0x0112] = 6
    return saved(grey(1 - ink).rotate(90, expand=True), "JPEG", exif=notes)


STYLES = {
    "light on dark": lambda ink: saved(grey(ink)),
    "dark on light": lambda ink: saved(grey(1 - ink).convert("RGB"), "JPEG"),
    "a dim, unevenly lit photo": lambda ink: saved(
        grey(np.linspace(0.3, 0.55, ink.shape[1]) * (1 - 0.7 * ink)), "JPEG"
    ),
    "darker corners": lambda ink: saved(grey((1 - 0.8 * ink) * (0.8 - 0.2 * np.linspace(-1, 1, ink.shape[1]) ** 2))),
    "in a frame": lambda ink: saved(grey(np.pad(1 - ink, 4))),
    "black on transparent": lambda ink: saved(Image.merge("LA", [grey(0 * ink), grey(ink)])),
    "white on transparent": lambda ink: saved(Image.merge("LA", [grey(0 * ink + 1), grey(ink)])),
    "16 bits": lambda ink: saved(Image.fromarray((60_000 - 50_000 * ink).astype(np.uint16))),
    "a phone on its side": turned,
}


@pytest.mark.parametrize("style", STYLES)
def test_the_model_reads_pictures_as_people_make_them(digits, lenet, style):
    x = torch.stack([pictures.load_digit(STYLES[style](enlarged(image))) for image in digits.x_test[:20]])
    assert x.min() >= 0 and x.max() <= 1 and metrics.evaluate(lenet, x, digits.y_test[:20]).accuracy >= 0.9


def test_a_fine_pen_is_thickened(lenet):
    sheet = Image.new("L", (900, 700), 255)
    ImageDraw.Draw(sheet).line([(300, 150), (600, 150), (420, 600)], fill=0, width=4)
    digit = pictures.load_digit(saved(sheet))
    assert lenet(digit[None]).argmax() == 7 and digit.sum() > 35


def test_a_small_picture_is_only_inverted(digits):
    assert pictures.load_digit(saved(grey(1 - digits.x_test[3, 0].numpy()))).allclose(digits.x_test[3], atol=1.01 / 255)


def test_a_saved_image_reads_back_the_same_however_bright():
    image = 0.6 + 0.4 * torch.rand(1, 28, 28)
    image[0, 5:20, 5:20] = 0
    assert (pictures.load_digit(pictures.to_png(image)) - image).abs().max() <= 0.501 / 255


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"hello", "not one of PNG"),
        (lambda: saved(Image.effect_noise((99, 99), 50))[:500], "cut short"),
        (lambda: saved(Image.new("L", (50, 50), 255)), "blank"),
        (lambda: saved(grey(np.pad(np.ones((60, 60)), 90))), "mostly ink"),
        (lambda: saved(Image.new("1", (6000, 6000))), "25 megapixels"),
        (lambda: bytes(11 * 2**20), "10 MB"),
    ],
)
def test_a_bad_picture_names_the_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        pictures.load_digit(make())
