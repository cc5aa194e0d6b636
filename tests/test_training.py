import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.utils import parametrizations, prune

from helpers import Function, linear
from teachkit import attacks, datasets, losses, metrics, models, theory
from teachkit._support import devices
from teachkit.training import Recipe, train
from teachkit.training.batches import Batches
from teachkit.training.recipes import LOSS_NAMES, SCHEDULES

SHORT = Recipe.for_data("digits", samples=320, epochs=2)


def same(first, second):
    return all(
        a.equal(b)
        for a, b in zip(
            first.state_dict().values(), second.state_dict().values(), strict=True
        )
    )


def test_the_loop_equals_a_plain_torch_loop(digits):
    recipe = Recipe(
        samples=200,
        epochs=5,
        batch_size=200,
        alpha=0.5,
        learning_rate=0.1,
        weight_decay=0.01,
        seed=2,
    )
    model = models.LeNet5(seed=2).to(memory_format=torch.contiguous_format)
    optimizer = torch.optim.SGD(
        model.parameters(), 0.1, momentum=0.9, weight_decay=0.01
    )
    for _ in range(5):
        optimizer.zero_grad()
        losses.entropy_loss(
            model(digits.x_train[:200]), digits.y_train[:200], 0.5
        ).backward()
        optimizer.step()
    torch.testing.assert_close(
        train(digits, recipe).model.state_dict(), model.state_dict()
    )


@pytest.mark.parametrize("loss", ["entropy", "smoothing"])
@pytest.mark.slow
def test_it_learns_the_digits_and_settles_near_p_star(digits, loss):
    run = train(digits, Recipe.for_data("digits", loss=loss, epochs=4))
    test = metrics.evaluate(run.model, digits.x_test, digits.y_test)
    assert run.finished and not run.collapsed and test.accuracy > 0.94
    assert test.confidence.median().item() == pytest.approx(
        theory.optimal_confidence(1, 10), abs=0.05
    )


def test_a_seed_repeats_and_leaves_the_global_stream(digits):
    recipe = replace(SHORT, eps=0.1, attack_steps=2, augment=True)
    state = torch.get_rng_state()
    first = train(digits, recipe).model
    assert torch.get_rng_state().equal(state)
    assert same(first, train(digits, recipe).model) and not same(
        first, train(digits, replace(recipe, seed=1)).model
    )


def test_it_reports_as_it_goes_and_can_be_stopped(digits):
    seen = []
    run = train(
        digits,
        SHORT,
        report=lambda run: seen.append((run.history[-1].epoch, run.finished)),
        stop=lambda: bool(seen),
    )
    assert seen == [(1, False)] and not run.finished


@pytest.mark.parametrize(
    "changes",
    [{}, {"optimizer": "sgd", "architecture": "resnet18", "width": 2, "augment": True}],
)
def test_a_resumed_run_equals_an_uninterrupted_one(digits, tmp_path, changes):
    recipe = replace(SHORT, schedule="cosine", **changes)
    state = tmp_path / "state"
    assert not train(digits, recipe, resume=state, stop=state.exists).finished
    steps = []
    resumed = train(digits, recipe, resume=state, stop=lambda: steps.append(1))
    whole = train(digits, recipe)
    assert (
        same(resumed.model, whole.model)
        and resumed.history == whole.history
        and len(steps) == 5
    )


@pytest.mark.parametrize("loss", [name for name in LOSS_NAMES if name != "certified"])
def test_every_loss_trains_on_pgd_with_a_rising_eps(digits, monkeypatch, loss):
    sizes = []
    pgd = attacks.pgd
    monkeypatch.setattr(
        attacks,
        "pgd",
        lambda *batch, **options: (
            sizes.append(options["eps"]) or pgd(*batch, **options)
        ),
    )
    recipe = replace(SHORT, loss=loss, eps=0.3, attack_steps=2, ramp=0.5)
    assert not same(train(digits, recipe).model, train(digits, recipe.baseline()).model)
    assert sizes == pytest.approx([0.06, 0.12, 0.18, 0.24] + [0.3] * 6)


