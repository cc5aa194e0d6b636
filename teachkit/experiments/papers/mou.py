"""Mou, Yin and Yuan (2020): a spelling corrector in front of BERT.

docs/text.md lists the settings that are ours. Spam is rare, so as many ham as spam
messages are attacked, and an accuracy weights them as the whole test set does.
"""

import math
from functools import partial
from random import Random
from typing import Any

import numpy as np
import pandas as pd

from teachkit import text
from teachkit.experiments import statistics, tables
from teachkit.experiments.papers.claims import Claim, Finding, both
from teachkit.experiments.runner.jobs import Job, Rows, TextSpec, TextSubject, at
from teachkit.experiments.runner.results import Results, letters, outcomes
from teachkit.experiments.statistics import Interval, above, all_of, better

BACK_OFFS = ("keep", "neutral", "gsneutral")
# The accuracy that the source loses under each kind of edit.
SOURCE_LOSSES = {"substitute": 0.273, "delete": 0.308, "insert": 0.412}


def on_text(scale: str) -> list[Job]:
    """Each text defence under each kind of misspelling, and sensitivity against WER."""
    bert = at(scale, None, text.DEFAULT_BERT, "google-bert/bert-base-uncased")

    def jobs(table: str, measure: Any, defences: Any, **settings: int) -> list[Job]:
        return [
            Job(table, measure, (TextSpec(name, bert),), settings, {"defence": name})
            for name in defences
        ]

    todo = jobs("text_clean", on_clean_messages, text.DEFENCES)
    few = at(scale, 1, 70, 1000)
    todo += jobs("text_attacked", misspelled, text.DEFENCES, per_class=few)
    # These two differ so little that they need more messages.
    more = at(scale, 1, 200, 1000)
    todo += jobs("back_offs", misspelled, BACK_OFFS[1:], per_class=more)
    sizes = {"samples": at(scale, 2, 50, 1000), "perturbations": at(scale, 3, 20, 100)}
    for seed in range(at(scale, 2, 10, 10)):
        todo += jobs(
            "sensitivity", sensitivity, ("none", *BACK_OFFS), **sizes, seed=seed
        )
    return todo


def on_clean_messages(subject: TextSubject) -> Rows:
    """On the whole test set, beside always answering "ham"."""
    labels = subject.test["label"].tolist()
    answers = subject.pipeline.predict(subject.test["text"].tolist())
    row = {
        "always_ham": labels.count("ham") / len(labels),
        "right": letters(np.array(answers) == labels),
    }
    return [{"samples": len(labels)} | text.scores(labels, answers) | row]


def misspelled(subject: TextSubject, *, per_class: int) -> Rows:
    """On the first messages of each class. "worst" may choose the kind of edit."""
    sample = subject.test.groupby("label").head(per_class)
    sample = sample.sort_values("label", kind="stable")
    needed = {}  # the number of edits after which each message is misclassified
    for kind in text.KINDS:
        found = [
            text.attack(subject.pipeline, row.text, row.label, kind=kind, edits=2)
            for row in sample.itertuples()
        ]
        needed[kind] = np.array(
            [len(f.path) - 1 if f.success else math.inf for f in found]
        )
    needed["worst"] = np.min(list(needed.values()), axis=0)

    is_ham = (sample["label"] == "ham").to_numpy()
    share = float((subject.test["label"] == "ham").mean())
    rows = []
    for kind, edits in [("none", 0), *((kind, n) for n in (1, 2) for kind in needed)]:
        right = needed.get(kind, needed["worst"]) > edits
        ham = right[is_ham]
        spam = right[~is_ham]
        row = {
            "ham": len(ham),
            "spam": len(spam),
            "ham_share": share,
            "accuracy": share * ham.mean() + (1 - share) * spam.mean(),
            "balanced_accuracy": (ham.mean() + spam.mean()) / 2,
            "ham_recall": ham.mean(),
            "spam_recall": spam.mean(),
            "right": letters(right),
        }
        rows.append({"kind": kind, "edits": edits} | row)
    return rows


def sensitivity(
    subject: TextSubject, *, samples: int, perturbations: int, seed: int
) -> Rows:
    """Random misspellings of random messages. Every defence meets the same ones."""
    random = Random(seed)
    everything = subject.test["text"].tolist()
    messages = random.sample(everything, min(samples, len(everything)))
    originals = [message for message in messages for _ in range(perturbations)]
    rows = []
    for rate in (0.1, 0.25, 0.5, 1.0):  # the chance that an editable word is misspelled
        groups = [
            [text.misspell(message, random, rate=rate) for _ in range(perturbations)]
            for message in messages
        ]
        attacked = [version for group in groups for version in group]
        residual = text.residual_error_rate(subject.pipeline, originals, attacked)
        row = {
            "samples": len(messages),
            "perturbations": perturbations,
            "wer": text.word_error_rate(originals, attacked),
            "residual_error_rate": residual,
            "sensitivity": text.sensitivity(subject.pipeline, groups),
        }
        rows.append({"run": seed, "rate": rate} | row)
    return rows


def accuracy(row: pd.Series) -> Interval:
    """Of one row of `misspelled`."""
    parts = [statistics.accuracy(right.mean(), len(right)) for right in _by_class(row)]
    return statistics.weighted_sum(parts, [row["ham_share"], 1 - row["ham_share"]])


def difference(first: pd.Series, second: pd.Series) -> Interval:
    """Between two such rows, message by message."""
    parts = list(map(statistics.paired, _by_class(first), _by_class(second)))
    return statistics.weighted_sum(parts, [first["ham_share"], 1 - first["ham_share"]])


def _by_class(row: pd.Series) -> list[np.ndarray]:
    return np.split(outcomes([row["right"]])[0], [row["ham"]])


