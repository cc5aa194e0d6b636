import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from teachkit import models, plots, toy
from teachkit.datasets import delimited
from teachkit.toy import drawings

POINTS = st.tuples(st.integers(-150, 150), st.integers(-120, 120), st.integers(0, 9))
DRAWINGS = st.lists(POINTS, min_size=1, max_size=20).map(tuple).map(toy.Drawing)


def loaded(text):
    return toy.Drawing.from_file(text.encode())


@given(DRAWINGS)
def test_a_drawing_comes_back_from_its_link_and_from_its_file(drawing):
    assert toy.Drawing.from_text(str(drawing)) == drawing
    assert loaded(delimited.to_csv(drawing.table).decode()) == drawing


def test_the_longest_drawing_fits_the_link():
    longest = toy.Drawing.of([(-1.5, -1.2, 9)] * drawings.MAX_POINTS)
    assert len(str(longest)) <= drawings.LONGEST_TEXT


def test_a_file_that_a_spreadsheet_saved_again_is_the_same_drawing():
    saved = (
        "\ufeffMy points\r\nLabel;Drawn X;Drawn Y\r\n0;-0,35;1,2\r\n\r\n1;1,000;0\r\n"
    )
    assert str(loaded(saved)) == "-35_120_0.100_0_1"
    assert loaded("x,y,label\n1,2,0\n") is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is not a point"),
        ("1_2", "is not a point"),
        ("151_0_0", "within ±1.5"),
        (".".join(["0_0_0"] * 201), "1 to 200 points"),
    ],
)
def test_a_bad_link_is_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        toy.Drawing.from_text(text)


def test_a_bad_class_is_named():
    with pytest.raises(ValueError, match="whole number from 0 to 9"):
        loaded("drawn x,drawn y,label\n0,0,0.5\n")


def test_every_drawn_point_trains_where_it_is():
    drawing = toy.Drawing.of([(-0.2, 0, 0), (0.2, 0, 1), (1.4, 1, 1)])
    told = []
    trial = toy.trial(
        toy.Setup(),
        drawing,
        alphas=(0, 1, 2),
        first=(0, 2),
        report=lambda done: told.append(list(done)),
    )
    assert torch.allclose(trial.x, torch.tensor([[-0.2, 0], [0.2, 0], [1.4, 1]]))
    assert trial.robust_accuracy(0.1)[0] == 1 > trial.robust_accuracy(0.25)[0]
    assert told == [[0], [0, 2], [0, 2, 1]] and list(trial.frames) == [0, 1, 2]


def test_a_trial_can_be_ended_in_the_middle_of_its_training():
    steps = iter(range(10))
    with pytest.raises(StopIteration):
        toy.trial(toy.Setup(), after_step=steps.__next__, report=pytest.fail)


def test_a_drawings_coarser_grid_gives_the_distances_to_a_hundredth():
    x, y = toy.make_data("moons")
    drawing = toy.Drawing.of(torch.column_stack([x, y]).tolist())
    trial = toy.trial(toy.Setup(), drawing, alphas=(0, 1, 8))
    for alpha in trial.frames:
        fine = toy.boundary_distance(trial.sweep.net(alpha), trial.x, y).numpy()
        assert abs(trial.frames[alpha].train_distance["l2"] - fine).max() < 0.01


@pytest.mark.parametrize(("norm", "order"), [("l2", 2), ("linf", np.inf)])
def test_the_nearest_fooling_point_is_as_near_as_brute_force_finds(norm, order):
    trial = toy.trial(toy.Setup("moons", noise=0.2), alphas=[1.0])
    net = trial.sweep.net(1.0)
    side = torch.linspace(-1.7, 1.7, 681)
    grid = torch.cartesian_prod(side, side)
    answers = net(grid).argmax(1)
    for point in range(0, 60, 3):
        x = trial.x[point]
        found = torch.tensor(toy.nearest_adversarial(trial, 1.0, point, norm))
        least = (grid[answers != trial.y[point]] - x).norm(order, dim=1).min()
        assert net(found[None]).argmax() != trial.y[point]
        assert (found - x).norm(order) == pytest.approx(float(least), abs=0.01)


def test_with_one_class_nothing_fools_the_net():
    trial = toy.trial(toy.Setup(), toy.Drawing.of([(0, 0, 0)]), alphas=[0])
    assert toy.nearest_adversarial(trial, 0, 0) is None


@pytest.mark.parametrize("across", [0.5, 1.4, 1.5])
@pytest.mark.parametrize("up", [0.5, 1.2])
def test_the_figure_holds_all_its_words_whatever_the_points_reach(across, up):
    drawing = toy.Drawing.of([(-across, 0, 0), (0, up, 1)])
    regions = toy.class_regions(models.ToyNet(), (-2, 2, -2, 2), cells=20)
    panels = {"left": regions, "right": regions}
    figure = plots.boundaries(panels, drawing.x, drawing.y, distances=np.ones((2, 2)))
    figure.draw_without_rendering()
    ink = figure.get_tightbbox()
    assert ink.y0 > 0.02 and ink.y1 < figure.get_figheight() - 0.02
