"""Run the named experiments at the laptop scale into data/, and renew the tables of
docs/ from all that is there.

python scripts/ship_results.py [--resume] [--add] [NAME ...]
"""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

from teachkit import experiments, text
from teachkit._support import paths, provenance
from teachkit.datasets import delimited
from teachkit.experiments.papers import mou
from teachkit.experiments.runner import runner
from teachkit.experiments.runner.results import SHIPPED
from teachkit.experiments.runner.workspace import Workspace
from teachkit.plots.results import result_files

DOCS = Path(__file__).parent.parent / "docs"


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--resume", action="store_true", help="keep finished work")
    parser.add_argument("--add", action="store_true", help="run only the new models")
    options = parser.parse_args(arguments)
    work = paths.cache() / "shipping"
    if unknown := set(options.names) - set(experiments.EXPERIMENTS):
        parser.error(f"unknown experiment: {', '.join(unknown)}")
    if options.names and (provenance.commit() or "-dirty").endswith("-dirty"):
        parser.error(
            "commit the library first, so that the results can name their code"
        )
    if options.names and not options.resume and work.exists():
        shutil.rmtree(work)
    for name in options.names:
        (add if options.add else ship)(name, work)
    paths.write_files(files(), overwrite=True)


def ship(name: str, work: Path) -> None:
    options = ["--scale=laptop", f"--out={SHIPPED}", f"--work={work}", "--overwrite"]
    command = [sys.executable, "-m", "teachkit", "reproduce", name, *options]
    subprocess.run(command, check=True)
    jobs = experiments.EXPERIMENTS[name]("laptop")
    for spec in {spec for job in jobs for spec in job.specs}:
        if spec.name.startswith("mnist") and spec.recipe.seed == 0:
            file = paths.bundled("data") / "checkpoints" / f"{spec.name}.safetensors"
            Workspace(work).checkpoint(spec).save(file, overwrite=True)
    if name == "certified":
        chosen = experiments.load(name).tables["held_out"]["chosen"].idxmax()
        file = paths.bundled("data") / "checkpoints" / "mnist-certified.safetensors"
        Workspace(work).checkpoint(jobs[0].specs[chosen]).save(file, overwrite=True)


def add(name: str, work: Path) -> None:
    """Run the models that the shipped results lack, and put their rows below."""
    old = experiments.load(name)
    jobs = experiments.EXPERIMENTS[name]("laptop")
    jobs = [job for job in jobs if job.specs[0].name not in old.info["models"]]
    new = runner.run(name, "laptop", jobs, Workspace(work), None)
    info = old.info | {
        "commit": f"{old.info['commit']}, {new.info['commit']}",
        "models": old.info["models"] | new.info["models"],
        "seeds": sorted({*old.info["seeds"], *new.info["seeds"]}),
    }
    tables = {
        key: pd.concat([table, new.tables.get(key)], ignore_index=True)
        for key, table in old.tables.items()
    }
    paths.write_files(result_files(experiments.Results(info, tables), SHIPPED), True)


def files() -> dict[Path, bytes]:
    """The verdicts, and the pages with new tables after each <!-- NAME -->."""
    judged = experiments.verdicts()
    seeds = experiments.lead_table(experiments.load("train-page"), "each wrong class")
    seeds = seeds.filter(regex="^(CE|α = 1|GCE|tying),", axis=0)
    certified = experiments.accuracy_table(experiments.load("certified"))
    made = {
        "question": differences("question", "audit", "PGD"),
        "seeds": markdown(seeds.rename_axis("strong attack")),
        "proof": differences("proof", "exact"),
        "certified": markdown(certified),
        "cifar": differences("cifar10-pretrained", "audit", "PGD"),
        "text": markdown(text_defences()),
        "verdicts": verdicts(judged),
        "records": markdown(records()),
    }
    pages = {
        page: re.sub(
            r"<!-- (\w+) -->\n.*?<!-- end -->",
            lambda found: f"<!-- {found[1]} -->\n{made[found[1]]}\n<!-- end -->",
            page.read_text(encoding="utf-8"),
            flags=re.DOTALL,
        ).encode()
        for page in (DOCS / "results.md", DOCS / "methods.md")
    }
    return pages | {SHIPPED / "verdicts.csv": delimited.to_csv(judged)}


def markdown(table: pd.DataFrame) -> str:
    table = table.reset_index().fillna("")
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def differences(name: str, *attacks: str) -> str:
    results = experiments.load(name)
    found = [experiments.lead_table(results, attack) for attack in attacks]
    if name == "question":
        extra = experiments.lead_table(results, baseline="smoothing")
        found[0].loc["α = 1, minus smoothing"] = extra.loc["α = 1, difference"]
    return "\n\n".join(map(markdown, found))


def text_defences() -> pd.DataFrame:
    results = experiments.load("text")
    columns = ["clean", "worst", "spam turned to ham", "ham turned to spam"]
    table = experiments.text_table(results)[columns]
    undefended = mou.attacked(results, "none")
    for key, name in list(text.DEFENCES.items())[1:]:
        found = mou.difference(mou.attacked(results, key), undefended)
        table.loc[name, "difference from no defence"] = str(found)
    return table.rename(columns={"worst": "attacked"})


def verdicts(judged: pd.DataFrame) -> str:
    return "\n\n".join(
        markdown(rows.set_index("claim")[["verdict"]].rename_axis(source))
        for source, rows in judged.groupby("source", sort=False)
    )


def records() -> pd.DataFrame:
    """The experiments, grouped by the code and the machine that they ran on."""
    rows = []
    for name in experiments.shipped():
        info = experiments.load(name).info
        machine = f"{info['hardware']['device']}, {info['hardware']['processor']}"
        rows.append((info["commit"], machine, info["versions"]["torch"], f"`{name}`"))
    table = pd.DataFrame(rows, columns=["commit", "hardware", "torch", "experiments"])
    return table.groupby(["commit", "hardware", "torch"]).agg(", ".join)


if __name__ == "__main__":
    main(sys.argv[1:])
