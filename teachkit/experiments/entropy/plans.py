"""The parts from which the entropy paper's lists of jobs are made."""

from typing import Any

from teachkit.experiments.entropy import measures
from teachkit.experiments.runner.jobs import Job, Spec, at
from teachkit.recipes import WITH_ALPHA

JSMA_PIXELS = {"mnist": 112, "cifar": 444}  # 14.5% of an image's values, in pairs


def sparse(scale: str, data: str, samples: int) -> dict[str, Any]:
    """The gradient-free check on JSMA, with the same number of pixels."""
    return {
        "attack": "sparse",
        "pixels": JSMA_PIXELS[data],
        "steps": at(scale, 5, 5000, 5000),
        "samples": samples,
    }


def in_a_ball(
    eps: float, step_size: float, samples: int, audited: int
) -> list[dict[str, Any]]:
    ball = {"eps": eps, "samples": samples}
    steps = {"BIM": 10, "MIM": 40, "PGD": 40}
    iterative = [
        {"attack": name, **ball, "steps": count, "step_size": step_size}
        for name, count in steps.items()
    ]
    return [
        {"attack": "FGSM", **ball},
        *iterative,
        {"attack": "audit", "eps": eps, "samples": audited},
    ]


def tested(spec: Spec, chosen: list[dict[str, Any]]) -> list[Job]:
    return [
        measured("summary", spec),
        *(measured("under_attack", spec, **settings) for settings in chosen),
    ]


def measured(measure: str, spec: Spec, **settings: Any) -> Job:
    return Job(measure, getattr(measures, measure), (spec,), settings, labels(spec))


def labels(spec: Spec) -> dict[str, Any]:
    recipe = spec.recipe
    alpha = recipe.alpha if recipe.loss in WITH_ALPHA else 0.0
    return {
        "model": spec.name,
        "loss": recipe.loss,
        "alpha": alpha,
        "pgd_trained": recipe.eps > 0,
        "seed": recipe.seed,
    }
