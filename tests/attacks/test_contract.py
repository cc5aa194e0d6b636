"""What every attack promises, and the audit too."""

import contextlib
import copy
import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from helpers import Function, linear, linear_problem
from teachkit import attacks, audit, defences
from teachkit._support.vectors import length
from teachkit.attacks import AttackResult
from teachkit.models import Temperature

# Several tests need a model with no gradient. Those of the warning ask for it by name.
pytestmark = pytest.mark.filterwarnings("ignore::teachkit.attacks.GradientWarning")


def transfer(model, x, y, **options):
    return attacks.transfer(model, x, y, source=model, steps=5, **options)


def audited(model, x, y, **options):
    report = audit.audit(model, x, y, **options)
    return AttackResult(
        report.adversarial, ~report.robust, length(report.adversarial - x, report.norm)
    )


IN_A_BALL = {
    "fgsm": attacks.fgsm,
    "mim": partial(attacks.mim, steps=5),
    "pgd": partial(attacks.pgd, steps=5, restarts=2, early_stop=True),
    "apgd": partial(attacks.apgd, steps=5, restarts=2, loss="margin"),
    "square": partial(attacks.square, steps=30),
    "noise": attacks.noise,
    "transfer": transfer,
    "audit": audited,
}
ALL = {
    name: partial(attack, eps=0.05, seed=1) for name, attack in IN_A_BALL.items()
} | {
    "cw": partial(attacks.cw, steps=15, searches=2, constant=1),
    "jsma": partial(attacks.jsma, target=1, budget=0.5),
    "boundary": partial(attacks.boundary, steps=15, seed=1),
    "sparse": partial(attacks.sparse, pixels=3, steps=15, seed=1),
}
GRADIENT_FREE = ("square", "noise", "boundary", "sparse", "audit")


def each(table, *without):
    chosen = {name: attack for name, attack in table.items() if name not in without}
    return pytest.mark.parametrize("attack", chosen.values(), ids=chosen)


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    """These tests do not need the audit's strength."""
    monkeypatch.setitem(audit.audit.__wrapped__.__globals__, "QUERIES", 20)
    monkeypatch.setitem(audit.audit.__wrapped__.__globals__, "TARGETS", 1)
    monkeypatch.setitem(attacks.boundary.__wrapped__.__globals__, "STARTING_TRIES", 20)


@pytest.fixture
def problem():
    return linear_problem(n_classes=4, count=6)[:3]


@each(ALL)
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (-0.42, "standardisation"),
        (255, "by 255"),
        (torch.nan, "NaN"),
        (torch.inf, "infinity"),
    ],
)
def test_pixels_out_of_range_are_refused(attack, problem, value, cause):
    model, x, y = problem
    x[0, 0, 0, 0] = value
    with pytest.raises(ValueError, match=cause):
        attack(model, x, y)


@each(ALL)
def test_bad_labels_are_refused(attack, problem):
    model, x, y = problem
    for labels in (y[:2], y.float(), y + 4, nn.functional.one_hot(y)):
        with pytest.raises(ValueError, match="y must"):
            attack(model, x, labels)


@each(ALL)
def test_open_bounds_and_a_model_that_edits_its_input_are_refused(attack, problem):
    model, x, y = problem
    with pytest.raises(ValueError, match="finite"):
        attack(model, x, y, bounds=(0, torch.inf))
    with pytest.raises(ValueError, match="in place"):
        attack(Function(lambda x: model(x.sub_(0.5))), x, y)


@pytest.mark.parametrize("name", ["square", "boundary"])
def test_a_start_out_of_range_is_refused(name, problem):
    with pytest.raises(ValueError, match="start runs from"):
        ALL[name](*problem, start=255 * problem[1])


