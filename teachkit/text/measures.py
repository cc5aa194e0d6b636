"""How good a filter is, how strong an attack, and how much of it reaches BERT."""

import math
from collections.abc import Sequence
from statistics import fmean

from teachkit.text.edits import words
from teachkit.text.messages import LABELS
from teachkit.text.pipeline import Pipeline


def scores(labels: Sequence[str], answers: Sequence[str]) -> dict[str, float]:
    """Accuracy, balanced accuracy and each class's recall.

    Most messages are ham, so accuracy alone is misleading.
    """
    if unknown := (set(labels) | set(answers)) - set(LABELS):
        raise ValueError(
            f'labels and answers must be "ham" or "spam", not {unknown.pop()!r}'
        )
    pairs = list(zip(labels, answers, strict=True))
    ham, spam = (
        _share([answer == name for label, answer in pairs if label == name])
        for name in LABELS
    )
    accuracy = _share([answer == label for label, answer in pairs])
    return {
        "accuracy": accuracy,
        "balanced_accuracy": (ham + spam) / 2,
        "ham_recall": ham,
        "spam_recall": spam,
    }


def word_error_rate(originals: Sequence[str], attacked: Sequence[str]) -> float:
    """WER: the share of words that the attack changed, before any correction.

    It measures the attack's strength.
    """
    if isinstance(originals, str) or isinstance(attacked, str):
        raise TypeError("give lists of messages, not one string")
    return _changed(originals, [words(message) for message in attacked])


def residual_error_rate(
    pipeline: Pipeline, originals: Sequence[str], attacked: Sequence[str]
) -> float:
    """The share of words that are still not the original after correction.

    A neutral word or vector counts as wrong.
    """
    return _changed(originals, [pieces[1::2] for pieces in pipeline.read(attacked)])


def sensitivity(pipeline: Pipeline, perturbations: Sequence[Sequence[str]]) -> float:
    """The mean share of a message's perturbations that reach BERT as distinct."""
    return _share(
        [len(set(pipeline.inputs(group))) / len(group) for group in perturbations]
    )


def _changed(originals: Sequence[str], others: Sequence[Sequence[str | None]]) -> float:
    sentences = zip(map(words, originals), others, strict=True)
    return _share(
        [
            a.lower() != (b or "").lower()
            for pair in sentences
            for a, b in zip(*pair, strict=True)
        ]
    )


def _share(values: Sequence[float]) -> float:
    return fmean(values) if values else math.nan
