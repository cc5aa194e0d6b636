"""No proof is false, whatever the data's units and however the model rounds."""

import highspy
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from helpers import linear
from teachkit import certify, losses, models

METHODS = pytest.mark.parametrize("method", certify.METHODS)


def spike(scale):
    """Class 0, except within 0.0008·scale of 0.501·scale. An attack misses that."""
    hidden = linear([[1 / scale]] * 3, [-0.5, -0.501, -0.502])
    output = linear([[0, 0, 0], [5000, -10000, 5000]], [1.0, 0.0])
    return nn.Sequential(hidden, nn.ReLU(), output)


@pytest.mark.parametrize("scale", [4e-9, 1, 4e9, 4e20])
def test_the_solver_gives_the_same_verdicts_in_any_units(scale):
    net = spike(scale)
    options = {"method": "exact", "bounds": None}
    found = certify.certify(net, torch.zeros(1, 1), [0], eps=scale, **options)
    assert not found.certified and not found.undecided
    assert net(found.adversarial).argmax() == 1
    near = certify.certify(net, torch.zeros(1, 1), [0], eps=0.5001 * scale, **options)
    assert near.certified and near.margin < 0.5


def test_coefficients_that_the_solver_would_ignore_still_count():
    """1 + ReLU(a) − ReLU(a) falls below 0 only through 2,000 tiny weights."""
    weight = torch.zeros(3, 2001)
    weight[:2, 0] = 1
    weight[1, 1:] = 9e-10
    net = nn.Sequential(linear(weight), nn.ReLU(), linear([[1, 0, 0], [0, 1, 0]]))
    net[2][1].bias.data[0] = 1e-6
    x = torch.zeros(1, 2001).double()
    assert net.double()(x + 1).argmax() == 1
    assert not certify.certify(
        net, x, [0], eps=1, method="exact", bounds=None
    ).certified


@pytest.mark.parametrize("call", ["addRows", "run"])
def test_a_warning_of_the_solvers_leaves_a_sample_undecided(call, monkeypatch):
    def decide():
        hidden = linear([[1], [-1], [1], [-1]])
        output = linear([[1, 1, 0, 0], [0, 0, 1, 1]], [0.5, 0.0])
        net = nn.Sequential(hidden, nn.ReLU(), output)
        x = torch.zeros(1, 1)
        return certify.certify(net, x, [0], eps=1, method="exact", bounds=None)

    real = getattr(highspy.Highs, call)

    def warn(*arguments):
        real(*arguments)
        return highspy.HighsStatus.kWarning

    assert decide().certified
    monkeypatch.setattr(highspy.Highs, call, warn)
    assert decide().undecided


def lowest_margin(net, x, y, eps, points):
    """On a grid over each square, in the model's own arithmetic."""
    grid = torch.cartesian_prod(*[torch.linspace(-eps, eps, points, dtype=x.dtype)] * 2)
    near = (x[:, None] + grid).flatten(0, 1)
    margins = losses.margin(net(near), y.repeat_interleave(len(grid)))
    return margins.detach().view(len(x), -1).amin(1)


def on_a_map(centre, spread, count, form, dtype=torch.float32):
    """A net for points near the centre. It standardises them in one of three ways."""
    x = torch.tensor(centre) + spread * (2 * torch.rand(count, 2) - 1)
    net = models.MLP(width=6, seed=int(torch.randint(1000, ())))
    net.centre.copy_(torch.tensor(centre))
    net.spread.fill_(spread)
    if form == "BatchNorm":
        first = nn.BatchNorm1d(2, eps=1e-30)
        first.running_mean, first.running_var = net.centre, net.spread**2
        net = nn.Sequential(first, *net).eval()
    if form == "in the weights":
        net[0].weight.data /= spread
        net[0].bias.data -= net[0].weight.data @ net.centre
        net = nn.Sequential(*net)
    net, x = net.to(dtype), x.to(dtype)
    net[-1].bias.data -= net(x).median(0).values  # so that the boundary runs through
    return net, x, net(x).argmax(1)


FORMS = ("subtracted", "BatchNorm", "in the weights")


@pytest.mark.parametrize("method", ["interval", "linear"])
@pytest.mark.parametrize("form", FORMS)
def test_latitudes_and_longitudes(method, form):
    net, x, y = on_a_map((37.77, -122.42), 0.002, 1500, form)
    found = certify.certify(net, x, y, eps=1e-4, method=method, bounds=None)
    assert (found.margin <= lowest_margin(net, x, y, 1e-4, 9)).all()
    assert found.accuracy > 0.2


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    power=st.integers(-9, 12),
    shift=st.sampled_from([0, 1, -30, 1e3, -1e5, 3e6]),
    eps=st.sampled_from([0, 0.01, 0.1, 0.5]),
    form=st.sampled_from(FORMS),
    dtype=st.sampled_from([torch.float32, torch.float64]),
    method=st.sampled_from(list(certify.METHODS)),
)
def test_no_shift_or_scale_gives_a_false_bound(
    seed, power, shift, eps, form, dtype, method
):
    torch.manual_seed(seed)
    spread = 10.0**power
    centre = shift * spread, -0.3 * shift * spread
    net, x, y = on_a_map(centre, spread, 6 if method == "exact" else 200, form, dtype)
    found = certify.certify(net, x, y, eps=eps * spread, method=method, bounds=None)
    assert (found.margin <= lowest_margin(net, x, y, eps * spread, 9)).all()
    if abs(shift) <= 1 and eps <= 0.01:  # the units alone cost no proofs
        assert found.accuracy >= 0.5


@METHODS
def test_a_tie_that_only_rounding_makes_is_no_proof(method):
    """(a + b) − a is b in exact arithmetic, but 0 in float32."""
    net = nn.Sequential(linear([[1, 1], [1, 0]]), linear([[0, 0], [1, -1]]))
    x = torch.tensor([[1e8, 1.0]])
    assert net(x).argmax() == 0
    assert not certify.certify(net, x, [1], eps=0, method=method, bounds=None).certified


@METHODS
def test_an_overflow_of_the_model_is_no_proof(method):
    net = nn.Sequential(linear([[1e30], [1e30]]), nn.ReLU(), linear([[2, -1], [0, 0]]))
    net[2][1].bias.data[0] = 1e37
    x = torch.zeros(1, 1)
    assert net(x + 1e9).isnan().any()
    found = certify.certify(net, x, [0], eps=1e9, method=method, bounds=None)
    assert not found.certified
