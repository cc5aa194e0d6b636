"""One call for a fair trial: each idea beside cross-entropy, on the same seeds."""

import html
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn
from tqdm import tqdm

from teachkit import audit, metrics, training
from teachkit import certify as proofs
from teachkit._support import checks, devices, nets
from teachkit.attacks.ball import Ball
from teachkit.datasets import Dataset
from teachkit.experiments import statistics, tables
from teachkit.experiments.figure import accuracy_figure, differences_figure
from teachkit.experiments.runner.jobs import Rows, scored
from teachkit.experiments.runner.results import FORMAT, Results
from teachkit.experiments.statistics import Interval
from teachkit.experiments.trials.features import as_dataset, usual_recipe
from teachkit.objectives import Objective
from teachkit.style import Picture
from teachkit.training.recipes import Recipe

CE = "CE"  # cross-entropy, which every trial has
ORDINARY_STAGES = ("clean", "random noise", "FGSM", "PGD")


def compare(
    ideas: Mapping[str, Objective | Recipe],
    *,
    data: Any = "digits",
    eps: float | Sequence[float] = 0.1,
    seeds: int | Sequence[int] = 3,
    samples: int = 200,
    norm: str = "linf",
    baseline: str = CE,
    certify: str | None = None,
    recipe: Recipe | None = None,
    model: Callable[[], nn.Module] | None = None,
    label: str | None = None,
    device: str = "cpu",
    **reading: Any,
) -> "Comparison":
    """Train each idea and cross-entropy on the same seeds, and audit them all alike.

    ideas     {name: an objective (model, x, y) → loss, or a whole Recipe}.
    data      what `datasets.load` takes, such as a name or a torch Dataset or
              DataLoader; a pair (x, y); or a DataFrame or a CSV file.
    eps       one ε, or several.
    seeds     how many, or which. Fewer than three decide nothing.
    norm      "linf" or "l2".
    samples   how many test samples are audited, from the first.
    baseline  the idea from which the differences are taken, such as a control.
    certify   one of `certify.METHODS`, which adds the certified accuracy, in L∞.
    recipe    how cross-entropy and the objectives train; by default, to suit the data.
    model     your net's class, or a function that makes a new net. Its first weights
              follow the seed.
    label     a table's column of labels. `features`, `header`, `encoding` and `decimal`
              say more about how to read it.
    device    "auto" takes a GPU, if there is one.

    An idea's verdict is "more robust" or "less robust" if the interval of its
    difference under the audit excludes 0. Within ±2 points it is "no difference that
    matters", or "ahead only under PGD" if PGD shows a gain. Otherwise it is undecided.
    """
    sizes = sorted({float(each) for each in np.atleast_1d(np.asarray(eps))})
    listed = range(seeds) if isinstance(seeds, int | np.integer) else seeds
    chosen = list(dict.fromkeys(map(int, listed)))
    checks.counts(ideas=len(ideas), eps=len(sizes), seeds=len(chosen), samples=samples)
    if CE in ideas:
        raise ValueError(f"{CE!r} is cross-entropy's name: give your idea another")
    _check_baseline(baseline, [CE, *ideas])
    if certify is not None and (certify not in proofs.METHODS or norm != "linf"):
        raise ValueError(
            f"certify must be one of {', '.join(proofs.METHODS)}, and needs "
            f"norm='linf'. You gave certify={certify!r} and norm={norm!r}"
        )
    if isinstance(model, nn.Module):
        raise ValueError("model must make a new net for each seed: pass model=MyNet")
    data = as_dataset(data, label, **reading)
    if data.reading:
        print(data.reading)
    bounds = (0.0, 1.0) if data.x_train.ndim == 4 else None  # images, or features
    balls = [Ball(each, norm, bounds) for each in sizes]
    usual = replace(recipe or usual_recipe(data), loss="ce")
    entries = {CE: usual, **ideas}

    def train(name: str, seeds: list[int], **changes: Any) -> list[training.Run]:
        idea = entries[name]
        base, own = (idea, None) if isinstance(idea, Recipe) else (usual, idea)
        return training.train_many(
            data,
            [replace(base, seed=seed, **changes) for seed in seeds],
            objectives=[nets.copy_of(own) for _ in seeds],
            models=[None if model is None else _seeded(model, seed) for seed in seeds],
            device=device,
            bounds=bounds,
        )

    for name in entries:  # one step each, so that a mistake shows before the long work
        try:
            (run,) = train(name, [0], samples=8, epochs=1)
            if certify:
                first = data.x_test[:1], data.y_test[:1]
                proofs.certify(
                    run.model, *first, eps=0, method="interval", bounds=bounds
                )
        except Exception as error:
            hint = "An idea is a Recipe, or a function (model, x, y) → loss."
            error.add_note(f"This came from {name!r}. {hint}")
            raise

    runs = {}
    summary = []
    attacked = []
    for name in tqdm(entries, "training and auditing", unit="idea", leave=False):
        try:
            runs[name] = train(name, chosen)
        except checks.Diverged:  # the other ideas go on
            runs[name] = []
        for seed, run in zip_longest(chosen, runs[name]):
            labels = {"label": name, "seed": seed}
            summary.append(labels | _summary(run, data))
            for ball in balls:
                rows = _audited(run, ball, data, samples, certify)
                attacked += [labels | row for row in rows]

    options = (
        f"eps={sizes}, seeds={chosen}, samples={samples}, norm={norm!r}, "
        f"baseline={baseline!r}, certify={certify!r}"
    )
    info = {
        "format": FORMAT,
        "name": "comparison",
        "command": f"experiments.compare({list(ideas)}, {options})",
        "data": [data.describe()],
        "reading": data.reading,
        "recipe": asdict(usual),
        "seeds": chosen,
        "norm": norm,
        "baseline": baseline,
        "certify": certify,
    } | devices.environment(devices.pick_device(device))
    found = {"summary": pd.DataFrame(summary), "under_attack": pd.DataFrame(attacked)}
    return Comparison(Results(info, found), runs)