@pytest.mark.integration
def test_adversarial_fine_tuning_buys_robustness_and_leaves_its_parent(digits, lenet):
    x = digits.x_test[:200]
    y = digits.y_test[:200]
    before = lenet[0].weight.clone()
    run = train(
        digits,
        Recipe.for_data("digits", loss="ce", epochs=1, eps=0.2, attack_steps=5),
        model=lenet,
    )
    assert (
        attacks.pgd(run.model, x, y, eps=0.2).accuracy
        > attacks.pgd(lenet, x, y, eps=0.2).accuracy + 0.2
    )
    assert lenet[0].weight.equal(before)


@pytest.mark.filterwarnings("ignore:.*weight_norm.* is deprecated")
@pytest.mark.parametrize(
    "change",
    [
        lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
        nn.utils.weight_norm,
        parametrizations.weight_norm,
    ],
    ids=["pruned", "weight_norm", "parametrized"],
)
def test_a_net_with_computed_weights_trains_and_resumes(digits, tmp_path, change):
    net = nn.Sequential(nn.Flatten(), change(nn.Linear(784, 10)))
    before = net[1].weight.detach().clone()
    state = tmp_path / "state"
    train(digits, SHORT, model=net, resume=state, stop=state.exists)
    trained = train(digits, SHORT, model=net, resume=state).model
    assert same(trained, train(digits, SHORT, model=net).model)
    assert metrics.evaluate(trained, digits.x_test, digits.y_test).accuracy > 0.5
    assert (trained[1].weight == 0).equal(before == 0)
    assert net[1].weight.equal(before)


def test_a_collapse_is_detected(digits):
    assert train(
        digits,
        Recipe(loss="ce", samples=640, epochs=2, eps=1.0, ramp=0, attack_steps=2),
    ).collapsed


def test_a_model_is_not_collapsed_just_because_one_class_is_common():
    x = torch.cat([torch.ones(990, 1), -torch.ones(10, 1)])
    assert not metrics.evaluate(
        linear([[1.0], [-1]]), x, (x[:, 0] < 0).long()
    ).collapsed


def test_divergence_is_an_error(digits):
    with pytest.raises(ValueError, match="diverged"):
        train(digits, Recipe(samples=640, epochs=3, learning_rate=1e9))


@pytest.mark.parametrize(
    "changes",
    [
        {"loss": "mse"},
        {"alpha": float("nan")},
        {"alpha": -1},
        {"epochs": 0},
        {"eps": float("inf")},
        {"ramp": 2},
    ],
)
def test_a_bad_recipe_names_the_setting(changes):
    with pytest.raises(ValueError, match=next(iter(changes))):
        Recipe(**changes)


def test_the_papers_learning_rate_steps():
    rates = [0.1 * SCHEDULES["steps"](epoch / 240) for epoch in (134, 135, 184, 185)]
    assert rates == pytest.approx([0.1, 0.01, 0.01, 0.001])


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize(
    ("height", "width", "reach"), [(8, 10, 1), (16, 16, 2), (28, 28, 4), (48, 40, 4)]
)
def test_crop_and_flip_gives_every_shift_and_mirror_and_nothing_else(
    height, width, reach, mirror
):
    image = torch.rand(1, 2, height, width)
    shifts = range(2 * reach + 1)
    crops = [
        F.pad(image, [reach] * 4)[0, :, i : i + height, j : j + width]
        for i in shifts
        for j in shifts
    ]
    expected = torch.stack(crops + [crop.flip(2) for crop in crops if mirror])
    many = image.expand(3000, -1, -1, -1)
    batches = Batches(
        many, torch.zeros(3000), 3000, seeds=[0], crop=True, mirror=mirror
    )
    batches.shuffle()
    drawn, _ = batches.take(3000)
    assert {crop.numpy().tobytes() for crop in drawn} == {
        crop.numpy().tobytes() for crop in expected
    }


