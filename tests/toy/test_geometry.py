import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from helpers import Function, linear, linear_problem
from teachkit import toy
from teachkit.toy.trials import REGION


def clip(polygon, line):
    """The part of a convex polygon, in homogeneous coordinates, where line·(x, y, 1) ≥
    0.
    """
    kept = []
    for start, end in zip(polygon, np.roll(polygon, -1, 0), strict=True):
        here = line @ start
        there = line @ end
        kept += [start] * int(here >= 0)
        if here * there < 0:
            kept.append(start + (end - start) * here / (here - there))
    return np.array(kept)


def exact_distances(net, x, y):
    """With no grid: cut the plane into the cells on which the net is linear, and each
    cell by class.
    """
    hidden, output = (
        torch.cat([layer.weight, layer.bias[:, None]], 1).double().numpy()
        for layer in net.children()
    )
    cells = [np.array([[-3, -3, 1], [3, -3, 1], [3, 3, 1], [-3, 3, 1.0]])]
    for unit in hidden:
        cells = [
            part
            for cell in cells
            for side in (unit, -unit)
            if len(part := clip(cell, side)) > 2
        ]
    outlines = [[] for _ in output]
    for cell in cells:
        logits = output @ np.vstack(
            [hidden * (hidden @ cell.mean(0) > 0)[:, None], [0, 0, 1]]
        )
        for label, own in enumerate(logits):
            piece = cell
            for other in logits:
                piece = clip(piece, own - other)
            for start, end in zip(piece, np.roll(piece, -1, 0), strict=True):
                outlines[label].append(
                    np.linspace(
                        start, end, 2 + int(1000 * np.linalg.norm(end - start))
                    )[:, :2]
                )
    distances = {"l2": np.zeros(len(x)), "linf": np.zeros(len(x))}
    for label in range(len(output)):
        others = KDTree(
            np.vstack(
                [
                    edge
                    for other, edges in enumerate(outlines)
                    if other != label
                    for edge in edges
                ]
            )
        )
        rows = ((y == label) & (net(x).argmax(1) == y)).numpy()
        distances["l2"][rows], distances["linf"][rows] = (
            others.query(x[rows], p=p)[0] for p in (2, np.inf)
        )
    return distances


@pytest.mark.parametrize(
    "setup",
    [
        toy.Setup(),
        toy.Setup("moons", noise=0.1),
        toy.Setup("bands"),
        toy.Setup("blobs", n_classes=6),
    ],
    ids=str,
)
@pytest.mark.slow
def test_distances_are_within_a_hundredth_of_the_exact_ones(setup):
    trial = toy.trial(setup, alphas=(0.0, 1.0, 8.0))
    for alpha in trial.frames:
        net = trial.sweep.net(alpha)
        for norm, exact in exact_distances(net, trial.x, trial.y).items():
            assert toy.boundary_distance(
                net, trial.x, trial.y, norm
            ).numpy() == pytest.approx(exact, abs=0.01)
            shown = trial.frames[alpha].train_distance[norm]
            assert shown.clip(0, 0.5) == pytest.approx(exact.clip(0, 0.5), abs=0.01)


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize("n_classes", [2, 7])
def test_a_linear_model(norm, n_classes):
    model, x, y, distances = linear_problem(n_classes, shape=(2,))
    torch.testing.assert_close(
        toy.boundary_distance(model, x, y, norm), distances[norm], atol=2e-3, rtol=0
    )


def test_the_regions_own_edge_is_never_taken_for_boundary():
    for angle in np.linspace(0, np.pi, 40):
        normal = torch.tensor([np.cos(angle), np.sin(angle)], dtype=torch.float32)
        x = 0.9 * normal + torch.linspace(-0.85, 0.85, 9)[:, None] * normal.flip(
            0
        ) * torch.tensor([1, -1])
        model = linear(torch.stack([normal, -normal]))
        y = torch.zeros(9).long()
        distance = toy.boundary_distance(
            model, x, y, region=(-1.3, 1.3, -1.3, 1.3), cells=200
        )
        assert distance.tolist() == pytest.approx([0.9] * 9, abs=1e-3)


def test_a_circle():
    model = Function(lambda x: torch.stack([0.5 - x.norm(dim=1), 0 * x[:, 0]], 1))
    x, y = toy.make_data()
    torch.testing.assert_close(
        toy.boundary_distance(model, x, y),
        (x.norm(dim=1) - 0.5).abs(),
        atol=1e-3,
        rtol=0,
    )


def test_zero_where_wrong_and_inf_with_no_boundary_in_the_region():
    model = linear([[0, 0], [1.0, 0]], [5.0, 0])
    x = torch.zeros(2, 2)
    y = torch.tensor([0, 1])
    assert toy.boundary_distance(model, x, y).tolist() == [np.inf, 0]
    assert toy.boundary_distance(
        model, x, y, region=(-6, 6, -1, 1)
    ).tolist() == pytest.approx([5, 0], abs=1e-4)
    assert toy.boundary_distance(model, x[:0], y[:0]).shape == (0,)


def test_a_boundary_just_outside_the_region_is_not_missed():
    # Class 1 is where x > 1.5, inside the region, or y > 0.6, outside it.
    model = Function(
        lambda x: torch.stack([0 * x[:, 0], (x - torch.tensor([1.5, 0.6])).amax(1)], 1)
    )
    distance = toy.boundary_distance(
        model, torch.zeros(1, 2), torch.tensor([0]), region=(-2, 2, -0.5, 0.5)
    )
    assert distance.item() == pytest.approx(0.6, abs=0.01)


@pytest.mark.parametrize("eps", [0.51, -0.1, np.nan])
def test_robust_accuracy_beyond_the_traced_region_is_refused(eps):
    with pytest.raises(ValueError, match=r"from 0 to 0\.5"):
        toy.trial(toy.Setup(width=2), alphas=[0.0]).robust_accuracy(eps)


def test_regions_tile_the_box():
    net = toy.sweep(*toy.make_data("blobs", n_classes=5), [1.0]).net(1.0)
    rings = [ring.T for region in toy.class_regions(net, REGION) for ring in region]
    assert sum(
        (x[:-1] * y[1:] - x[1:] * y[:-1]).sum() / 2 for x, y in rings
    ) == pytest.approx(4 * 3.4, abs=0.01)


@pytest.mark.parametrize(
    "options", [{"norm": "l1"}, {"region": (1, 0, 0, 1)}, {"region": (0, 1)}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        toy.boundary_distance(
            linear(torch.eye(2)), torch.rand(2, 2), torch.tensor([0, 1]), **options
        )
