"""Which models are taken, and that the rest are refused with the operation's name."""

import threading

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from certify.own_nets import NETS
from helpers import Function, linear_problem
from teachkit import attacks, certify, defences, losses, models

KITS_NETS = {
    models.LeNet5: (1, 28, 28),
    models.ConvNet: (1, 28, 28),
    lambda: models.IntervalNet(width=2): (1, 28, 28),
    models.ShallowNet: (1, 28, 28),
    lambda: models.Temperature(models.ToyNet(), 3): (2,),
    lambda: models.MLP.for_data(3 * torch.rand(9, 4), 3, 5, 0): (4,),
    lambda: models.ResNet18(width=2): (3, 16, 16),
    models.ShortResNet: (1, 28, 28),
}
LARGE = ("torchvision_resnet", "ShortResNet")


@pytest.mark.parametrize(("make", "shape"), (NETS | KITS_NETS).items())
def test_a_net_is_taken_as_it_is_written(make, shape):
    model = make()
    x = torch.rand(3, *shape)
    model(x)  # so that BatchNorm has statistics of its own
    logits = model.eval()(x).detach()
    y = logits.argmax(1)
    logits = logits.log() if make.__name__ == "Perceptron" else logits
    margins = logits.gather(1, y[:, None]) - logits
    torch.testing.assert_close(
        certify.worst_margins(model, x, y, 0, None), margins, atol=1e-4, rtol=1e-4
    )
    large = make.__name__ in LARGE
    found = certify.certify(
        model, x, y, eps=1e-4, method="interval" if large else "linear"
    )
    attack = attacks.fgsm(model, x, y, eps=1e-4).adversarial
    lowest = model(attack).log() if make.__name__ == "Perceptron" else model(attack)
    assert (found.margin < losses.margin(lowest, y)).all()
    assert large or (found.margin > losses.margin(logits, y) - 0.1).all()


class Squared(nn.Linear):
    def forward(self, x):
        return super().forward(x) ** 2


def hooked():
    layer = nn.Linear(4, 4)
    layer.register_forward_hook(lambda layer, inputs, output: output.tanh())
    return layer


def patched():
    layer = nn.ReLU()
    layer.forward = torch.sin
    return layer


def through_a_view(x):
    x[:, :2].relu_()
    return x


def assigned(x):
    x[:, 0] = 0
    return x


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (nn.Sigmoid, "`sigmoid`"),
        (nn.ReLU6, "`hardtanh`"),
        (nn.GELU, "`gelu`"),
        (lambda: nn.LayerNorm(4), "`layer_norm`"),
        (lambda: Squared(4, 4), "`pow`"),
        (hooked, "`tanh`"),
        (patched, "`sin`"),
        (lambda: nn.BatchNorm1d(4, track_running_stats=False), "`batch_norm` with no"),
        (lambda: defences.Dither(nn.ReLU()), "uses `"),
        (lambda: torch.jit.script(nn.ReLU()), "TorchScript"),
        (lambda: Function(lambda x: x if x.sum() > 0 else -x), "branches .* `gt`"),
        (lambda: Function(lambda x: x * x.max().item()), "`item`"),
        (lambda: Function(lambda x: x + x.detach().numpy().max()), "`numpy`"),
        (lambda: Function(lambda x: x * x), "`mul` with a factor that depends"),
        (lambda: Function(lambda x: 1 / x), "div` with a factor that depends"),
        (lambda: Function(lambda x: x.add(x, alpha=2)), "`add` with arguments"),
        (lambda: Function(lambda x: x - x.mean(0)), "`mean` across"),
        (lambda: Function(lambda x: x[[1, 0]]), "`getitem` across"),
        (lambda: Function(lambda x: F.pad(x, (1, -1), value=1)), "`pad`.*constant"),
        (lambda: Function(lambda x: x + torch.randn(x.shape)), "random"),
        (lambda: Function(lambda x: x + torch.randn(4)), "other outputs"),
        (lambda: Function(lambda x: x.half().float()), "`half`"),
        (lambda: Function(lambda x: x.to(torch.half).float()), "`to` to give"),
        (lambda: Function(F.dropout), "`dropout` in eval mode"),
        (lambda: Function(lambda x: x.softmax(1) * 2), "`softmax` other than"),
        (lambda: Function(through_a_view), "in place"),
        (lambda: Function(assigned), "`setitem`"),
    ],
)
def test_what_is_not_bounded_is_refused_by_name(make, cause):
    model = nn.Sequential(nn.Linear(4, 4), make(), nn.Linear(4, 2))
    with pytest.raises(ValueError, match=f"can't be bounded, because it .*{cause}"):
        certify.certify(model, torch.rand(2, 4), [0, 1], eps=0.1)


def test_a_hook_is_bounded_with_the_rest():
    def negate(module, _, output):
        return -output if isinstance(module, nn.Sequential) else None

    model, x, y, _ = linear_problem()
    with nn.modules.module.register_module_forward_hook(negate):
        assert certify.certify(model, x, 1 - y, eps=0).accuracy == 1


def test_a_value_changed_in_place_is_changed_under_each_of_its_names():
    def forward(x):
        first = x - 0.5
        second = first
        second += x
        F.relu(second, inplace=True)
        x.exp()  # unused, so it needs no bounds
        return first

    x = torch.tensor([[0.75, 0.1]])
    found = certify.certify(Function(forward), x, [0], eps=0.1)
    assert found.margin.item() == pytest.approx(0.8, abs=1e-5)


def test_the_trace_is_checked_on_every_sample():
    """The two samples that are traced give no sign of this."""
    model = Function(lambda x: -x if len(x) > 2 else x + 0)
    with pytest.raises(ValueError, match="other outputs than its traced graph"):
        certify.certify(model, torch.rand(5, 2), [0] * 5, eps=0.1)


def test_another_thread_can_run_and_certify_models_during_a_trace():
    model, x, y, _ = linear_problem()
    found = []

    def meanwhile():
        found.append(certify.certify(model, x, y, eps=0).accuracy)

    def forward(z):
        thread = threading.Thread(target=meanwhile)
        thread.start()
        thread.join()
        return z.relu()

    assert (
        certify.certify(Function(forward), torch.eye(2), [0, 1], eps=0.1).accuracy == 1
    )
    assert len(found) > 1 and set(found) == {1}
