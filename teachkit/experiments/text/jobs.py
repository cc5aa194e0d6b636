"""The experiment on text. docs/text.md lists the settings that are ours."""

from typing import Any

from teachkit.experiments.runner.jobs import Job, TextSpec, at
from teachkit.experiments.text.measures import (
    on_clean_messages,
    room,
    under_misspelling,
)
from teachkit.text import DEFAULT_BERT, DEFENCES
from teachkit.text.pipeline import BACKOFFS


def text(scale: str) -> list[Job]:
    """Each text defence under each kind of misspelling, and sensitivity against WER."""
    bert = at(scale, None, DEFAULT_BERT, "google-bert/bert-base-uncased")

    def job(table: str, measure: Any, defence: str, **settings: int) -> Job:
        return Job(
            table, measure, (TextSpec(defence, bert),), settings, {"defence": defence}
        )

    jobs = [job("text_clean", on_clean_messages, defence) for defence in DEFENCES]
    jobs += [
        job("text_attacked", under_misspelling, each, per_class=at(scale, 1, 70, 1000))
        for each in DEFENCES
    ]
    jobs += [  # these two differ so little that they need more messages
        job("back_offs", under_misspelling, each, per_class=at(scale, 1, 200, 1000))
        for each in ("neutral", "gsneutral")
    ]
    sizes = {"samples": at(scale, 2, 50, 1000), "perturbations": at(scale, 3, 20, 100)}
    runs = range(at(scale, 2, 10, 10))
    return jobs + [
        job("sensitivity", room, d, **sizes, seed=seed)
        for d in ("none", *BACKOFFS)
        for seed in runs
    ]


EXPERIMENTS = (text,)
