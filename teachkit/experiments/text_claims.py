"""Mou, Yin and Yuan's claims, each with its test. Accuracies are in %, and attacks make up to two edits."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from teachkit.experiments.judging import Claim, Finding, all_of, either, sign
from teachkit.experiments.results import Results
from teachkit.experiments.text_paper import weighted
from teachkit.text import DEFENCES

SOURCE_LOSSES = {"substitute": 0.884 - 0.611, "delete": 0.884 - 0.576, "insert": 0.884 - 0.472}  # its figures
Judge = Callable[[Results], Finding]


def attacked(results: Results, defence: str, kind: str = "worst") -> pd.Series:
    rows = results.tables["text_attacked"].set_index(["defence", "kind", "edits"])
    return rows.loc[defence, kind, 0 if kind == "none" else 2]


def lead(first: pd.Series, second: pd.Series) -> tuple[float, float]:
    """The difference in accuracy and its standard error, message by message: both rows are of the same sample."""
    ours, theirs = (np.array([letter == "y" for letter in row["right"]], float) for row in (first, second))
    ham, spam = np.split(ours - theirs, [first["ham"]])
    return weighted(ham, spam, first["ham_share"])


def clean_accuracy(results: Results) -> Finding:
    row = results.tables["text_clean"].set_index("defence").loc["none"]
    text = f'{100 * row.accuracy:.1f} on {row.samples:,.0f} messages; always answering "ham" scores'
    return f"{text} {100 * row.always_ham:.1f}", either(row.accuracy >= 0.884)


def attacks_hurt(results: Results) -> Finding:
    """A loss that falls short of the source's by more than two standard errors counts against it."""
    clean = attacked(results, "none", "none")
    lost = {kind: lead(clean, attacked(results, "none", kind)) for kind in SOURCE_LOSSES}
    text = "; ".join(f"{kind} {100 * loss:.1f} ±{200 * error:.1f}" for kind, (loss, error) in lost.items())
    short = [sign(loss - SOURCE_LOSSES[kind], error) < 0 for kind, (loss, error) in lost.items()]
    return f"points lost: {text}", either(not any(short))


def insertion_is_worst(results: Results) -> Finding:
    rows = {kind: attacked(results, "none", kind) for kind in SOURCE_LOSSES}
    signs = [sign(*lead(rows[kind], rows["insert"])) for kind in ("substitute", "delete")]
    return "; ".join(f"{kind} {100 * row.accuracy:.1f}" for kind, row in rows.items()), all_of(signs)


def costs_little(results: Results) -> Finding:
    accuracy = 100 * results.tables["text_clean"].set_index("defence")["accuracy"]
    corrected = accuracy[["keep", "neutral", "gsneutral"]]
    text = f"{corrected.min():.1f} to {corrected.max():.1f} by back-off, against {accuracy['none']:.1f}"
    return text, either(accuracy["none"] - corrected.min() <= 2)


def beats(first: str, second: str) -> Judge:
    def judge(results: Results) -> Finding:
        rows = attacked(results, first), attacked(results, second)
        gain, error = lead(*rows)
        text = f"{100 * rows[0].accuracy:.1f} against {100 * rows[1].accuracy:.1f} under the worst of the four kinds"
        return f"{text} ({100 * gain:+.1f} ±{200 * error:.1f})", all_of([sign(gain, error)])

    return judge


def less_sensitive_than(other: str) -> Judge:
    """Each run gives both the same misspellings, so the WER is the same. A tie is not lower."""

    def judge(results: Results) -> Finding:
        runs = results.tables["sensitivity"].pivot_table("sensitivity", "run", "defence")
        gap = runs[other] - runs["gsneutral"]
        text = f"{runs['gsneutral'].mean():.4f} against {runs[other].mean():.4f}"
        return f"{text}; lower in {(gap > 0).sum()} of {len(gap)} runs", either(sign(gap.mean(), gap.sem()) > 0)

    return judge


CLAIMS = [
    Claim(text, "text", judge)
    for text, judge in {
        "BERT gets at least 88.4 on clean messages": clean_accuracy,
        "Substitution, deletion and insertion cost it 27, 31 and 41 points": attacks_hurt,
        "Insertion is the most harmful of the three": insertion_is_worst,
        "scRNN costs little clean accuracy (1.5 points)": costs_little,
        "scRNN beats no defence under attack, when it keeps unknown words": beats("keep", "none"),
        "scRNN beats no defence under attack, with a neutral word": beats("neutral", "none"),
        "GSNeutral beats keeping the word under attack": beats("gsneutral", "keep"),
        "GSNeutral beats a neutral word under attack": beats("gsneutral", "neutral"),
        "GSNeutral is less sensitive than keeping the word, at the same WER": less_sensitive_than("keep"),
        "GSNeutral is less sensitive than a neutral word, at the same WER": less_sensitive_than("neutral"),
    }.items()
]
OUR_QUESTIONS = [
    Claim(f"On text, {name} beats no defence under attack", "text", beats(defence, "none"))
    for defence, name in DEFENCES.items()
    if defence in ("augmentation", "adversarial", "entropy")
]
