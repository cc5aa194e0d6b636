"""TRADES on MNIST, at ε = 0.2."""

from teachkit.experiments.entropy import measures
from teachkit.experiments.runner.jobs import Job, Spec, at
from teachkit.recipes import Recipe

BETAS = (0.1, 1.0, 10.0)
EPS = 0.2


def trades(scale: str) -> list[Job]:
    """LeNet-5 under TRADES with three weights, on paired seeds: clean and audited."""
    size = at(
        scale,
        quick={"samples": 128, "epochs": 1, "attack_steps": 2},
        laptop={"samples": 16_000, "epochs": 3, "attack_steps": 7},
        paper={"epochs": 50, "attack_steps": 40},
    )
    attack = {"attack": "audit", "eps": EPS, "samples": at(scale, 2, 200, 10_000)}
    jobs = []
    for seed in range(at(scale, 1, 3, 10)):
        for beta in BETAS:
            recipe = Recipe.for_data(
                "digits", loss="trades", beta=beta, eps=EPS, seed=seed, **size
            )
            data = at(scale, "digits", "mnist", "mnist")
            spec = Spec(f"trades-{beta:g}-seed{seed}", data, recipe)
            labels = {"label": f"β = {beta:g}", "beta": beta, "seed": seed}
            jobs.append(Job("summary", measures.summary, (spec,), {}, labels))
            jobs.append(
                Job("under_attack", measures.under_attack, (spec,), attack, labels)
            )
    return jobs


EXPERIMENTS = (trades,)
