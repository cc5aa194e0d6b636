"""A loss of one's own in the sweep: as a function, and as a typed formula."""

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
@pytest.mark.parametrize("loss", [focal, losses.entropy_loss, branching])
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
    "text", ["CE - alpha*U", "(1-p)**alpha * CE", "relu(alpha - margin)"]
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
    with pytest.raises(ValueError, match="diverged at α = 2"):
        toy.sweep(x, y, [0.0, 2.0], loss=toy.formula("sqrt(1 - alpha) * CE"), steps=3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CE - alpha*H", losses.entropy_loss(LOGITS, Y, 2.0)),
        ("CE − α·H", losses.entropy_loss(LOGITS, Y, 2.0)),
        ("CE - alpha*U", (CE - 2 * losses.wrong_class_entropy(LOGITS, Y)).mean()),
        (" (1-p)^alpha * CE", ((1 - (-CE).exp()) ** 2 * CE).mean()),
        ("-log(p) / N + abs(margin)", CE.mean() / 3 + 1.5),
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
        ("-" * 20 + "CE", "12 deep"),
        ("CE * 9**9**9", "another power"),
        ("CE**1000", "16 at most"),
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
