"""What is taken, what is refused, and what is left as it was."""

import itertools
import math
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from scipy import stats
from torch import nn

from helpers import linear, linear_problem
from teachkit import certify, models, objectives, training

METHODS = pytest.mark.parametrize("method", certify.METHODS)


@METHODS
def test_the_model_and_the_random_state_are_left_alone(method):
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Dropout()).double()
    x = torch.rand(5, 3).double()
    state = torch.get_rng_state()
    with torch.inference_mode():
        found = certify.certify(model, x, [0] * 5, eps=0.1, method=method)
    assert model[1].training and not model[1].running_mean.any()
    assert torch.get_rng_state().equal(state) and found.margin.dtype == torch.float64
    empty = certify.certify(model, x[:0], [], eps=0.1, method=method)
    assert empty.certified.shape == (0,) and math.isnan(empty.accuracy)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"eps": -1}, "eps"),
        ({"method": "crown"}, "one of interval"),
        ({"time_limit": math.nan}, "time_limit"),
        ({"bounds": (0.6, 1)}, "outside bounds"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        certify.certify(*linear_problem()[:3], **{"eps": 0.1} | options)


def test_smoothing_a_linear_model_finds_nearly_its_true_distance():
    x = torch.tensor([[0.3, 0.0], [0.6, 9.0], [-0.5, 0.0], [0.0, 0.0], [50.0, 0.0]])
    model = linear([[1, 0], [0, 0]])
    found = certify.smooth(model, x, [0] * 5, sigma=0.5, draws=20_000)
    assert found.predictions.tolist() == [0, 0, 1, -1, 0]
    assert (found.radius[:2] < x[:2, 0]).all()
    assert (found.radius[:2] > x[:2, 0] - 0.04).all()
    # If every draw agrees, the bound on p is risk^(1/draws).
    largest = 0.5 * stats.norm.ppf(0.001 ** (1 / 20_000))
    assert found.radius[2:].tolist() == pytest.approx([0, 0, largest])
    assert found.accuracy_at(0.4) == 0.4


def test_smoothing_refuses_too_few_draws_to_certify_anything():
    problem = linear([[1], [0]]), torch.tensor([[9.0]]), [0]
    assert certify.smooth(*problem, sigma=1, draws=10).radius > 0
    with pytest.raises(ValueError, match="at least 10"):
        certify.smooth(*problem, sigma=1, draws=9)


def test_smoothing_says_that_x_must_be_a_tensor():
    with pytest.raises(ValueError, match="must be a torch tensor"):
        certify.smooth(linear([[1], [0]]), [[9.0]], [0], sigma=1)


def test_smoothing_is_wrong_no_more_often_than_its_risk():
    x = torch.full((300, 1), 0.5)
    options = {"sigma": 1, "draws": 100, "risk": 0.2}
    found = certify.smooth(linear([[1], [0]]), x, [0] * 300, **options)
    assert 0.05 < found.accuracy_at(0.5) < 0.25


@pytest.mark.parametrize(("done", "eps", "kappa"), [(0.25, 0.1, 0.75), (0.9, 0.2, 0.5)])
def test_the_certified_objective_on_a_line(done, eps, kappa):
    """The margin is 2·x, so at x = 0.5 the worst one is 1 − 2·ε."""
    objective = objectives.Certified(objectives.CrossEntropy(), eps=0.2, ramp=0.5)
    objective.before_step(done, None)
    loss = objective(linear([[1], [-1]]), torch.tensor([[0.5]]), torch.tensor([0]))
    clean, worst = (math.log1p(math.exp(-margin)) for margin in (1, 1 - 2 * eps))
    assert loss.item() == pytest.approx(kappa * clean + (1 - kappa) * worst)


@pytest.mark.integration
def test_certified_training_proves_what_plain_training_does_not(digits):
    recipe = training.Recipe.for_data(
        "digits", loss="certified", eps=0.2, width=4, epochs=3
    )
    proved = [
        certify.certify(
            training.train(digits, each).model,
            digits.x_test,
            digits.y_test,
            eps=0.2,
            method="interval",
        ).accuracy
        for each in (recipe.baseline(), recipe)
    ]
    assert proved[0] + 0.3 < proved[1]


def test_training_bounds_use_the_batchs_own_statistics():
    """At ε = 0 they are the margins of the model in train mode, gradients included."""
    model = models.ResNet18(3, width=2).double()
    model.stem[1].eval()  # a frozen layer keeps its running statistics
    x = torch.rand(6, 3, 16, 16).double()
    y = torch.arange(6) % 3
    found = certify.worst_margins(model, x, y, 0.0, (0, 1))
    assert not model.blocks[0].first[1].running_mean.any()
    assert model.training and not model.stem[1].training
    logits = model(x)
    expected = logits.gather(1, y[:, None]) - logits
    torch.testing.assert_close(found, expected)
    ours, theirs = (
        torch.autograd.grad(margins.square().sum(), list(model.parameters()))
        for margins in (found, expected)
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


def test_training_bounds_follow_weights_that_forward_works_out():
    layer = nn.utils.parametrizations.weight_norm(nn.Linear(2, 2))
    margins = certify.worst_margins(
        layer, torch.rand(3, 2), torch.arange(3) % 2, 0.1, None
    )
    margins.sum().backward()
    assert all(weight.grad.any() for weight in layer.parameters())


def test_samples_are_bounded_in_batches_that_change_no_result(monkeypatch):
    model, x, y, _ = linear_problem()
    done = []
    whole = certify.certify(model, x, y, eps=0.01)
    monkeypatch.setitem(certify.certificates.VALUES_AT_ONCE, "linear", 1)
    parts = certify.certify(
        model, x, y, eps=0.01, progress=lambda share, _: done.append(share)
    )
    assert done == [row / len(x) for row in range(len(x))]
    torch.testing.assert_close(parts.margin, whole.margin)


def test_progress_is_told_the_time_left(monkeypatch):
    seconds = itertools.count(0, 10)  # each sample takes ten
    clock = SimpleNamespace(monotonic=lambda: max(0, next(seconds) - 10))
    monkeypatch.setattr(certify.certificates, "time", clock)
    monkeypatch.setitem(certify.certificates.VALUES_AT_ONCE, "linear", 1)
    texts = []
    problem = linear_problem(count=3)[:3]
    certify.certify(*problem, eps=0.01, progress=lambda _, text: texts.append(text))
    assert texts[1:] == ["linear bounds, 00:20 left", "linear bounds, 00:10 left"]


def test_a_misclassified_sample_gets_no_linear_pass(monkeypatch):
    margins = mock.Mock(wraps=certify.linear.margins)
    monkeypatch.setattr(certify.linear, "margins", margins)
    model, x, y, _ = linear_problem()
    y[:20] = 1 - y[:20]
    found = certify.certify(model, x, y, eps=0)
    assert found.certified.tolist() == [False] * 20 + [True] * 4
    assert [len(call.args[2]) for call in margins.call_args_list] == [4]


def test_sparse_rows_give_the_bounds_of_dense_ones(lenet, digits, monkeypatch):
    problem = lenet, digits.x_test[:1], digits.y_test[:1]
    dense_rows = mock.Mock(wraps=certify.linear.lower_bound)
    monkeypatch.setattr(certify.linear, "lower_bound", dense_rows)
    sparse = certify.certify(*problem, eps=0.02).margin
    few = dense_rows.call_count
    monkeypatch.setattr(certify.linear, "FULL", 0)
    torch.testing.assert_close(certify.certify(*problem, eps=0.02).margin, sparse)
    assert dense_rows.call_count > 5 * few