@pytest.mark.parametrize(
    ("model", "count"),
    [
        (models.LeNet5, 61_706),
        (lambda: models.ResNet18(10, 64), 11_173_962),
        (lambda: models.ConvNet(10, 16), 3_274_634),
    ],
)
def test_the_nets_have_their_published_sizes(model, count):
    assert sum(weight.numel() for weight in model().parameters()) == count


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"),
    [(1, True, "cuda"), (0, True, "mps"), (0, False, "cpu")],
)
def test_auto_takes_cuda_then_an_apple_gpu_then_the_cpu(
    monkeypatch, cuda, mps, expected
):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(devices, "_fault", lambda name: "")
    assert (
        devices.pick_device().type == expected
        and devices.pick_device("cpu").type == "cpu"
    )
    with pytest.raises(ValueError, match="no device 'cuda:5'"):
        devices.pick_device("cuda:5")


@pytest.mark.skipif(
    torch.cuda.is_available(), reason="needs a machine on which CUDA does not run"
)
def test_a_gpu_that_is_counted_but_cannot_run_is_passed_over_with_the_reason(
    monkeypatch,
):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.warns(UserWarning, match=r"the CPU is used. The cause: \w+.*cu126"):
        assert devices.pick_device().type == "cpu"
    with pytest.raises(ValueError, match="cannot run"):
        devices.pick_device("cuda")


def test_an_nvidia_card_with_the_cpu_build_of_torch_gets_the_line_that_mends_it(
    monkeypatch,
):
    monkeypatch.setattr(devices, "_counts", lambda: {"cpu": 1})
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr("shutil.which", lambda name: None)
    assert not devices.passed_over()
    monkeypatch.setattr("shutil.which", lambda name: name)
    assert "pip install --force-reinstall torch" in devices.passed_over()


def test_a_net_that_flattens_with_view_trains_on_colour_crops_and_numpy_settings():
    x = torch.rand(8, 8, 8, 3).permute(0, 3, 1, 2)
    y = torch.arange(8) % 2
    net = nn.Sequential(
        nn.Conv2d(3, 2, 3), Function(lambda x: x.view(len(x), -1)), nn.Linear(72, 2)
    )
    recipe = Recipe(
        epochs=np.int64(1),
        seed=np.int64(3),
        eps=np.float32(0.25),
        attack_steps=2,
        augment=True,
    )
    assert train(
        datasets.Dataset("mine", x.contiguous(), y, x.contiguous(), y),
        recipe,
        model=net,
    ).finished
    assert json.loads(json.dumps(vars(recipe)))["seed"] == 3


def test_adversarial_training_takes_unbounded_features():
    x = torch.tensor([[-5.0, 2.0], [7.0, 1.0]])
    y = torch.arange(2)
    run = train(
        datasets.Dataset("mine", x, y, x, y),
        Recipe(eps=0.5, epochs=20),
        model=models.ToyNet(),
        bounds=None,
    )
    assert metrics.evaluate(run.model, x, y).accuracy == 1


@pytest.mark.parametrize("device", ["cuda", "mps"])
@pytest.mark.parametrize(
    "changes",
    [{}, {"architecture": "resnet18", "width": 8, "eps": 0.05, "attack_steps": 2}],
)
def test_on_a_gpu(digits, device, changes):
    if not getattr(torch, device).is_available():
        pytest.skip(f"needs a {device} device")
    run = train(digits, Recipe.for_data("digits", epochs=4, **changes), device=device)
    assert (
        next(run.model.parameters()).device.type == device
        and next(run.model.parameters()).dtype == torch.float32
    )
    assert metrics.evaluate(run.model, digits.x_test, digits.y_test).accuracy > 0.9


@pytest.mark.integration
def test_small_images_learn_under_the_default_crops():
    small = load_digits()
    x = torch.tensor(small.images / 16).float()[:, None]
    y = torch.tensor(small.target)
    data = datasets.Dataset("small.npz", x[:1400], y[:1400], x[1400:], y[1400:])
    run = train(data, Recipe.for_data(data.name))
    assert (
        run.recipe.augment
        and metrics.evaluate(run.model, data.x_test, data.y_test).accuracy > 0.75
    )
