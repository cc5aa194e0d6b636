"""Figures hold a user's words as text, within the page, and clear of each other."""

from itertools import combinations
from xml.etree import ElementTree

import pytest
import torch
from matplotlib.font_manager import fontManager

from teachkit import experiments, metrics, models, plots, style, toy

AWKWARD = ["bell\x07 and null\x00", "$x^$ <b>&", "long " * 60]


def boundaries(words):
    regions = toy.class_regions(models.ToyNet(), (-2, 2, -2, 2), cells=20)
    return plots.boundaries(
        {"net": regions},
        *toy.make_data(),
        classes=[words, "b"],
        features=[words, "up"],
        eps=0.1,
    )


def bars(words):
    return plots.accuracy_bars({words: {"PGD": 0.5}, "plain": {"PGD": 0.4}})


@pytest.mark.parametrize("draw", [boundaries, bars])
@pytest.mark.parametrize("words", AWKWARD, ids=["control", "markup", "long"])
def test_any_label_gives_a_sound_svg_and_stays_on_the_page(draw, words):
    picture = draw(words)
    assert words[:4] in "".join(
        ElementTree.fromstring(picture.render("svg")).itertext()
    )
    drawn = picture.get_tightbbox()
    assert drawn.x0 >= -0.01 and drawn.x1 <= picture.get_figwidth() + 0.01


@pytest.mark.parametrize(("name", "figure"), [("mnist", "accuracy_0.1")])
def test_the_figures_on_the_bars_do_not_collide(name, figure):
    picture = plots.result_figures(experiments.load(name), figure)[figure]
    picture.draw_without_rendering()
    boxes = [text.get_window_extent() for text in picture.axes[0].texts]
    assert len(boxes) >= 24 and not any(
        a.overlaps(b) for a, b in combinations(boxes, 2)
    )


@pytest.mark.parametrize(
    ("name", "other"), [("mnist", "smoothing"), ("train-page", "tying")]
)
def test_the_bars_of_a_sweep_show_every_loss_once(name, other):
    (picture,) = plots.result_figures(experiments.load(name), "accuracy_0.1").values()
    shown = {text.get_text() for text in picture.legends[0].get_texts()}
    assert shown == {"CE", "α = 1", "GCE", other}


@pytest.mark.filterwarnings("error")  # matplotlib warns of each missing glyph
def test_chinese_names_are_drawn_with_a_font_that_has_them():
    chinese = ("CJK", "YaHei", "Hiragino", "PingFang", "WenQuanYi")
    if not any(part in font.name for font in fontManager.ttflist for part in chinese):
        pytest.skip("needs a Chinese font")
    assert bars("猫").render(dpi=40) != bars("狗").render(dpi=40)


def test_the_map_holds_every_point():
    x = torch.tensor([[-1.5, 1.2], [1.5, -1.2]])
    regions = toy.class_regions(models.ToyNet(), (-2, 2, -2, 2), cells=20)
    (ax,) = plots.boundaries({"net": regions}, x, torch.tensor([0, 1])).axes
    assert all(ax.viewLim.fully_contains(*point) for point in x.tolist())


def test_the_colour_bar_of_no_perturbation_has_no_minus_zero(lenet, digits):
    x = digits.x_test[:1]
    along = metrics.evaluate(lenet, x, digits.y_test[:1])
    svg = plots.attack_story(x[0], x[0], along).render("svg")
    assert not {"-0", "−0"} & set(ElementTree.fromstring(svg).itertext())


def test_long_names_stay_different():
    names = [f"{'x' * 30}{middle}{'y' * 30}{end}" for middle, end in ("a1", "a2", "b2")]
    short = style.distinct(names, 20)
    assert len(set(short)) == 3 and short[0].endswith("y1")
    assert max(map(len, short)) <= 24


def test_gce_has_one_colour_of_its_own_beside_any_models():
    found = set()
    for names in (["CE", "α = 4", "GCE"], ["CE", "α = 4", "α = 1", "GCE"]):
        picture = plots.accuracy_bars({name: {"PGD": 0.5} for name in names})
        colours = [bar.get_facecolor() for bar in picture.axes[0].patches]
        assert len(set(colours)) == len(names)
        found.add(colours[-1])
    assert len(found) == 1
