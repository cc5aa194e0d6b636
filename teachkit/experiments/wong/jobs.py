"""One-step adversarial training, and catastrophic overfitting."""

from teachkit.experiments import zoo
from teachkit.experiments.runner.jobs import Job, at
from teachkit.experiments.wong.measures import STARTS, from_a_robust_model, from_scratch


def one_step(scale: str) -> list[Job]:
    """FGSM training with and without a random start, of new and of robust nets."""
    new = {
        "steps": at(scale, 4, 3000, 6000),
        "width": at(scale, 1, 4, 16),
        "samples": at(scale, 2, 200, 1000),
    }
    robust = zoo.mnist_adversarial(scale, "ce")
    jobs = []
    for seed in range(at(scale, 1, 6, 10)):
        for start in STARTS:
            run = {
                "start": start,
                "seed": seed,
                "data": at(scale, "digits", "mnist", "mnist"),
            }
            jobs.append(Job("one_step", from_scratch, (), run | new))
            if seed >= 3:  # three runs are enough to show that it can happen
                continue
            jobs.append(
                Job(
                    "overfitting",
                    from_a_robust_model,
                    (robust,),
                    run | {"steps": at(scale, 4, 1000, 3000)},
                )
            )
    return jobs


EXPERIMENTS = (one_step,)
