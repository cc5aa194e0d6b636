"""A proof, beside what the attacks claim of the same images."""

from typing import Any

import torch

from teachkit import attacks, audit, certify, datasets
from teachkit._support.checks import quietly
from teachkit.experiments.entropy.measures import summary
from teachkit.experiments.runner.jobs import Rows, Subject, scored


def bracketed(
    subject: Subject, *, method: str, eps: float, samples: int, attacked: int
) -> Rows:
    """That method on the first `samples`, and PGD and the audit on fewer.

    The audit skips the images that are proved robust, since it could not fool those.
    """
    model = subject.model
    x = subject.x[:samples]
    y = subject.y[:samples]
    proof = certify.certify(model, x, y, eps=eps, method=method, time_limit=60)
    found = {method: scored(proof.certified)}
    if proof.undecided is not None:
        found[method]["undecided"] = int(proof.undecided.sum())

    robust = proof.certified[:attacked].clone()
    rest = torch.nonzero(~robust)[:, 0]
    with quietly():
        pgd = attacks.pgd(model, x[:attacked], y[:attacked], eps=eps, seed=0)
        robust[rest] = audit.audit(model, x[rest], y[rest], eps=eps).robust
    found |= {"PGD": scored(~pgd.success), "audit": scored(robust)}
    return [{"attack": name, "eps": eps} | row for name, row in found.items()]


def on_held_out(*stages: Subject, eps: float, held_out: int) -> Rows:
    """Each stage's certified accuracy on images that no stage is trained or tested on.

    They are the last of the bundled training digits, which `mnist` leaves out.
    The rule: choose the stage with the most images proved, and the earliest in a tie.
    """
    digits = datasets.digits()
    x = digits.x_train[-held_out:].to(stages[0].x.device)
    y = digits.y_train[-held_out:].to(x.device)
    accuracies = [
        certify.certify(stage.model, x, y, eps=eps, method="interval").accuracy
        for stage in stages
    ]
    best = accuracies.index(max(accuracies))
    return [
        {"stage": i + 1, "samples": len(x), "proved": accuracy, "chosen": i == best}
        for i, accuracy in enumerate(accuracies)
    ]


def chosen(stages: tuple[Subject, ...], eps: float, held_out: int) -> Subject:
    rows = on_held_out(*stages, eps=eps, held_out=held_out)
    return next(stage for stage, row in zip(stages, rows, strict=True) if row["chosen"])


def chosen_summary(*stages: Subject, eps: float, held_out: int) -> Rows:
    return summary(chosen(stages, eps, held_out))


def chosen_bracketed(*stages: Subject, eps: float, held_out: int, **test: Any) -> Rows:
    return bracketed(chosen(stages, eps, held_out), eps=eps, **test)