def _check_baseline(baseline: str, names: list[str]) -> None:
    if baseline not in names:
        raise ValueError(f"the baseline must be one of {names}, not {baseline!r}")


def _seeded(make: Callable[[], nn.Module], seed: int) -> nn.Module:
    with devices.seeded(seed):
        return make()


def _summary(run: training.Run | None, data: Dataset) -> dict[str, Any]:
    if run is None:
        return scored(data.y_test, collapsed=True) | {"failure": "diverged"}
    test = metrics.evaluate(run.model, data.x_test, data.y_test)
    return scored(test.predictions == test.y) | {
        "mean_entropy": float(test.entropy.mean()),
        "calibration_error": test.calibration_error,
        "failure": "collapsed" if run.collapsed else "",
    }


def _audited(
    run: training.Run | None,
    ball: Ball,
    data: Dataset,
    samples: int,
    method: str | None,
) -> Rows:
    """A row each for the attacks up to PGD, for the whole audit, and for any proof."""
    x = data.x_test[:samples]
    y = data.y_test[:samples]
    if run is None or run.collapsed:
        blank = scored(y, collapsed=True) | {"eps": ball.eps, "signs": ""}
        names = ["PGD", "audit", "certified"] if method else ["PGD", "audit"]
        return [blank | {"attack": name} for name in names]
    threat: dict[str, Any] = {"eps": ball.eps, "bounds": ball.bounds}
    report = audit.audit(run.model, x, y, norm=ball.norm, **threat)
    after_pgd = torch.tensor([stage not in ORDINARY_STAGES for stage in report.fell_to])
    found = {"PGD": after_pgd, "audit": report.robust}
    if method:
        proof = proofs.certify(run.model, x, y, method=method, **threat)
        found["certified"] = proof.certified
    shared = {"eps": ball.eps, "signs": " ".join(report.signs)}
    return [scored(right) | shared | {"attack": name} for name, right in found.items()]


def verdict(under_audit: Interval, under_pgd: Interval) -> str:
    """By the rules for the sources' claims: three seeds, and a margin of two points."""
    audited, ordinary = (
        statistics.of_recipes(statistics.better(each), each)
        for each in (under_audit, under_pgd)
    )
    if audited == statistics.NO_DIFFERENCE and ordinary == statistics.HOLDS:
        return "ahead only under PGD"
    words = {statistics.HOLDS: "more robust", statistics.FAILS: "less robust"}
    return words.get(audited, audited)


