"""What `compare` found: a table, a figure and a verdict for each idea."""

import html
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from teachkit.experiments.runner.results import Results
from teachkit.experiments.statistics import judging, leads, tables
from teachkit.experiments.statistics.intervals import Interval
from teachkit.training import Run

if TYPE_CHECKING:
    from teachkit.plots import Picture

BASELINE = "CE"
WORDS = {
    judging.HOLDS: "more robust",
    judging.SOURCE_ONLY: "ahead only under PGD",
    judging.FAILS: "less robust",
}


def verdict(under_audit: Interval, under_pgd: Interval) -> str:
    """By the rules of docs/reproducing.md: three seeds at least, and a
    2-point margin.
    """
    audited = judging.of_recipes(judging.ahead(under_audit), under_audit)
    ordinary = judging.of_recipes(judging.ahead(under_pgd), under_pgd)
    if audited == judging.NO_DIFFERENCE and ordinary == judging.HOLDS:
        audited = judging.SOURCE_ONLY
    return WORDS.get(audited, audited)


@dataclass(frozen=True, repr=False)
class Comparison:
    results: Results  # every sample's outcome; `.save(folder)` stores it
    runs: dict[str, list[Run]]  # by name, a run for each seed that did not diverge

    @property
    def table(self) -> pd.DataFrame:
        """A row for each idea and ε.

        The figures are shares, and means over the seeds.
        """
        names = list(self.runs)
        sizes = tables.sizes(self.results)
        return pd.DataFrame([self._row(name, eps) for eps in sizes for name in names])

    @property
    def verdicts(self) -> dict[tuple[str, float], str]:
        """By (name, ε)."""
        rows = self.table.query("idea != @BASELINE")
        return {(row.idea, row.eps): row.verdict for row in rows.itertuples()}

    @property
    def figure(self) -> "Picture":
        """Each idea's lead over cross-entropy, against ε."""
        from teachkit.plots.leads import lead_bands

        return lead_bands(self.results)

    def _row(self, name: str, eps: float) -> dict[str, Any]:
        rows = tables.measured(self.results, eps)
        own = rows[rows["label"] == name]
        accuracy = own.groupby("attack")["accuracy"].agg(
            lambda each: each.astype(float).mean(skipna=False)
        )
        row = {"idea": name, "eps": eps} | {
            key: accuracy[key] for key in ("clean", "PGD", "audit")
        }
        signs = sorted(set(" ".join(own["signs"].dropna()).split()))
        failures = sorted(set(own["failure"].dropna()) - {""})
        if failures or name == BASELINE:
            return row | {
                "verdict": " and ".join(failures) or "the baseline",
                "signs": " ".join(signs),
            }
        lead = leads.lead(self.results, name, BASELINE, "audit", eps)
        return row | {
            "lead": lead.value,
            "low": lead.low,
            "high": lead.high,
            "verdict": verdict(
                lead, leads.lead(self.results, name, BASELINE, "PGD", eps)
            ),
            "signs": " ".join(signs),
        }

    def _readable(self) -> pd.DataFrame:
        table = self.table.reindex(
            columns=[
                "idea",
                "eps",
                "clean",
                "PGD",
                "audit",
                "lead",
                "low",
                "high",
                "verdict",
                "signs",
            ]
        )
        shown = table[["idea", "eps"]].copy()
        for column in ("clean", "PGD", "audit"):
            shown[column] = (
                (100 * table[column]).map("{:.1f}".format).replace("nan", "")
            )
        figures = table[["lead", "low", "high"]].to_numpy(float)
        shown["lead"] = [
            str(Interval(*row)).replace("not measured", "") for row in figures
        ]
        return shown.join(table[["verdict", "signs"]])

    def _note(self) -> str:
        info = self.results.info
        samples = self.results.tables["under_attack"]["samples"].iloc[0]
        return (
            f"Accuracy in %, the mean of {len(info['seeds'])} seeds; under "
            f"{info['norm']} attack on {samples} samples, it is an upper bound. A "
            "lead is over CE under the audit, in points, with its 95% interval."
        )

    def __repr__(self) -> str:
        text = self._readable().to_string(index=False).replace("−", "-")
        return f"{text}\n\n{textwrap.fill(self._note(), 88)}"

    def _repr_html_(self) -> str:
        table = self._readable().to_html(index=False, border=0)
        return f"{table}<p>{html.escape(self._note())}</p>"
