"""The entropy paper's experiments. docs/reproducing.md lists our own settings."""

from typing import Any

from teachkit.experiments import zoo
from teachkit.experiments.entropy import cifar_jobs, measures, plans
from teachkit.experiments.entropy.claims import QUESTION_SIZES
from teachkit.experiments.runner.jobs import Job, at


def question(scale: str) -> list[Job]:
    """The kit's own question: four losses on paired seeds, at several epsilons."""
    samples = at(scale, 4, 250, 10_000)
    chosen = []
    for eps in at(scale, QUESTION_SIZES[-2:], QUESTION_SIZES, QUESTION_SIZES):
        chosen += plans.in_a_ball(eps, 0.01, samples, samples)[-2:]  # PGD and the audit
    specs = [
        zoo.mnist(scale, loss, seed=seed)
        for seed in range(at(scale, 2, 10, 30))
        for loss in zoo.LOSSES
    ]
    return [job for spec in specs for job in plans.tested(spec, chosen)]


def plane(scale: str) -> list[Job]:
    """The 2-D example, with a scarce centre and with balanced classes."""
    seeds = range(at(scale, 1, 12, 60))
    return [
        Job("plane", measures.in_the_plane, (), {"dataset": d, "seed": s})
        for d in ("ring", "balanced")
        for s in seeds
    ]


def mnist(scale: str) -> list[Job]:
    """Four losses on three seeds, and a sweep of alpha, under every attack."""
    seeds = range(at(scale, 2, 3, 3))
    specs = [zoo.mnist(scale, loss, seed=seed) for loss in zoo.LOSSES for seed in seeds]
    specs += [
        zoo.mnist(scale, "entropy", alpha, seed)
        for alpha in zoo.MNIST_ALPHAS
        for seed in range(at(scale, 1, 3 if alpha == 0.25 else 1, 3))
    ]
    jobs = [
        job
        for spec in specs
        for job in plans.tested(
            spec, _mnist_attacks(scale, (0.3,) if scale == "quick" else (0.3, 0.1))
        )
    ]
    jobs += [
        plans.measured("entropy_histogram", spec)
        for spec in specs
        if spec.recipe.seed == 0
    ]
    jobs += [
        plans.measured(
            "per_sample",
            zoo.mnist(scale, loss),
            samples=at(scale, 8, 200, 2000),
            steps=at(scale, 10, 200, 1000),
        )
        for loss in ("ce", "entropy")
    ]
    for seed in seeds:  # the control is a second cross-entropy model
        others = {
            "entropy": zoo.mnist(scale, "entropy", seed=seed),
            "ce": zoo.mnist(scale, "ce", seed=(seed + 1) % len(seeds)),
        }
        first = zoo.mnist(scale, "ce", seed=seed)
        jobs += [
            Job(
                "corrections",
                measures.corrections,
                (first, other),
                {},
                {"seed": seed, "after": loss},
            )
            for loss, other in others.items()
        ]
    return jobs


def mnist_adversarial(scale: str) -> list[Job]:
    """Adversarial fine-tuning with and without the entropy term; Figures 1 and 2."""
    seeds = range(at(scale, 1, 1, 3))
    plain = zoo.mnist(scale, "ce")
    tuned = [
        zoo.mnist_adversarial(scale, loss, seed)
        for loss in ("ce", "entropy")
        for seed in seeds
    ]
    jobs = [
        job
        for spec in (plain, *tuned)
        for job in plans.tested(spec, _mnist_attacks(scale, (0.3,)))
    ]
    for spec in tuned[: len(seeds)]:
        jobs.append(
            plans.measured(
                "under_attack",
                spec,
                attack="first-order",
                eps=0.3,
                samples=at(scale, 4, 500, 10_000),
            )
        )
    for spec in (plain, tuned[0]):
        for inputs, eps in (("clean", 0.0), ("FGSM", 0.3)):
            settings = {"samples": at(scale, 50, 2000, 10_000), "eps": eps}
            jobs.append(
                Job(
                    "wrong_class_histogram",
                    measures.wrong_class_histogram,
                    (spec,),
                    settings,
                    plans.labels(spec) | {"inputs": inputs},
                )
            )
    return jobs


def audit_stages(scale: str) -> list[Job]:
    """The audit of each loss on the bundled digits, stage by stage.

    The Audit page opens on these.
    """
    return [
        plans.measured(
            "audit_stages",
            zoo.mnist(scale, loss),
            samples=at(scale, 2, 50, 1000),
            eps=0.1,
        )
        for loss in zoo.LOSSES
    ]


def cost(scale: str) -> list[Job]:
    """The time to train with the entropy term and with PGD, against plain training.

    Run it on a quiet machine.
    """
    return [
        Job(
            "cost",
            measures.training_time,
            (),
            {"samples": at(scale, 64, 4000, 4000), "repeats": at(scale, 1, 7, 15)},
        )
    ]


EXPERIMENTS = (
    question,
    plane,
    mnist,
    mnist_adversarial,
    audit_stages,
    *cifar_jobs.EXPERIMENTS,
    cost,
)


def _mnist_attacks(scale: str, sizes: tuple[float, ...]) -> list[dict[str, Any]]:
    cw = at(
        scale,
        {"samples": 2, "steps": 5, "searches": 1},
        {"samples": 40},
        {"samples": 1000},
    )
    samples = at(scale, 4, 500, 10_000)
    linf = [
        attack
        for eps in sizes
        for attack in plans.in_a_ball(eps, 0.01, samples, samples)
    ]
    jsma = {"attack": "JSMA", "samples": at(scale, 2, 200, 10_000)}
    return [*linf, {"attack": "CW"} | cw, jsma, plans.sparse(scale, "mnist", samples)]
