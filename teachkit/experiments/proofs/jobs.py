"""The kit's question by the exact method, and a net that is trained to be proved."""

from dataclasses import replace
from typing import Any

from teachkit.experiments.entropy.measures import summary
from teachkit.experiments.proofs.claims import LOSSES, SIZES
from teachkit.experiments.proofs.measures import bracketed
from teachkit.experiments.runner.jobs import Job, Spec, at
from teachkit.recipes import Recipe


def proof(scale: str) -> list[Job]:
    """The true robust accuracy of three losses, on a 784-24-10 net and paired seeds."""
    data = at(scale, "digits", "mnist", "mnist")
    samples = at(scale, 4, 100, 2000)
    jobs = []
    for seed in range(at(scale, 2, 20, 20)):
        for label, loss in LOSSES.items():
            recipe = Recipe(
                loss=loss,
                architecture="shallow",
                width=at(scale, 8, 24, 24),
                epochs=at(scale, 1, 5, 20),
                seed=seed,
            )
            spec = Spec(f"shallow-{loss}-seed{seed}", data, recipe)
            settings = {"method": "exact", "samples": samples, "attacked": samples}
            jobs += _measured(spec, label, SIZES, settings)
    return jobs


def certified(scale: str) -> list[Job]:
    """A net trained for interval bounds, and what they prove of it at ε = 0.3."""
    size = at(
        scale,
        quick={"samples": 500, "epochs": 1, "width": 2},
        laptop={"epochs": 18},
        paper={"epochs": 100, "width": 24},
    )
    recipe = Recipe.for_data(
        "mnist",
        loss="certified",
        eps=0.33,
        ramp=0.5,
        batch_size=100,
        **size,
    )
    data = at(scale, "digits", "mnist", "mnist")
    spec = Spec("certified-stage1", data, recipe)
    for name, eps, rate, epochs in (
        ("certified-stage2", 0.32, 0.001, at(scale, 1, 10, 20)),
        ("mnist-certified", 0.3, 0.0005, at(scale, 1, 5, 10)),
    ):
        recipe = replace(recipe, eps=eps, ramp=0.0, learning_rate=rate, epochs=epochs)
        spec = Spec(name, data, recipe, parent=spec)
    settings = {
        "method": "interval",
        "samples": at(scale, 20, 10_000, 10_000),
        "attacked": at(scale, 2, 1000, 10_000),
    }
    return _measured(spec, "certified", (0.3,), settings)


def _measured(
    spec: Spec, label: str, sizes: tuple[float, ...], settings: dict[str, Any]
) -> list[Job]:
    labels = {"label": label, "seed": spec.recipe.seed}
    return [Job("summary", summary, (spec,), {}, labels)] + [
        Job("under_attack", bracketed, (spec,), settings | {"eps": eps}, labels)
        for eps in sizes
    ]


EXPERIMENTS = (proof, certified)