def text_table(results: Results, edits: int = 2) -> pd.DataFrame:
    """For reading: each defence's accuracy in %, under up to so many edits.

    The last two columns are the two directions of the worst kind of edit.
    """
    if edits not in (1, 2):
        raise ValueError(f"the results are for 1 and 2 edits, not {edits}")
    clean = results.tables["text_clean"].set_index("defence")
    every = results.tables["text_attacked"].set_index("defence")
    rows = every[every["edits"] == edits]
    before = every[every["kind"] == "none"]
    worst = rows[rows["kind"] == "worst"]

    def percent(shares: pd.Series) -> pd.Series:
        return (100 * shares).map("{:.1f}".format)

    table = percent(clean["accuracy"]).to_frame("clean")
    table["clean: spam recall"] = percent(clean["spam_recall"])
    for kind, part in rows.groupby("kind", sort=False):
        table[kind] = part.apply(lambda row: accuracy(row).percent(), axis=1)
    table["worst: balanced"] = percent(worst["balanced_accuracy"])
    table["worst: spam recall"] = percent(worst["spam_recall"])
    table["spam turned to ham"] = percent(before["spam_recall"] - worst["spam_recall"])
    table["ham turned to spam"] = percent(before["ham_recall"] - worst["ham_recall"])

    table.loc["ham"] = percent(clean["always_ham"]).iloc[0]
    table.loc["ham", table.columns.str.contains("spam")] = "0.0"
    table.loc["ham", "worst: balanced"] = "50.0"
    names = text.DEFENCES | {"ham": 'always "ham"'}
    return table.rename(index=names).rename_axis("defence")


def attacked(
    results: Results, defence: str, kind: str = "worst", table: str = "text_attacked"
) -> pd.Series:
    """The row for up to two edits. Older results have only the smaller sample."""
    rows = results.tables.get(table, results.tables["text_attacked"])
    edits = 0 if kind == "none" else 2
    return rows.set_index(["defence", "kind", "edits"]).loc[defence, kind, edits]


def clean_accuracy(results: Results) -> Finding:
    row = results.tables["text_clean"].set_index("defence").loc["none"]
    found = statistics.accuracy(row.accuracy, int(row.samples))
    return (
        f"It gets {found.percent()} on {row.samples:,.0f} messages. Always "
        f'answering "ham" gets {row.always_ham:.1%}',
        above(found, 0.884),
    )


def attacks_hurt(results: Results) -> Finding:
    """Each loss must be shown to reach the source's, less ten points."""
    clean = attacked(results, "none", "none")
    lost = {k: difference(clean, attacked(results, "none", k)) for k in SOURCE_LOSSES}
    figures = ", ".join(f"{kind} {loss}" for kind, loss in lost.items())
    verdicts = [above(loss, SOURCE_LOSSES[kind] - 0.1) for kind, loss in lost.items()]
    return f"Clean minus attacked accuracy: {figures}", all_of(verdicts)


def insertion_is_worst(results: Results) -> Finding:
    *others, insert = (attacked(results, "none", kind) for kind in SOURCE_LOSSES)
    found = [difference(other, insert) for other in others]
    figures = f"{found[0]} under substitution and {found[1]} under deletion"
    return f"Against insertion, accuracy is {figures}", all_of(list(map(better, found)))


def costs_little(results: Results) -> Finding:
    """Each back-off must be shown to cost less than two points."""
    rows = results.tables["text_clean"].assign(seed=0, attack="clean")
    rows = rows.set_index("defence")
    found = [tables.between(rows.loc[[name]], rows.loc[["none"]]) for name in BACK_OFFS]
    worst = min(found, key=lambda each: each.value)
    verdict = all_of([above(each, -0.02) for each in found])
    return f"The worst of three back-offs changes it by {worst}", verdict


def beats(
    results: Results, first: str, second: str, table: str = "text_attacked"
) -> Finding:
    """Each was trained once, so this is about the models and not their recipes."""
    rows = [attacked(results, name, table=table) for name in (first, second)]
    found = difference(*rows)
    messages = rows[0]["ham"] + rows[0]["spam"]
    return f"`{first}` minus `{second}`, {messages} messages: {found}", better(found)


def less_sensitive(results: Results, than: str) -> Finding:
    """Each run gives both the same misspellings, so the WER is the same."""
    runs = results.tables["sensitivity"].pivot_table("sensitivity", "run", "defence")
    verdict = better(statistics.over_seeds(runs[than] - runs["gsneutral"]))
    mean = runs.mean()
    return f"{mean['gsneutral']:.4f} against {mean[than]:.4f} for `{than}`", verdict


_claim = partial(Claim, experiment="text")
CLAIMS = [
    _claim("BERT gets 88.4% or more on clean messages", rule=clean_accuracy),
    _claim("Three kinds of edit cost it 27, 31 and 41 points", rule=attacks_hurt),
    _claim("Insertion is the most harmful of the three", rule=insertion_is_worst),
    _claim("scRNN costs little clean accuracy (1.5 points)", rule=costs_little),
    _claim(
        "scRNN is more accurate under attack than no defence",
        rule=both(*(partial(beats, first=k, second="none") for k in BACK_OFFS[:2])),
    ),
    _claim(
        "GSNeutral is more accurate under attack than scRNN's other back-offs",
        rule=both(
            partial(beats, first="gsneutral", second="keep"),
            partial(beats, first="gsneutral", second="neutral", table="back_offs"),
        ),
    ),
    _claim(
        "GSNeutral is less sensitive than the other back-offs, at the same WER",
        rule=both(*(partial(less_sensitive, than=k) for k in BACK_OFFS[:2])),
    ),
]
