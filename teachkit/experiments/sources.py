"""Every source's experiments, and every claim beside our figure and a verdict."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import pandas as pd

import teachkit.experiments.entropy.cifar_claims as cifar_claims
import teachkit.experiments.entropy.claims as entropy_claims
import teachkit.experiments.entropy.jobs as entropy_jobs
import teachkit.experiments.madry.claims as madry_claims
import teachkit.experiments.madry.jobs as madry_jobs
import teachkit.experiments.proofs.claims as proof_claims
import teachkit.experiments.proofs.jobs as proof_jobs
import teachkit.experiments.text.claims as text_claims
import teachkit.experiments.text.jobs as text_jobs
import teachkit.experiments.wong.claims as wong_claims
import teachkit.experiments.wong.jobs as wong_jobs
import teachkit.experiments.zhang.claims as zhang_claims
import teachkit.experiments.zhang.jobs as zhang_jobs
from teachkit._support import devices, paths
from teachkit.experiments.runner import results, runner
from teachkit.experiments.runner.cluster import Cluster
from teachkit.experiments.runner.jobs import SCALES, Job
from teachkit.experiments.runner.workspace import Workspace
from teachkit.experiments.statistics import tables
from teachkit.experiments.statistics.judging import Claim, Finding

# Each takes a scale and lists its jobs. Its docstring is its description.
EXPERIMENTS: dict[str, Callable[[str], list[Job]]] = {
    experiment.__name__.replace("_", "-"): experiment
    for source in (
        entropy_jobs,
        madry_jobs,
        wong_jobs,
        zhang_jobs,
        text_jobs,
        proof_jobs,
    )
    for experiment in source.EXPERIMENTS
}
SOURCES = {
    "Chen, Shen, Wang and Wang": [
        *entropy_claims.CLAIMS,
        *cifar_claims.CLAIMS,
        *entropy_claims.GENERAL_CLAIMS,
    ],
    "Madry et al.": madry_claims.CLAIMS,
    "Wong, Rice and Kolter": wong_claims.CLAIMS,
    "Zhang et al.": zhang_claims.CLAIMS,
    "Mou, Yin and Yuan": text_claims.CLAIMS,
    "Our own questions": [
        *entropy_claims.OUR_QUESTIONS,
        *proof_claims.OUR_QUESTIONS,
        *text_claims.OUR_QUESTIONS,
    ],
}


def reproduce(
    name: str,
    scale: str = "quick",
    *,
    jobs: int | None = None,
    device: str = "auto",
    work: Path | None = None,
    scheduler: str | None = None,
) -> results.Results:
    """Run one of EXPERIMENTS. `jobs` is by default one a core, and 8 at most.

    Finished models and measurements stay in `work`, by default in the cache. A second
    call goes on from there, unless the code that made them has changed.

    With the address of a Dask `scheduler`, its workers do the work, on their `device`.
    """
    check(name, scale)
    work = work or paths.cache() / "runs"
    todo = EXPERIMENTS[name](scale)
    if scheduler is None:
        space = Workspace(work, str(devices.pick_device(device)))
        return runner.run(name, scale, todo, space, jobs)
    with contextlib.closing(Cluster(scheduler)) as cluster:
        space = Workspace(work, cluster.device(device))
        return runner.run(name, scale, todo, space, jobs, cluster)


def check(name: str, scale: str) -> None:
    for what, value, choices in (
        ("experiment", name, EXPERIMENTS),
        ("scale", scale, SCALES),
    ):
        if value not in choices:
            raise ValueError(
                f"unknown {what} {value!r}: choose from {', '.join(choices)}"
            )


def description(name: str) -> str:
    return " ".join(str(EXPERIMENTS[name].__doc__).split())


def verdicts(folder: Path | None = None) -> pd.DataFrame:
    """Judge a folder of `teachkit reproduce`; by default, the shipped results."""
    folder = Path(folder or paths.bundled("data") / "results")
    names = {claim.experiment for claims in SOURCES.values() for claim in claims}
    stored = {name: _best_results(folder, name) for name in names}
    rows = [
        (source, claim.text, claim.experiment, *_judge(claim, stored[claim.experiment]))
        for source, claims in SOURCES.items()
        for claim in claims
    ]
    return pd.DataFrame(
        rows, columns=["source", "claim", "experiment", "our figure", "verdict"]
    )


def _best_results(folder: Path, name: str) -> results.Results | None:
    """On CIFAR: the paper's own recipe, else the pretrained net, else the thin one."""
    files = [folder / f"{name}.json", folder / f"{name}-pretrained.json"]
    found = [results.load(file) for file in files if file.exists()]

    def worth(measured: results.Results) -> int:
        if tables.is_pretrained(measured):
            return 2
        return {"quick": 0, "laptop": 1, "paper": 3}[measured.info["scale"]]

    return max(found, key=worth, default=None)


def _judge(claim: Claim, measured: results.Results | None) -> Finding:
    if measured is None:
        return "not run", "none"
    if measured.info["scale"] == "quick":
        return "a quick run only checks the code", "none"
    return claim.judge(measured)
