"""Mou, Yin and Yuan's claims, each with its test.

Accuracies are in %, and attacks make up to two edits.
"""

import pandas as pd

from teachkit.experiments.runner.results import Results
from teachkit.experiments.statistics import intervals, leads
from teachkit.experiments.statistics.judging import (
    Claim,
    Finding,
    Judge,
    above,
    ahead,
    all_of,
)
from teachkit.experiments.text import tables as text_tables
from teachkit.text import DEFENCES
from teachkit.text.pipeline import BACKOFFS

# Its figures.
SOURCE_LOSSES = {
    "substitute": 0.884 - 0.611,
    "delete": 0.884 - 0.576,
    "insert": 0.884 - 0.472,
}


def attacked(results: Results, defence: str, kind: str = "worst") -> pd.Series:
    rows = results.tables["text_attacked"].set_index(["defence", "kind", "edits"])
    return rows.loc[defence, kind, 0 if kind == "none" else 2]


def clean_accuracy(results: Results) -> Finding:
    row = results.tables["text_clean"].set_index("defence").loc["none"]
    accuracy = intervals.accuracy(row.accuracy, int(row.samples))
    text = (
        f'{accuracy.percent()} on {row.samples:,.0f} messages; always answering "ham" '
        "scores"
    )
    return f"{text} {100 * row.always_ham:.1f}", above(accuracy, 0.884)


def attacks_hurt(results: Results) -> Finding:
    """Each loss must be shown to reach the source's, less ten points."""
    clean = attacked(results, "none", "none")
    lost = {
        kind: text_tables.lead(clean, attacked(results, "none", kind))
        for kind in SOURCE_LOSSES
    }
    text = "; ".join(f"{kind} {loss}" for kind, loss in lost.items())
    return f"points lost: {text}", all_of(
        [above(loss, SOURCE_LOSSES[kind] - 0.1) for kind, loss in lost.items()]
    )


def insertion_is_worst(results: Results) -> Finding:
    rows = {kind: attacked(results, "none", kind) for kind in SOURCE_LOSSES}
    verdicts = [
        ahead(text_tables.lead(rows[kind], rows["insert"]))
        for kind in ("substitute", "delete")
    ]
    return "; ".join(
        f"{kind} {100 * row.accuracy:.1f}" for kind, row in rows.items()
    ), all_of(verdicts)


def costs_little(results: Results) -> Finding:
    """Each back-off must be shown to cost less than two points."""
    rows = (
        results.tables["text_clean"].assign(seed=0, attack="clean").set_index("defence")
    )
    found = {
        name: leads.between(rows.loc[[name]], rows.loc[["none"]]) for name in BACKOFFS
    }
    text = "; ".join(f"{name} {lead}" for name, lead in found.items())
    return text, all_of([above(lead, -0.02) for lead in found.values()])


def beats(first: str, second: str) -> Judge:
    """Each was trained once, so this is about the models and not their recipes."""

    def judge(results: Results) -> Finding:
        rows = attacked(results, first), attacked(results, second)
        lead = text_tables.lead(*rows)
        text = (
            f"{100 * rows[0].accuracy:.1f} against {100 * rows[1].accuracy:.1f} under "
            "the worst of the four kinds"
        )
        return f"{text}: {lead}", ahead(lead)

    return judge


def less_sensitive_than(other: str) -> Judge:
    """Each run gives both the same misspellings, so the WER is the same."""

    def judge(results: Results) -> Finding:
        runs = results.tables["sensitivity"].pivot_table(
            "sensitivity", "run", "defence"
        )
        gap = runs[other] - runs["gsneutral"]
        text = f"{runs['gsneutral'].mean():.4f} against {runs[other].mean():.4f}"
        return f"{text}; lower in {(gap > 0).sum()} of {len(gap)} runs", ahead(
            intervals.over_seeds(gap)
        )

    return judge


CLAIMS = [
    Claim(text, "text", judge)
    for text, judge in {
        "BERT gets at least 88.4 on clean messages": clean_accuracy,
        "Substitution, deletion and insertion cost it 27, 31 and 41 points": (
            attacks_hurt
        ),
        "Insertion is the most harmful of the three": insertion_is_worst,
        "scRNN costs little clean accuracy (1.5 points)": costs_little,
        "scRNN beats no defence under attack, when it keeps unknown words": beats(
            "keep", "none"
        ),
        "scRNN beats no defence under attack, with a neutral word": beats(
            "neutral", "none"
        ),
        "GSNeutral beats keeping the word under attack": beats("gsneutral", "keep"),
        "GSNeutral beats a neutral word under attack": beats("gsneutral", "neutral"),
        "GSNeutral is less sensitive than keeping the word, at the same WER": (
            less_sensitive_than("keep")
        ),
        "GSNeutral is less sensitive than a neutral word, at the same WER": (
            less_sensitive_than("neutral")
        ),
    }.items()
]
OUR_QUESTIONS = [
    Claim(
        f"On text, our one BERT with {name} beats our undefended one under attack",
        "text",
        beats(defence, "none"),
    )
    for defence, name in DEFENCES.items()
    if defence in ("augmentation", "adversarial", "entropy")
]
