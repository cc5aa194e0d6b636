"""Running an experiment: its models first, then its measurements, each side by side."""

import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import joblib
import pandas as pd
import psutil
from tqdm import tqdm

from teachkit.experiments.runner import results, workspace
from teachkit.experiments.runner.cluster import Cluster
from teachkit.experiments.runner.jobs import Job, Rows, Spec, TextSpec
from teachkit.experiments.runner.workspace import Workspace
from teachkit.training.recipes import stack_of


def run(
    name: str,
    scale: str,
    todo: list[Job],
    space: Workspace,
    jobs: int | None,
    cluster: Cluster | None = None,
) -> results.Results:
    jobs = jobs or (1 if scale == "quick" else usual_jobs(space.device))

    def spread(what: str, method: Callable[..., Any], items: list[Any]) -> list[Any]:
        if cluster:
            return cluster.side_by_side(what, method, items, space)
        return side_by_side(what, partial(method, space), items, jobs)

    lines = [_lineage(spec) for job in todo for spec in job.specs]
    specs = list(dict.fromkeys(spec for line in lines for spec in line))
    for spec in specs:  # any download of data happens once, here
        if isinstance(spec, Spec):
            workspace.data(spec)
        elif not cluster:
            space.study(spec)

    if not cluster and space.device.startswith("cuda"):
        for group in tqdm(similar_models(specs), "training together"):
            space.train(group)

    built: dict[Any, dict[str, Any]] = {}
    while ready := [
        spec for spec in specs if spec not in built and spec.parent in (None, *built)
    ]:
        if cluster and isinstance(ready[0], TextSpec):
            ready = ready[:1]  # text defences share models, and workers share no disk
        infos = spread("fine-tuning" if built else "training", Workspace.build, ready)
        built |= zip(ready, infos, strict=True)
    outcomes = spread("measuring", Workspace.outcome, todo)

    rows: dict[str, Rows] = {}
    for job, outcome in zip(todo, outcomes, strict=True):
        rows.setdefault(job.table, []).extend(
            job.labels | row for row in outcome["rows"]
        )
    commits = {each["versions"].get("commit") or "unknown" for each in outcomes}
    info = {
        "format": results.FORMAT,
        "name": name,
        "scale": scale,
        "command": f"teachkit reproduce {name} --scale {scale}",
        **_sources({spec: built[spec] for spec in specs}, todo),
        "commit": ", ".join(sorted(commits)),
        **{key: outcomes[0][key] for key in ("versions", "hardware")},
    }
    tables = {key: pd.DataFrame(each).map(_rounded) for key, each in rows.items()}
    return results.Results(info, tables)


def similar_models(specs: list[Spec | TextSpec]) -> list[list[Spec]]:
    """The groups of new nets that CUDA trains as one stack.

    Any other net trains alone. Together they would be no faster, and fill the card.
    """
    groups: dict[Any, list[Spec]] = {}
    for spec in specs:
        if isinstance(spec, Spec) and not spec.parent and stack_of(spec.recipe):
            key = spec.data, spec.full, stack_of(spec.recipe)
            groups.setdefault(key, []).append(spec)
    return list(groups.values())


def usual_jobs(device: str) -> int:
    """One process a core, and 8 at most; or one on a GPU."""
    return min(8, joblib.cpu_count(only_physical_cores=True)) if device == "cpu" else 1


def side_by_side(
    what: str, function: Callable[[Any], Any], items: Sequence[Any], jobs: int
) -> list[Any]:
    # Linux's allocator otherwise gives each batch's memory back and asks for it again,
    # which slows training.
    os.environ.setdefault("MALLOC_TOP_PAD_", str(2**28))
    os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2**30))
    with joblib.parallel_config("loky", initializer=_end_with, initargs=(os.getpid(),)):
        pool = joblib.Parallel(
            min(jobs, len(items)), return_as="generator", batch_size=1
        )
        finished = pool(joblib.delayed(function)(item) for item in items)
        return list(tqdm(finished, what, len(items)))


def _end_with(parent: int) -> None:
    """Runs in each worker, which would otherwise outlive a parent that is killed."""

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _lineage(spec: Spec | TextSpec) -> list[Spec | TextSpec]:
    """The models that it was fine-tuned from, and then itself."""
    return [*_lineage(spec.parent), spec] if spec.parent else [spec]


def _sources(built: dict[Any, dict[str, Any]], todo: list[Job]) -> dict[str, Any]:
    """The data, the models and the seeds that the results come from."""
    models = {}
    data = []
    seeds = {0} | {job.settings.get("seed", 0) for job in todo}
    for spec, info in built.items():
        models[spec.name] = {
            key: info[key] for key in ("command", "versions", "hardware")
        }
        if spec.parent:
            models[spec.name]["parent"] = spec.parent.name
        data.append(info["data"])
        seeds.add(getattr(spec, "recipe", spec).seed)
    data += [
        workspace.described(j.settings["data"]) for j in todo if "data" in j.settings
    ]
    distinct = list({each["sha256"]: each for each in data}.values())
    generated = [{"name": "generated from the seeds"}]
    return {"data": distinct or generated, "models": models, "seeds": sorted(seeds)}


def _rounded(value: Any) -> Any:
    return float(f"{value:.5g}") if isinstance(value, float) else value
