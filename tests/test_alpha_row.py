"""The plane through an image, and the row of nets behind the Train page."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from matplotlib.path import Path

from helpers import linear
from teachkit import alpha_row, datasets, metrics, planes, toy
from teachkit.plots.alpha_row import three_pictures
from teachkit.recipes import Recipe

CPU = torch.device("cpu")
CUDA = torch.device("cuda")


def contains(outlines, place):
    return sum(Path(each).contains_point(place) for each in outlines) % 2 == 1


def image_at(x, plane, eps, place):
    change = torch.tensor([plane["across"], plane["up"]]).T.float() @ place / 100**2
    return (x + eps * change.view_as(x)).clamp(0, 1)


@pytest.mark.parametrize("eps", [0.03, 0.06])
def test_on_a_linear_model_the_nearest_example_is_the_closed_form(eps):
    # Class 1 has the larger logit, but class 2 is nearer: 0.4/(4 × 2) = 0.05.
    weight = torch.tensor([[0.0, 0, 0, 0], [0.5, 0.5, -0.5, -0.5], [2, -2, 2, -2]])
    model = linear(weight, [0.0, -0.2, -0.4])
    plane = planes.plane(model, torch.full((1, 2, 2), 0.5), 0, eps)
    assert plane["nearest"] == {"answer": 2, "distance": pytest.approx(0.05, abs=1e-3)}
    assert plane["up"] == [100, -100, 100, -100]
    assert plane["pgd"]["answer"] == (2 if eps > 0.05 else 0)


def test_the_regions_the_shading_and_the_ball_are_those_of_the_images(lenet, digits):
    x, y = digits.x_test[3], int(digits.y_test[3])
    plane = planes.plane(lenet, x, y, 0.1)
    places = torch.rand(300, 2) * 380 - 140
    images = torch.stack([image_at(x, plane, 0.1, place) for place in places])
    truth = metrics.evaluate(lenet, images, torch.zeros(300))

    regions = {each["class"]: each["outlines"] for each in plane["regions"]}
    answers = truth.predictions.tolist()
    drawn = [
        contains(regions.get(a, []), p) for a, p in zip(answers, places, strict=True)
    ]
    assert len(regions) > 1 and np.mean(drawn) > 0.98
    pale = np.array([contains(plane["unsure"][0], place) for place in places])
    assert pale.any() and np.mean(pale == (truth.confidence < 0.9).numpy()) > 0.95

    distances = (images - x).abs().amax((1, 2, 3))
    inside = torch.tensor([contains([plane["ball"]], place) for place in places])
    assert distances[inside].max() < 0.102 and distances[~inside].min() > 0.098


def test_trying_each_wrong_class_is_exact_on_a_linear_model():
    weight = torch.randn(5, 4)
    model = linear(weight, -0.5 * weight.sum(1))
    x = 0.3 + 0.4 * torch.rand(200, 1, 2, 2)
    logits = model(x).detach()
    y = logits.argmax(1)
    gaps = logits.amax(1, keepdim=True) - logits
    distance = (gaps / (weight[y, None] - weight).abs().sum(2)).nan_to_num(9).amin(1)
    found = alpha_row.each_wrong_class(model, x, y, 0.03, torch.ones(200).bool())
    assert 20 < found.sum() < 180 and found[distance > 0.03].all()
    assert found[distance < 0.03].float().mean() < 0.1


def test_the_device_and_the_cost_decide_how_many_nets_train():
    def alphas(device, data="digits", **changes):
        first, *others = alpha_row.recipes_for(Recipe.for_data(data, **changes), device)
        assert (first.loss, first.eps) == ("ce", 0)
        return [0, *(each.alpha for each in others)]

    assert alphas(CPU) == [0, 0.1, 0.25, 0.5, 1, 2, 4]
    assert alphas(CUDA) == list(toy.ALPHAS) and len(toy.ALPHAS) == 41
    assert 3 in alphas(CPU, alpha=3)
    assert alphas(CPU, "cifar10", alpha=4) == alphas(CUDA, alpha=4, eps=0.1) == [0, 4]
    assert alphas(CPU, loss="ce") == [0]


def test_a_row_is_measured_while_it_trains_and_attacked_afterwards(digits, monkeypatch):
    monkeypatch.setitem(alpha_row.SAMPLES, "digits", 20)
    monkeypatch.setattr(alpha_row, "FIRST", 2)
    monkeypatch.setattr(alpha_row, "MISSED", 0)
    recipe = Recipe.for_data("digits", samples=640, epochs=3, batch_size=32)
    row = alpha_row.Row(digits, [recipe.baseline(), recipe], CPU)
    row.watched = {1}
    views = []
    row.run(stop=lambda: views.append(row.view))

    early = next(view for view in views if view["nets"])
    assert early["epoch"] == 0.5 and list(early["nets"][1]["planes"]) == ["1"]
    assert list(early["nets"][1]["accuracy"]) == ["clean"]
    for net, saved in zip(row.view["nets"], row.checkpoints, strict=True):
        test = metrics.evaluate(saved.model, digits.x_test[:20], digits.y_test[:20])
        expected, _ = np.histogram(test.entropy, alpha_row.BINS, (0, np.log(10)))
        assert net["entropy"] == pytest.approx(expected / 20)
        clean, pgd, targeted = net["accuracy"].values()
        assert test.accuracy == clean > pgd >= targeted
        assert net["attacked"] != net["entropy"] and len(net["planes"]) == 2


def test_a_collapsed_net_gets_no_score(monkeypatch):
    monkeypatch.setattr(alpha_row, "FIRST", 1)
    x = torch.rand(30, 1, 28, 28)
    data = datasets.Dataset("noise", x, torch.zeros(30).long(), x, torch.arange(30) % 3)
    recipe = Recipe(loss="ce", epochs=3, learning_rate=0.1)
    row = alpha_row.Row(data, [recipe, replace(recipe, seed=1)], CPU)
    row.run()
    assert [net["collapsed"] for net in row.view["nets"]] == [True, True]
    assert list(row.view["nets"][0]["accuracy"]) == ["clean"]
    assert three_pictures(row.view, 1, 0, attacked=True).render(dpi=20)


def test_the_stored_run_is_the_default_one_and_shows_pgd_missing_a_boundary(digits):
    view = alpha_row.stored()
    default = Recipe.for_data("digits")
    assert Recipe(**view["made"]["recipe"]) == default
    assert view["made"]["data"] == digits.describe()
    labels = [each.label for each in alpha_row.recipes_for(default, CPU)]
    assert [net["label"] for net in view["nets"]] == labels
    plane = view["nets"][4]["planes"][str(alpha_row.FIRST)]
    truth = view["labels"][alpha_row.FIRST]
    assert plane["pgd"]["answer"] == truth != plane["nearest"]["answer"]
    assert plane["nearest"]["distance"] < view["eps"]
