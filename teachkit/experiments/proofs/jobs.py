"""The kit's question by the exact method, and a net that is trained to be proved."""

from dataclasses import replace

from teachkit.experiments.entropy.measures import summary
from teachkit.experiments.proofs.claims import LOSSES, SIZES
from teachkit.experiments.proofs.measures import (
    bracketed,
    chosen_bracketed,
    chosen_summary,
    on_held_out,
)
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
            labels = {"label": label, "seed": seed}
            jobs.append(Job("summary", summary, (spec,), {}, labels))
            jobs += [
                Job("under_attack", bracketed, (spec,), settings | {"eps": eps}, labels)
                for eps in SIZES
            ]
    return jobs


def certified(scale: str) -> list[Job]:
    """A net trained for interval bounds, and what they prove of it at ε = 0.3.

    It trains in three stages. One stage is chosen on held-out training images, and
    only that one is certified and attacked on the test images.
    """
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
    stages = [Spec("certified-stage1", data, recipe)]
    for name, eps, rate, epochs in (
        ("certified-stage2", 0.32, 0.001, at(scale, 1, 10, 20)),
        ("mnist-certified", 0.3, 0.0005, at(scale, 1, 5, 10)),
    ):
        recipe = replace(recipe, eps=eps, ramp=0.0, learning_rate=rate, epochs=epochs)
        stages.append(Spec(name, data, recipe, parent=stages[-1]))
    choice = {"eps": 0.3, "held_out": at(scale, 20, 4000, 4000)}
    test = {
        "method": "interval",
        "samples": at(scale, 20, 10_000, 10_000),
        "attacked": at(scale, 2, 1000, 10_000),
    }
    labels = {"label": "certified", "seed": recipe.seed}
    return [
        Job("held_out", on_held_out, tuple(stages), choice, labels),
        Job("summary", chosen_summary, tuple(stages), choice, labels),
        Job("under_attack", chosen_bracketed, tuple(stages), choice | test, labels),
    ]


EXPERIMENTS = (proof, certified)
