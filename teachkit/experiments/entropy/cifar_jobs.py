"""The entropy paper's experiments on CIFAR: from a pretrained net, and from scratch."""

from typing import Any

from teachkit.experiments import zoo
from teachkit.experiments.entropy import plans
from teachkit.experiments.runner.jobs import Job, at
from teachkit.experiments.zoo import CIFAR_EPS, SMALL_CIFAR_EPS

Attacks = list[dict[str, Any]]


def cifar10_pretrained(scale: str) -> list[Job]:
    """CIFAR-10 from a net pretrained on ImageNet: three losses, a second alpha, and
    adversarial fine-tuning.
    """
    plain = [
        zoo.pretrained(scale, "cifar10", loss, alpha, seed)
        for seed in range(at(scale, 1, 4, 10))
        for loss, alpha in (("ce", 4), ("entropy", 4), ("entropy", 1), ("gce", 4))
    ]
    tuned = [
        zoo.pretrained_adversarial(scale, loss, seed)
        for seed in range(at(scale, 1, 3, 10))
        for loss in ("ce", "entropy")
    ]
    others = [_cw(scale, 100), *_l0(scale)]
    jobs = []
    for spec in plain:
        jobs += plans.tested(spec, [*_at_both_sizes(scale), *others])
    for spec in tuned:
        jobs += plans.tested(spec, [*_linf(scale, CIFAR_EPS), *others])

    shown = [(plain[0], SMALL_CIFAR_EPS), (plain[1], SMALL_CIFAR_EPS)]
    shown += [(plain[0], CIFAR_EPS), (tuned[0], CIFAR_EPS)]
    return jobs + [
        plans.measured("examples", spec, samples=6, eps=eps) for spec, eps in shown
    ]


def cifar100_pretrained(scale: str) -> list[Job]:
    """CIFAR-100 from a net pretrained on ImageNet: three losses."""
    chosen = [*_at_both_sizes(scale), _cw(scale, 40)]
    specs = [
        zoo.pretrained(scale, "cifar100", loss, seed=seed)
        for seed in range(at(scale, 1, 3, 10))
        for loss in ("ce", "entropy", "gce")
    ]
    return [job for spec in specs for job in plans.tested(spec, chosen)]


def cifar10(scale: str) -> list[Job]:
    """CIFAR-10 from scratch, with the paper's recipe. Below `paper`, a thin net."""
    specs = []
    for seed in range(at(scale, 1, 1, 3)):
        specs += [
            zoo.cifar(scale, "cifar10", loss, seed=seed)
            for loss in ("ce", "gce", "entropy")
        ]
        specs.append(zoo.cifar(scale, "cifar10", "entropy", 1.0, seed))
        specs += [
            zoo.cifar_adversarial(scale, loss, seed) for loss in ("ce", "entropy")
        ]
    return [job for spec in specs for job in plans.tested(spec, _cifar_attacks(scale))]


def cifar100(scale: str) -> list[Job]:
    """CIFAR-100, likewise, and without JSMA, which the paper leaves out."""
    chosen = [
        attack
        for attack in _cifar_attacks(scale)
        if attack["attack"] not in ("JSMA", "sparse")
    ]
    seeds = range(at(scale, 1, 1, 3))
    specs = [
        zoo.cifar(scale, "cifar100", loss, seed=seed)
        for seed in seeds
        for loss in ("ce", "gce", "entropy")
    ]
    return [job for spec in specs for job in plans.tested(spec, chosen)]


EXPERIMENTS = (cifar10_pretrained, cifar100_pretrained, cifar10, cifar100)


def _at_both_sizes(scale: str) -> Attacks:
    """The verdicts on plain nets take the first."""
    return [*_linf(scale, SMALL_CIFAR_EPS), *_linf(scale, CIFAR_EPS)]


def _linf(scale: str, eps: float) -> Attacks:
    """Steps of ε/8, as in the paper. An image leaves once it has fooled the model."""
    *attacks, audit = plans.in_a_ball(
        eps, eps / 8, at(scale, 4, 400, 10_000), at(scale, 2, 40, 1000)
    )
    for attack in attacks:
        attack["early_stop"] = True
        if attack["attack"] in ("FGSM", "BIM"):  # these cost little
            attack["samples"] = at(scale, 4, 1000, 10_000)
    return [*attacks, audit]


def _cw(scale: str, samples: int) -> dict[str, Any]:
    short = {"samples": samples, "steps": 40, "searches": 4, "constant": 0.1}
    tiny = {"samples": 2, "steps": 5, "searches": 1}
    return {"attack": "CW"} | at(scale, tiny, short, {"samples": 1000})


def _l0(scale: str) -> Attacks:
    samples = at(scale, 2, 40, 1000)
    return [
        {"attack": "JSMA", "samples": samples},
        plans.sparse(scale, "cifar", samples),
    ]


def _cifar_attacks(scale: str) -> list[dict[str, Any]]:
    short = {"samples": 16, "steps": 100, "searches": 5}
    cw = at(scale, {"samples": 2, "steps": 5, "searches": 1}, short, {"samples": 1000})
    linf = plans.in_a_ball(
        zoo.CIFAR_EPS, 1 / 255, at(scale, 4, 200, 10_000), at(scale, 2, 100, 1000)
    )
    jsma = {"attack": "JSMA", "samples": at(scale, 2, 40, 1000)}
    return [
        *linf,
        {"attack": "CW"} | cw,
        jsma,
        plans.sparse(scale, "cifar", jsma["samples"]),
    ]
