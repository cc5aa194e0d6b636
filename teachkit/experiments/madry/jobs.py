"""The experiments of Madry et al. (2018), on MNIST at ε = 0.3."""

from teachkit.experiments import zoo
from teachkit.experiments.madry import measures
from teachkit.experiments.runner.jobs import Job, Spec, at
from teachkit.toy.data import ZIGZAG_EPS


def madry_landscape(scale: str) -> list[Job]:
    """The loss along PGD and over training, and the geometry of its maxima."""
    jobs = [Job("training_loss", measures.training_loss, (_pair(scale)["PGD"],))]
    for trained_on, spec in _pair(scale).items():
        labels = {"trained_on": trained_on}
        steps = at(scale, 10, 100, 100)
        jobs.append(
            Job(
                "pgd_loss",
                measures.pgd_loss,
                (spec,),
                {"restarts": 20, "steps": steps},
                labels,
            )
        )
        jobs.append(
            Job(
                "alignment",
                measures.alignment,
                (spec,),
                {"samples": at(scale, 8, 200, 2000)},
                labels,
            )
        )
        for image in range(at(scale, 1, 5, 5)):
            settings = {
                "image": image,
                "restarts": at(scale, 8, 400, 100_000),
                "steps": steps,
            }
            jobs.append(Job("maxima", measures.maxima, (spec,), settings, labels))
    return jobs


def madry_capacity(scale: str) -> list[Job]:
    """Nets of growing width, trained on clean, FGSM and PGD inputs."""
    jobs = []
    samples = at(scale, 20, 500, 10_000)
    for width in at(scale, (1, 2), (1, 2, 4, 8), (1, 2, 4, 8, 16)):
        for trained_on in ("clean", "FGSM", "PGD", "PGD, no ramp"):
            specs = tuple(
                zoo.convnet(scale, width, trained_on, seed)
                for seed in range(1 + (trained_on in ("clean", "PGD")))
            )
            jobs.append(
                Job(
                    "capacity",
                    measures.capacity,
                    specs,
                    {"samples": samples},
                    {"trained_on": trained_on, "width": width},
                )
            )
    epochs = at(scale, 10, 600, 2000)
    for width, eps in ((2, 0.0), (2, ZIGZAG_EPS), (8, ZIGZAG_EPS), (64, ZIGZAG_EPS)):
        for seed in range(at(scale, 1, 3, 10)):
            jobs.append(
                Job(
                    "zigzag",
                    measures.zigzag,
                    (),
                    {"width": width, "eps": eps, "epochs": epochs, "seed": seed},
                )
            )
    return jobs


def madry_transfer(scale: str) -> list[Job]:
    """PGD made on the model itself, on a copy, and on another architecture."""
    jobs = []
    width = at(scale, 2, 8, 16)
    for (trained_on, lenet), eps in zip(_pair(scale).items(), (0.1, 0.3), strict=True):
        own, copy = (zoo.convnet(scale, width, trained_on, seed) for seed in (0, 1))
        for made_on, source in {
            "the model itself": own,
            "a copy": copy,
            "another architecture": lenet,
        }.items():
            settings = {"eps": eps, "samples": at(scale, 20, 1000, 10_000)}
            jobs.append(
                Job(
                    "transfer",
                    measures.transferred,
                    (own, source),
                    settings,
                    {"trained_on": trained_on, "made_on": made_on},
                )
            )
    return jobs


def madry_eps(scale: str) -> list[Job]:
    """Accuracy against epsilon in both norms, under PGD and the boundary attack."""
    settings = {
        "samples": at(scale, 4, 100, 1000),
        "steps": at(scale, 10, 100, 100),
        "walk": at(scale, 20, 5000, 25_000),
    }
    return [
        Job("by_eps", measures.by_eps, (spec,), settings, {"trained_on": name})
        for name, spec in _pair(scale).items()
    ]


def madry_first_order(scale: str) -> list[Job]:
    """Whether other gradient attacks fool the PGD-trained net where PGD does not."""
    settings = {"samples": at(scale, 4, 2000, 10_000)}
    return [Job("first_order", measures.first_order, (_pair(scale)["PGD"],), settings)]


EXPERIMENTS = (
    madry_landscape,
    madry_capacity,
    madry_transfer,
    madry_eps,
    madry_first_order,
)


def _pair(scale: str) -> dict[str, Spec]:
    return {"clean": zoo.mnist(scale, "ce"), "PGD": zoo.mnist_adversarial(scale, "ce")}
