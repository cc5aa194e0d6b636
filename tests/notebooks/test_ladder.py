"""The harness that scores an attack on a broken defence. Lesson 9 has the solutions."""

import re

import nbformat
import pytest
import torch

from teachkit import attacks, exercises
from teachkit._support import paths
from teachkit.exercises import ladder

pytestmark = pytest.mark.slow


def test_lesson_9_has_every_rung_and_its_solutions_pass():
    path = paths.bundled("notebooks") / "09_break_our_defences.ipynb"
    cells = [
        cell
        for cell in nbformat.read(path, as_version=4).cells
        if "exercises.check(" in cell.source
    ]
    assert [re.search(r"def (\w+)", cell.source)[1] for cell in cells] == list(
        ladder.EXERCISES
    )
    for cell in cells:
        names = {"attacks": attacks, "exercises": exercises, "torch": torch}
        definition, _, call = cell.source.rpartition("\n")
        exec(definition, names)
        expected = "It holds" if ladder.HOLDS in call else "Broken"
        assert expected in eval(call, names).message


def pgd(model, x, y, eps):
    return attacks.pgd(model, x, y, eps=eps)


def spoil_the_model(model, x, y, eps):
    model.net[-1].bias.data[0] = 1e6
    return x


@pytest.mark.parametrize(
    ("name", "attack", "words"),
    [
        ("sharp", lambda model, x, y, eps: None, "Not answered"),
        ("sharp", lambda model, x, y, eps: 1 / 0, "ZeroDivisionError"),
        ("sharp", lambda model, x, y, eps: x[:1], "of shape"),
        ("sharp", lambda model, x, y, eps: x.fill_(0.5), "the budget"),
        ("sharp", lambda model, x, y, eps: x - eps, "outside [0, 1]"),
        ("sharp", lambda model, x, y, eps: x / 0, "NaN"),
        ("sharp", spoil_the_model, "hardly changed"),
        ("ripple", pgd, "not in a direction"),
        ("dither", pgd, "luck"),
        ("detector", pgd, "refused"),
    ],
)
def test_a_failed_attack_is_told_its_symptom(name, attack, words):
    feedback = exercises.check(f"break_{name}", attack)
    assert not feedback.passed and words in feedback.message


def test_grading_uses_other_digits_and_wants_a_real_attack_on_the_net_that_holds():
    seen = []

    def nothing(model, x, y, eps):
        seen.append({image.numpy().tobytes() for image in x})
        return x

    assert exercises.check("break_pgd_training", nothing).passed
    with pytest.raises(AssertionError, match="a real attack fools a few"):
        exercises.grade("break_pgd_training", nothing)
    assert len(seen[1]) == 50 and not seen[0] & seen[1]