@dataclass(frozen=True, repr=False)
class Comparison:
    results: Results  # every sample's outcome; `.save(folder)` stores it
    runs: dict[str, list[training.Run]]  # by name, one for each seed; none if diverged

    @property
    def baseline(self) -> str:
        return str(self.results.info["baseline"])

    def against(self, baseline: str) -> "Comparison":
        """The same trial, with the differences taken from another idea or from "CE"."""
        _check_baseline(baseline, list(self.runs))
        info = self.results.info | {"baseline": baseline}
        return Comparison(Results(info, self.results.tables), self.runs)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each idea and ε, with shares that are means over the seeds.

        `lead` is the difference from the baseline under the audit. If the verdict is
        undecided, `limited_by` says whether more "seeds" or "samples" would help most.
        """
        sizes = tables.sizes(self.results)
        return pd.DataFrame(self._row(name, eps) for eps in sizes for name in self.runs)

    @property
    def verdicts(self) -> dict[tuple[str, float], str]:
        """By (name, ε)."""
        rows = self.table.query("idea != @self.baseline")
        return {(row.idea, row.eps): row.verdict for row in rows.itertuples()}

    @property
    def figure(self) -> Picture:
        """Each idea's difference from the baseline, against ε."""
        return differences_figure(self.results)

    @property
    def accuracy_figure(self) -> Picture:
        """Each idea's accuracy, against ε."""
        return accuracy_figure(self.results)

    def _row(self, name: str, eps: float) -> dict[str, Any]:
        rows = tables.measured(self.results, eps)
        own = rows[rows["label"] == name]
        by_attack = (
            own["accuracy"].astype(float).groupby(own["attack"].array, sort=False)
        )
        accuracy = by_attack.mean()
        # It is "" if every seed trained well.
        failures = rows["failure"].fillna("").groupby(rows["label"].array).max()
        audited = statistics.UNKNOWN
        if failures[name]:
            words = failures[name]
            accuracy[accuracy.index != "clean"] = np.nan
        elif name == self.baseline:
            words = "the baseline"
        elif failures[self.baseline]:
            words = f"the baseline {failures[self.baseline]}"
        else:
            audited = tables.lead(self.results, name, self.baseline, "audit", eps)
            under_pgd = tables.lead(self.results, name, self.baseline, "PGD", eps)
            words = verdict(audited, under_pgd)
        return {
            "idea": name,
            "eps": eps,
            **accuracy,
            "lead": audited.value,
            "low": audited.low,
            "high": audited.high,
            "verdict": words,
            "signs": " ".join(sorted(set(" ".join(own["signs"].dropna()).split()))),
            "calibration_error": own.get("calibration_error", pd.Series()).mean(),
            "limited_by": audited.limited_by if words == statistics.UNDECIDED else "",
        }

    def _readable(self) -> pd.DataFrame:
        table = self.table.rename(columns={"calibration_error": "ECE"})
        shares = table.filter(["clean", "ECE", "PGD", "audit", "certified"])
        percent = (100 * shares).map("{:.1f}".format).replace("nan", "")
        differences = [
            str(Interval(*row)).replace("not measured", "")
            for row in table[["lead", "low", "high"]].to_numpy(float)
        ]
        advice = table["limited_by"].map(lambda what: what and f": add {what}")
        return table[["idea", "eps"]].assign(
            **percent,
            difference=differences,
            verdict=table["verdict"] + advice,
            signs=table["signs"],
        )

    def _note(self) -> str:
        info = self.results.info
        samples = self.results.tables["under_attack"]["samples"].iloc[0]
        method = proofs.METHODS.get(info["certify"])
        lower = f", and accuracy certified by {method} is a lower bound" * bool(method)
        baseline = "cross-entropy (CE)" if self.baseline == CE else repr(self.baseline)
        return (
            f"Accuracy and expected calibration error (ECE) are in %, as means of "
            f"{len(info['seeds'])} seeds. Accuracy under attack ({info['norm']}, "
            f"{samples} samples) is an upper bound on robust accuracy{lower}. The "
            f"difference is from {baseline} under the audit, in percentage points, "
            f"with its 95% confidence interval. {info['reading']}"
        ).strip()

    def __repr__(self) -> str:
        text = self._readable().to_string(index=False).replace("−", "-")
        return f"{text}\n\n{textwrap.fill(self._note(), 88)}"

    def _repr_html_(self) -> str:
        table = self._readable().to_html(index=False, border=0)
        return f"{table}<p>{html.escape(self._note())}</p>"