@each(IN_A_BALL)
@pytest.mark.parametrize(
    "options", [{"eps": -1}, {"eps": float("nan")}, {"eps": 0.1, "norm": "l7"}]
)
def test_a_bad_ball_is_refused(attack, problem, options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        attack(*problem, **options)


@each(IN_A_BALL)
@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_eps_zero_returns_the_input_exactly(attack, problem, norm):
    assert attack(*problem, eps=0, norm=norm).adversarial.equal(problem[1])


@each(IN_A_BALL | {"long steps": partial(attacks.pgd, step_size=5)})
@pytest.mark.parametrize(("norm", "eps"), [("linf", 0.4), ("l2", 1.2)])
def test_results_stay_in_the_ball_and_the_bounds(attack, problem, norm, eps):
    model = problem[0]
    x = problem[1].round()
    adversarial = attack(model, x, model(x).argmax(1), eps=eps, norm=norm).adversarial
    assert 0 < length(adversarial - x, norm).max() <= eps + 1e-6
    assert adversarial.min() >= 0 and adversarial.max() <= 1


@each(ALL, "jsma")
def test_success_means_that_the_model_is_wrong(attack, problem):
    model, x, y = problem
    before = x.clone()
    result = attack(model, x, y)
    assert result.success.any() and result.success.equal(
        model(result.adversarial).argmax(1) != y
    )
    assert result.adversarial.min() >= 0 and result.adversarial.max() <= 1
    assert x.equal(before) and not result.adversarial.requires_grad


@each(ALL)
@pytest.mark.parametrize("fails", [False, True])
def test_the_model_is_attacked_in_eval_mode_and_left_as_found(attack, problem, fails):
    _, x, y = problem
    modes = []

    def watch(values):
        modes.append(any(module.training for module in model.modules()))
        if fails and len(modes) > 1:
            raise KeyboardInterrupt
        return values

    model = nn.Sequential(
        nn.Flatten(),
        nn.BatchNorm1d(16),
        nn.Dropout(),
        nn.Linear(16, 4),
        Function(watch),
    )
    model[3].eval().weight.grad = torch.ones(4, 16)
    model[3].bias.requires_grad_(False)
    flags = [module.training for module in model.modules()]
    state = copy.deepcopy(model.state_dict())
    with pytest.raises(KeyboardInterrupt) if fails else torch.enable_grad():
        attack(model, x, y)
    assert modes and not any(modes)
    assert [module.training for module in model.modules()] == flags
    assert all(tensor.equal(state[name]) for name, tensor in model.state_dict().items())
    assert (
        model[3].weight.grad.equal(torch.ones(4, 16)) and model[1].weight.grad is None
    )
    assert [weight.requires_grad for weight in model.parameters()] == [
        True,
        True,
        True,
        False,
    ]


@each(ALL)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_grad_mode_does_not_matter(attack, problem, mode):
    model, x, y = problem
    with mode():
        inside = attack(model, x.clone(), y.clone())
    assert inside.adversarial.equal(
        attack(model, x, y).adversarial
    ) and not inside.adversarial.equal(x)


@each(ALL)
@pytest.mark.parametrize(
    ("count", "shift"), [(0, 0), (1, 0), (6, 1)], ids=["empty", "one", "all wrong"]
)
def test_odd_batches_keep_their_shapes(attack, problem, count, shift):
    model, x, y = problem
    result = attack(
        Function(lambda x: model(x.view(len(x), -1))),
        x[:count],
        (y[:count] + shift) % 4,
    )
    assert result.adversarial.shape == x[:count].shape
    assert (
        result.success.shape == result.distance.shape == (count,)
        and result.success.dtype == torch.bool
    )


@each(
    ALL
    | {
        f"{name}-l2": partial(attack, eps=1, norm="l2")
        for name, attack in IN_A_BALL.items()
    }
)
@pytest.mark.parametrize("detached", [False, True])
def test_a_model_with_no_gradient_is_not_fooled(attack, problem, detached):
    flat = linear(torch.zeros(4, 16), [1.0, 0, 0, 0])
    result = attack(
        Function(lambda x: flat(x).detach()) if detached else flat,
        problem[1],
        torch.zeros(6).long(),
    )
    assert result.adversarial.isfinite().all() and not result.success.any()


NO_GRADIENT = {
    "detached": lambda x: x.detach(),
    "rounded": lambda x: (255 * x).round() / 255,
    "NaN": lambda x: x + (x - x).sqrt(),
}


def without_gradient(cut):
    model = linear([[1.0] * 16, [-1.0] * 16], [20.0, 0])
    x = torch.full((3, 1, 4, 4), 0.5)
    return Function(lambda x: model(cut(x))), x, torch.zeros(3).long()


@each(ALL, *GRADIENT_FREE)
@pytest.mark.parametrize("cut", NO_GRADIENT.values(), ids=NO_GRADIENT)
def test_an_attack_with_no_gradient_warns_and_gives_no_accuracy(attack, cut):
    with pytest.warns(attacks.GradientWarning, match="missing, zero or NaN"):
        result = attack(*without_gradient(cut))
    assert not result.success.any()
    with pytest.raises(ValueError, match=r"on 3 of 3 samples.*audit"):
        _ = result.accuracy


@pytest.mark.parametrize("action", ["ignore", "always"])
def test_no_result_depends_on_the_warnings_filter(action):
    with warnings.catch_warnings(record=True):
        warnings.simplefilter(action, attacks.GradientWarning)
        result = attacks.fgsm(*without_gradient(NO_GRADIENT["rounded"]), eps=0.1)
        assert result.failure_rate == 1
        with pytest.raises(ValueError, match="failure_rate"):
            _ = result.accuracy


@pytest.mark.parametrize(("flat", "refused"), [(2, False), (3, True)])
def test_an_accuracy_is_refused_once_it_may_be_a_point_too_high(flat, refused):
    model = Function(lambda x: torch.cat([1 + 0 * x, (x - 0.5).relu()], 1))
    x = torch.tensor([[0.1]] * flat + [[0.6]] * (200 - flat))
    with pytest.warns(attacks.GradientWarning, match=f"on {flat} of 200"):
        result = attacks.fgsm(model, x, torch.zeros(200).long(), eps=0.1)
    with pytest.raises(ValueError) if refused else contextlib.nullcontext():
        assert result.accuracy == 1


@each(ALL, "jsma")  # its saliency changes if all logits shift together
@pytest.mark.filterwarnings("error")
def test_a_final_softmax_changes_no_result(attack, problem):
    model, x, y = problem
    model = Temperature(model, 0.1).double()
    expected = attack(model, x.double(), y)
    found = attack(nn.Sequential(model, nn.Softmax(1)), x.double(), y)
    assert found.success.equal(expected.success)
    torch.testing.assert_close(found.adversarial, expected.adversarial)


@each(ALL)
def test_logits_inside_an_object_give_the_same_result(attack, problem):
    model, x, y = problem
    hugging_face = Function(lambda x: SimpleNamespace(logits=model(x)))
    assert attack(hugging_face, x, y).adversarial.equal(attack(*problem).adversarial)


@pytest.mark.parametrize(
    "wrap",
    [
        attacks.eot,
        attacks.bpda,
        lambda m: attacks.bpda(m, m),
        partial(Temperature, temperature=1),
    ],
)
def test_a_wrapper_takes_such_an_object_and_a_masked_class(wrap, problem):
    model, x, y = problem
    masked = nn.Sequential(model, nn.ConstantPad1d((0, 1), -torch.inf))
    masked.append(Function(lambda logits: SimpleNamespace(logits=logits)))
    found = ALL["pgd"](wrap(masked), x, y)
    torch.testing.assert_close(
        found.adversarial, ALL["pgd"](wrap(model), x, y).adversarial
    )


@each(ALL)
def test_a_masked_class_is_no_defence(attack, problem):
    model, x, y = problem
    masked = Function(lambda x: nn.functional.pad(model(x), (0, 2), value=-torch.inf))
    assert attack(masked, x, y).success.equal(attack(*problem).success)


@pytest.mark.parametrize(
    ("name", "setting"),
    [("mim", "step_size"), ("cw", "step_size"), ("cw", "constant"), ("jsma", "budget")],
)
def test_a_setting_that_can_never_succeed_is_refused(name, setting, problem):
    with pytest.raises(ValueError, match=f"{setting} must"):
        ALL[name](*problem, **{setting: 0})


def test_a_budget_of_exactly_one_pair_is_taken():
    model, x, y, _ = linear_problem(shape=(1, 7, 7))
    assert 49 * (2 / 49) < 2
    assert attacks.jsma(model, x, y, target=1 - y, budget=2 / 49).distance.max() == 2


class Viewing(nn.Module):
    """It fails on a convolution's output whose channels are stored last."""

    def __init__(self, channels):
        super().__init__()
        self.convolution = nn.Conv2d(channels, 3, 3)
        self.linear = nn.Linear(12, 4)

    def forward(self, x):
        return self.linear(self.convolution(x).view(len(x), -1))


@each(ALL)
@pytest.mark.parametrize("channels", [1, 3])
def test_a_net_that_uses_view_is_attacked_and_takes_the_result(attack, channels):
    model = Viewing(channels)
    x = torch.rand(3, 4, 4, channels).permute(0, 3, 1, 2)
    y = model(x.clone(memory_format=torch.contiguous_format)).argmax(1)
    result = attack(model, x, y)
    answers = model(result.adversarial).argmax(1)
    assert result.success.equal(
        answers == 1 if "target" in attack.keywords else answers != y
    )


@pytest.mark.parametrize("defence", defences.LADDER.values())
@pytest.mark.parametrize("channels", [1, 3])
def test_a_net_that_uses_view_works_behind_each_defence(defence, channels):
    model = attacks.bpda(defence(Viewing(channels)))
    x = torch.rand(3, channels, 4, 4)
    result = attacks.pgd(model, x, torch.arange(3), eps=0.1, steps=1)
    assert not result.adversarial.equal(x)


@each(ALL)
@pytest.mark.filterwarnings("error")
def test_an_ordinary_model_draws_no_warning(attack, problem):
    attack(*problem)


@each(ALL)
def test_a_model_that_ends_in_squeeze_gives_the_same_result(attack, problem):
    model, x, y = problem
    for count in (1, 6):
        squeezed = attack(Function(lambda x: model(x).squeeze()), x[:count], y[:count])
        assert squeezed.adversarial.equal(
            attack(model, x[:count], y[:count]).adversarial
        )


@each(ALL)
@pytest.mark.parametrize(
    "held",
    [np.array, lambda value: np.array(value)[()], torch.tensor],
    ids=["array", "scalar", "tensor"],
)
def test_numbers_held_by_numpy_or_torch_give_the_same_result(attack, problem, held):
    numbers = {
        name: value
        for name, value in attack.keywords.items()
        if not isinstance(value, str)
    }
    result = attack(
        *problem,
        bounds=held([0.0, 1.0]),
        **{name: held(value) for name, value in numbers.items()},
    )
    torch.testing.assert_close(result.adversarial, attack(*problem).adversarial)


@each(IN_A_BALL)
@pytest.mark.parametrize(
    "options",
    [{"eps": torch.rand(6)}, {"eps": 0.1, "bounds": (torch.zeros(3), torch.ones(3))}],
)
def test_an_eps_or_a_bound_for_each_sample_is_refused_by_name(attack, problem, options):
    with pytest.raises(ValueError, match=f"{list(options)[-1]} must be one number"):
        attack(*problem, **options)


@each(ALL)
def test_a_single_output_is_refused(attack, problem):
    model, x, y = problem
    with pytest.raises(ValueError, match="a logit for each class"):
        attack(Function(lambda x: model(x)[:, :1].sigmoid()), x, y.clamp_max(1))


@each(ALL, "audit")
def test_another_wrong_class_is_not_the_target(attack, problem):
    model = linear(torch.zeros(3, 16), [0, 1.0, 0])
    assert not attack(model, problem[1], torch.zeros(6).long(), target=2).success.any()


@each(ALL)
def test_float64_is_kept_and_half_precision_refused(attack, problem):
    model, x, y = problem
    assert attack(model.double(), x.double(), y).adversarial.dtype == torch.float64
    with pytest.raises(ValueError, match="float64"):
        attack(model, x, y)
    with pytest.raises(ValueError, match="half precision"):
        attack(model.half(), x.half(), y)


@each(ALL)
def test_a_seeded_call_repeats_and_leaves_the_global_state(attack, problem):
    state = torch.get_rng_state()
    first = attack(*problem)
    assert torch.get_rng_state().equal(state)
    torch.manual_seed(99)
    assert attack(*problem).adversarial.equal(first.adversarial)


@each(ALL, "audit", "noise")
def test_the_path_ends_in_the_result(attack, problem):
    result = attack(*problem, keep_path=True)
    assert result.path.shape[1:] == problem[1].shape and len(result.path) > 1
    assert result.path[-1].equal(result.adversarial) and result.adversarial.equal(
        attack(*problem).adversarial
    )


@each(ALL, "sparse")
def test_unbounded_points_in_the_plane(attack):
    model = linear([[1.0, 0], [-1, 0]])
    x = torch.tensor([[0.01, -7.0]])
    y = torch.tensor([0])
    options = {"budget": 1, "change": -1} if attack.func is attacks.jsma else {}
    result = attack(model, x, y, bounds=None, **options)
    assert result.success.all() and result.adversarial[0, 1] < -5


@each(ALL)
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_on_cuda(attack, problem):
    model, x, y = problem
    expected = attack(model, x, y)
    result = attack(model.cuda(), x.cuda(), y.cuda())
    assert result.adversarial.is_cuda and result.success.cpu().equal(expected.success)
    assert attack(model, x, y).success.equal(expected.success)  # x is on the CPU
