"""Run the named experiments at the laptop scale into data/, and write docs/results.md from all that is there.

python scripts/ship_results.py [NAME ...]
"""

import subprocess
import sys
from pathlib import Path

import pandas as pd

from teachkit import experiments, paths
from teachkit.experiments.workspace import Workspace

PAGE = Path(__file__).parent.parent / "docs" / "results.md"
OPENING = """# Results

Each claim of the sources, our figure and a verdict. `make results` writes this page from `data/results`.
[Reproducing the papers](reproducing.md) gives the settings and the rules for a verdict.
Accuracies are in %, and one under an attack is an upper bound on robustness.
Numbers in a claim are the source's. The CIFAR figures come from subsets and a thin net."""


def ship(name: str) -> None:
    command = ["reproduce", name, "--scale", "laptop", "--out", str(paths.bundled("data") / "results")]
    subprocess.run([sys.executable, "-m", "teachkit", *command], check=True)
    for spec in {spec for job in experiments.EXPERIMENTS[name]("laptop") for spec in job.specs}:
        if spec.name.startswith("mnist") and spec.recipe.seed == 0:
            checkpoint = Workspace(paths.cache() / "runs").checkpoint(spec)
            checkpoint.save(paths.bundled("data") / "checkpoints" / f"{spec.name}.safetensors")


def markdown(table: pd.DataFrame) -> str:
    rows = [list(table.columns), ["---"] * table.shape[1], *table.astype(object).fillna("").to_numpy()]
    return "\n".join(
        "| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in row) + " |" for row in rows
    )


def page() -> str:
    parts = [OPENING]
    for source, rows in experiments.verdicts().groupby("source", sort=False):
        parts += [
            f"## {source}",
            markdown(rows.assign(verdict="**" + rows["verdict"] + "**")[["claim", "our figure", "verdict"]]),
        ]
    for name in [name for name in experiments.EXPERIMENTS if name in experiments.shipped()]:
        results = experiments.load(name)
        info, tables = results.info, results.tables
        sizes = "".join(
            f" Data: {d['name']}, {d['train']:,} training and {d['test']:,} test samples."
            for d in info["data"]
            if "train" in d
        )
        hardware = f"{info['hardware']['device']} ({info['hardware']['processor']}), torch {info['versions']['torch']}"
        parts += [f"## `{name}`", f"`{info['command']}` on {hardware}.{sizes}"]
        for eps in tables["under_attack"]["eps"].dropna().unique() if "under_attack" in tables else ():
            parts.append(f"L∞, ε = {eps:.3g}; ± two standard errors; the number of images in brackets.")
            parts.append(markdown(experiments.accuracy_table(results, eps).reset_index()))
        for edits in (1, 2) if name == "text" else ():
            row = tables["text_attacked"].iloc[0]
            sample = f"Attacked: {row.ham} ham and {row.spam} spam, weighted as in the test set; ± two standard errors."
            parts += [f"Edits: up to {edits}. {sample}", markdown(experiments.text_table(results, edits).reset_index())]
        if name == "text":
            means = tables["sensitivity"].groupby(["defence", "rate"], sort=False)
            parts.append("Random misspellings, at that rate for each editable word; means over the runs.")
            parts.append(markdown(means[["wer", "residual_error_rate", "sensitivity"]].mean().reset_index()))
        parts += [markdown(tables[key]) for key in ("cost", "capacity", "transfer") if key in tables]
        figures = sorted((paths.bundled("data") / "results" / name).glob("*.png"))
        parts += [f"![{path.stem.replace('_', ' ')}](../data/results/{name}/{path.name})" for path in figures]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    for name in sys.argv[1:]:
        ship(name)
    PAGE.write_text(page(), encoding="utf-8")
