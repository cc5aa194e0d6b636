"""The bounds, beside a forward pass and beside bound-propagation."""

import torch
from torch import nn

from benchmarks.against_peers import problem
from benchmarks.timing import peak_gigabytes, race, ratio, timed
from certify.own_nets import NETS
from teachkit import certify
from teachkit.certify.operations import steps_of
from teachkit.certify.tracing import graph_of


@torch.no_grad()
def intervals():
    for name in ("mnist-ce", "mnist-certified"):
        yield f"{name}: {in_forward_passes(*problem(name, 1000))}"


def in_forward_passes(model, x, y):
    """Against the faster of one whole batch, and parts as small as ours."""
    (ours, _), (whole, _), (parts, _) = race(
        lambda: certify.certify(model, x, y, eps=0.1, method="interval"),
        lambda: model(x),
        lambda: [model(part) for part in x.split(125)],
        turns=15,
    )
    return f"{ours:.3g} s, or {ours / min(whole, parts):.2f} forward passes (target 3)"


def dense_problem():
    """The peer has no convolutions. One output, the margin, so both bound the same."""
    torch.manual_seed(0)
    layers = [nn.Linear(784, 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU()]
    layers += [nn.Linear(100, 100), nn.ReLU(), nn.Linear(100, 1)]
    against_zero = nn.Linear(1, 2, bias=False)
    against_zero.weight.data = torch.tensor([[1.0], [0.0]])
    x = problem("mnist-ce", 200)[1].flatten(1)
    return nn.Sequential(*layers), against_zero, x, torch.zeros(200, dtype=torch.long)


@torch.no_grad()
def linear_bounds():
    from bound_propagation import BoundModelFactory, HyperRectangle

    net, against_zero, x, y = dense_problem()
    model = nn.Sequential(net, against_zero)
    peer = BoundModelFactory().build(net)
    box = HyperRectangle.from_eps(x, 0.01)
    (ours, found), (theirs, bound) = race(
        lambda: certify.certify(model, x, y, eps=0.01, bounds=None).margin,
        lambda: peer.crown(box, bound_upper=False).concretize().lower[:, 0],
        turns=5,
    )
    gain = found - bound
    yield (
        f"{ratio(ours, theirs, 1)}; ours is from {gain.min():.2g} to {gain.max():.2g} "
        f"above the peer's, whose mean is {bound.mean():.3g}"
    )
    peak = peak_gigabytes("""
from teachkit import certify, checkpoints, datasets
data = datasets.digits()
model = checkpoints.load("mnist-ce").model
certify.certify(model, data.x_test[:50], data.y_test[:50], eps=0.02)
""")
    yield f"LeNet, a new process: {peak:.2f} GB at the peak (target under 1)"


@torch.no_grad()
def tracing():
    def trace(model, x):
        return timed(lambda: steps_of(graph_of(model, x), x.double()))[0]

    seconds = {
        make.__name__: trace(make(), torch.rand(2, *shape))
        for make, shape in NETS.items()
    }
    slowest = max(seconds, key=seconds.get)
    yield (
        f"{len(seconds)} nets; the slowest is {slowest}, in {seconds[slowest]:.2f} s "
        "(target under 1)"
    )


def proof_memory():
    script = """
import torch
from teachkit import certify, checkpoints
x = torch.rand({0}, 1, 28, 28)
model = checkpoints.load("mnist-certified").model
certify.certify(model, x, [0] * {0}, eps=0.3, method="interval")
"""
    for count in (1000, 20_000):
        images = count * 784 * 4 / 1e9
        peak = peak_gigabytes(script.format(count)) - images
        yield f"{count:,} images: {peak:.2f} GB at the peak, besides the images"


BENCHMARKS = (intervals, linear_bounds, tracing, proof_memory)
