"""What the experiment on text measures. Each function returns rows of a table."""

import math
from random import Random

import numpy as np

from teachkit.experiments.runner.jobs import Rows, TextSubject
from teachkit.experiments.runner.results import letters
from teachkit.text import KINDS, attack, measures, misspell
from teachkit.text.messages import LABELS

RATES = (0.1, 0.25, 0.5, 1.0)  # the chance that an editable word is misspelled


def on_clean_messages(subject: TextSubject) -> Rows:
    """On the whole test part, beside always answering "ham"."""
    labels = subject.test["label"].tolist()
    messages = subject.test["text"].tolist()
    baseline = {"always_ham": labels.count("ham") / len(labels)}
    answers = subject.pipeline.predict(messages)
    right = letters(
        answer == label for answer, label in zip(answers, labels, strict=True)
    )
    return [
        {"samples": len(labels)}
        | measures.scores(labels, answers)
        | baseline
        | {"right": right}
    ]


def under_misspelling(subject: TextSubject, *, per_class: int) -> Rows:
    """On the first messages of each class.

    "worst" counts a message as lost if any one kind of edit fools it.

    Spam is rare, so both classes are sampled alike, and the accuracy weights them as
    the whole test part does.
    """
    sample = (
        subject.test.groupby("label")
        .head(per_class)
        .sort_values("label", kind="stable")
    )
    pairs = list(zip(sample["text"], sample["label"], strict=True))
    labels = sample["label"].to_numpy()
    shares = subject.test["label"].value_counts(normalize=True)
    needed = {}  # the number of edits after which each message is misclassified
    for kind in KINDS:
        results = [
            attack(subject.pipeline, message, label, kind=kind, edits=2)
            for message, label in pairs
        ]
        needed[kind] = np.array(
            [len(result.path) - 1 if result.success else math.inf for result in results]
        )
    needed["worst"] = np.min(list(needed.values()), axis=0)

    rows = []
    for kind, edits in [
        ("none", 0),
        *((kind, edits) for edits in (1, 2) for kind in needed),
    ]:
        right = needed.get(kind, needed["worst"]) > edits
        ham, spam = (right[labels == label] for label in LABELS)
        accuracy, error = weighted(ham, spam, shares["ham"])
        rows.append(
            {
                "kind": kind,
                "edits": edits,
                "ham": len(ham),
                "spam": len(spam),
                "ham_share": shares["ham"],
            }
            | {
                "accuracy": accuracy,
                "error": error,
                "balanced_accuracy": (ham.mean() + spam.mean()) / 2,
            }
            | {
                "ham_recall": ham.mean(),
                "spam_recall": spam.mean(),
                "right": letters(right),
            }
        )
    return rows


def weighted(
    ham: np.ndarray, spam: np.ndarray, ham_share: float
) -> tuple[float, float]:
    """The mean of a stratified sample, and its standard error.

    A made-up 0 and 1 keep the error above 0.
    """
    parts = (ham, ham_share), (spam, 1 - ham_share)
    variance = sum(
        share**2 * np.r_[values, 0, 1].var() / len(values) for values, share in parts
    )
    return float(sum(share * values.mean() for values, share in parts)), math.sqrt(
        variance
    )


def room(subject: TextSubject, *, samples: int, perturbations: int, seed: int) -> Rows:
    """One run: random misspellings of random test messages.

    Every defence meets the same ones.
    """
    random = Random(seed)
    everything = subject.test["text"].tolist()
    rows = []
    messages = random.sample(everything, min(samples, len(everything)))
    for rate in RATES:
        groups = [
            [misspell(message, random, rate=rate) for _ in range(perturbations)]
            for message in messages
        ]
        originals = [m for m in messages for _ in range(perturbations)]
        attacked = [m for g in groups for m in g]
        rows.append(
            {
                "run": seed,
                "rate": rate,
                "samples": len(messages),
                "perturbations": perturbations,
            }
            | {"wer": measures.word_error_rate(originals, attacked)}
            | {
                "residual_error_rate": measures.residual_error_rate(
                    subject.pipeline, originals, attacked
                )
            }
            | {"sensitivity": measures.sensitivity(subject.pipeline, groups)}
        )
    return rows
