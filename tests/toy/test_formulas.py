"""A loss of one's own in the sweep: as a function, and as a typed formula."""

import functools
import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from teachkit import losses, models, toy

LOGITS = torch.tensor([[2.0, 0.0, -1.0], [0.5, 1.0, 0.0]])
Y = torch.tensor([0, 2])
CE = F.cross_entropy(LOGITS, Y, reduction="none")


def focal(logits, y, alpha):
    ce = F.cross_entropy(logits, y, reduction="none")
    return ((1.001 - (-ce).exp()) ** alpha * ce).mean()


def branching(logits, y, alpha):
    return losses.entropy_loss(logits, y, alpha if alpha > 0 else 0.0)


@pytest.mark.filterwarnings("ignore:This loss cannot be batched")
@pytest.mark.parametrize("loss", [focal, branching])
def test_the_sweep_equals_a_plain_loop_for_any_loss(loss):
    x, y = toy.make_data("blobs")
    nets = toy.sweep(x, y, [0.0, 0.5, 2.0], loss=loss, steps=40)
    for alpha in nets.alphas:
        net = models.ToyNet(3)
        optimizer = torch.optim.SGD(net.parameters(), 0.05, momentum=0.9)
        for _ in range(40):
            optimizer.zero_grad()
            loss(net(x), y, alpha).backward()
            optimizer.step()
        torch.testing.assert_close(nets.net(alpha)(x), net(x), atol=1e-4, rtol=0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        "CE - alpha*U",
        "(1-p)**alpha * CE",
        "relu(alpha - margin)",
        "CE + alpha*mean(z**2)",
    ],
)
def test_a_formula_is_batched_and_learns(text):
    x, y = toy.make_data("blobs")
    net = toy.sweep(x, y, [0.05, 0.5], loss=toy.formula(text), steps=150).net(0.5)
    assert (net(x).argmax(1) == y).float().mean() > 0.95


def test_a_loss_that_cannot_be_batched_says_so_and_a_bad_one_names_its_fault():
    x, y = toy.make_data()
    with pytest.warns(UserWarning, match="cannot be batched"):
        toy.sweep(x, y, [1.0], loss=branching, steps=1)
    with pytest.raises(ValueError, match="one number"):
        toy.sweep(x, y, loss=lambda logits, y, alpha: losses.entropy(logits))


@pytest.mark.parametrize(
    ("text", "diverged"),
    [
        ("sqrt(1 - alpha) * CE", (2.0,)),
        ("CE/alpha", (0.0,)),
        ("CE - alpha*mean(z**2)", (0.5, 2.0)),
        ("log(-CE)", (0.0, 0.5, 2.0)),
    ],
)
def test_a_loss_that_diverges_at_one_alpha_keeps_its_other_nets(
    text, diverged, monkeypatch
):
    sweep = functools.partial(toy.sweep, steps=60)
    monkeypatch.setattr(toy.trials, "sweep", sweep)
    loss = toy.formula(text)
    with pytest.warns(UserWarning, match="Training diverged"):
        trial = toy.trial(toy.Setup(width=4), loss=loss, alphas=(0.0, 0.5, 2.0))
    assert trial.sweep.diverged == diverged
    for alpha, share in zip(trial.frames, trial.robust_accuracy(0.1), strict=True):
        if alpha in diverged:
            assert math.isnan(share)
            with pytest.raises(ValueError, match=f"diverged at α = {alpha:g}"):
                trial.sweep.net(alpha)
    if kept := [alpha for alpha in trial.frames if alpha not in diverged]:
        alone = sweep(trial.x, trial.y, kept[:1], loss=loss, width=4).net(kept[0])
        assert trial.sweep.net(kept[0])(trial.x).allclose(alone(trial.x), atol=0.01)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CE - alpha*H", losses.entropy_loss(LOGITS, Y, 2.0)),
        ("CE − α·H", losses.entropy_loss(LOGITS, Y, 2.0)),
        ("CE - alpha*U", (CE - 2 * losses.wrong_class_entropy(LOGITS, Y)).mean()),
        (" (1-p)^alpha * CE", ((1 - (-CE).exp()) ** 2 * CE).mean()),
        ("-log(p) / N + abs(margin)", CE.mean() / 3 + 1.5),
        ("CE + alpha*mean(z**2)", CE.mean() + 2 * 6.25 / 6),
        ("CE + alpha*z**2", CE.mean() + 2 * 6.25 / 6),
        ("sqrt(sum(z**2))", torch.tensor((5**0.5 + 1.25**0.5) / 2)),
        ("-" * 118 + "CE", CE.mean()),
        ("CE / 9**9**9**9", torch.tensor(0.0)),
    ],
)
def test_a_formula_means_what_it_says(text, expected):
    assert toy.formula(text)(LOGITS, Y, 2.0).isclose(expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("CE - beta*H", "'beta' is not allowed"),
        ("CE - 2H", "operator missing"),
        ("(CE", "brackets"),
        ("alpha + 1", "no effect"),
        ("", "empty"),
        ("CE" + "+H" * 60, "limit is 120"),
        ("CE.mean()", "not allowed"),
        ("open('notes.txt')", "not allowed"),
        ("'a' * CE", "not allowed"),
        ("CE if p else H", "not allowed"),
        ("log(CE, 2)", "not allowed"),
    ],
)
def test_a_bad_formula_names_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        toy.formula(text)


PIECES = ["CE", "H", "p", "alpha", "9", "0", "1e99", "log(", *"()+-*/^ .,[]'j\0"]


@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join) | st.text())
def test_any_text_gives_a_loss_or_a_message(text):
    try:
        loss = toy.formula(text)
    except ValueError as error:
        assert len(str(error)) < 250
    else:
        assert loss(LOGITS, Y, 1.0).shape == ()
