"""Run the named experiments at the laptop scale into data/, and write docs/results.md
from all that is there.

python scripts/ship_results.py [--resume] [NAME ...]
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

from teachkit import experiments
from teachkit._support import paths, provenance
from teachkit.experiments.runner.workspace import Workspace
from teachkit.experiments.statistics import tables as result_tables

PAGE = Path(__file__).parent.parent / "docs" / "results.md"
LEADS = {"question": ("audit", "PGD"), "proof": ("exact", "audit", "PGD")}
OPENING = f"""# Results

Each claim of the sources, our figure and a verdict. `make results` writes this page
from `data/results`. [Reproducing the papers](reproducing.md) gives the settings and the
rules for a verdict, and [Terms](terms.md) explains the words.

Accuracies are in %, and one under an attack is an upper bound on robustness. One that
is proved is a lower bound, and an exact one is the truth. A signed
figure is a lead in points. Brackets hold 95% intervals. Under CW, a lead is the share
of images on which the first model needs the larger change, less the share on which the
second does. On MNIST, {result_tables.BIM_NOTE}

Numbers in a claim are the source's. The CIFAR verdicts come from subsets and a
[pretrained net](reproducing.md#cifar).
""".strip()


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument(
        "--resume",
        action="store_true",
        help="keep the finished work of an interrupted run",
    )
    options = parser.parse_args(arguments)
    work = paths.cache() / "shipping"
    if unknown := set(options.names) - set(experiments.EXPERIMENTS):
        parser.error(f"unknown experiment: {', '.join(unknown)}")
    if options.names and (provenance.commit() or "-dirty").endswith("-dirty"):
        parser.error(
            "commit the library's changes first, so that the results can name their "
            "code"
        )
    if options.names and not options.resume and work.exists():
        shutil.rmtree(work)
    for name in options.names:
        ship(name, work)
    PAGE.write_text(page(), encoding="utf-8")


def ship(name: str, work: Path) -> None:
    command = [
        "reproduce",
        name,
        "--scale",
        "laptop",
        "--out",
        paths.bundled("data") / "results",
        "--work",
        work,
    ]
    subprocess.run([sys.executable, "-m", "teachkit", *command], check=True)
    for spec in {
        spec for job in experiments.EXPERIMENTS[name]("laptop") for spec in job.specs
    }:
        if spec.name.startswith("mnist") and spec.recipe.seed == 0:
            checkpoint = Workspace(work).checkpoint(spec)
            checkpoint.save(
                paths.bundled("data") / "checkpoints" / f"{spec.name}.safetensors"
            )


def markdown(table: pd.DataFrame) -> str:
    rows = [
        list(table.columns),
        ["---"] * table.shape[1],
        *table.astype(object).fillna("").to_numpy(),
    ]
    return "\n".join(
        "| "
        + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in row)
        + " |"
        for row in rows
    )


def page() -> str:
    parts = [OPENING]
    for source, rows in experiments.verdicts().groupby("source", sort=False):
        parts += [
            f"## {source}",
            markdown(
                rows.assign(verdict="**" + rows["verdict"] + "**")[
                    ["claim", "our figure", "verdict"]
                ]
            ),
        ]
    for name in [
        name for name in experiments.EXPERIMENTS if name in experiments.shipped()
    ]:
        results = experiments.load(name)
        info = results.info
        tables = results.tables
        sizes = "".join(
            f" Data: {d['name']}, {d['train']:,} training and {d['test']:,} test "
            "samples."
            for d in info["data"]
            if "train" in d
        )
        hardware = (
            f"{info['hardware']['device']} ({info['hardware']['processor']}), torch "
            f"{info['versions']['torch']}"
        )
        commit = (
            f"at commit {info['commit']}"
            if "commit" in info
            else "in format 1, which names no commit"
        )
        parts += [
            f"## `{name}`",
            f"`{info['command']}` on {hardware}, {commit}.{sizes}",
        ]
        for attack in LEADS.get(name, ()):
            parts.append(
                markdown(experiments.lead_table(results, attack).reset_index())
            )
        for eps in result_tables.sizes(results):
            threat = result_tables.threat(results, eps)
            parts.append(f"{threat}; the headings give the number of images.")
            parts.append(
                markdown(experiments.accuracy_table(results, eps).reset_index())
            )
        for edits in (1, 2) if name == "text" else ():
            row = tables["text_attacked"].iloc[0]
            sample = (
                f"Attacked: {row.ham} ham and {row.spam} spam, weighted as in the "
                "test set."
            )
            parts += [
                f"Edits: up to {edits}. {sample}",
                markdown(experiments.text_table(results, edits).reset_index()),
            ]
        if name == "text":
            means = tables["sensitivity"].groupby(["defence", "rate"], sort=False)
            parts.append(
                "Random misspellings, at that rate for each editable word; means "
                "over the runs."
            )
            parts.append(
                markdown(
                    means[["wer", "residual_error_rate", "sensitivity"]]
                    .mean()
                    .reset_index()
                )
            )
        parts += [
            markdown(tables[key].drop(columns=result_tables.BY_IMAGE, errors="ignore"))
            for key in ("cost", "capacity", "transfer")
            if key in tables
        ]
        figures = sorted((paths.bundled("data") / "results" / name).glob("*.png"))
        parts += [
            f"![{path.stem.replace('_', ' ')}](../data/results/{name}/{path.name})"
            for path in figures
        ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    main(sys.argv[1:])
