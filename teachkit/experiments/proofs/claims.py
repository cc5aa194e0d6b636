"""The kit's question, on a net whose true robust accuracy can be computed."""

from functools import partial

from teachkit.experiments.runner.results import Results
from teachkit.experiments.statistics import tables
from teachkit.experiments.statistics.judging import UNDECIDED, Claim, Finding, beats

LOSSES = {"CE": "ce", "α = 1": "entropy", "smoothing": "smoothing"}
SIZES = (0.02, 0.03, 0.04)
MOST_UNDECIDED = 0.01  # of the images; with more, the figures are not the true ones


def truly_beats(results: Results, model: str, eps: float) -> Finding:
    figure, verdict = beats(model, "CE", ["exact"], eps)(results)
    rows = tables.measured(results, eps).query("attack == 'exact'")
    share = rows["undecided"].sum() / rows["samples"].sum()
    return (
        f"{figure}; {share:.2%} of the images undecided",
        verdict if share < MOST_UNDECIDED else UNDECIDED,
    )


OUR_QUESTIONS = [
    Claim(
        f"By proof, a 784-24-10 net at ε = {eps}: {model} beats CE",
        "proof",
        partial(truly_beats, model=model, eps=eps),
    )
    for model in ("α = 1", "smoothing")
    for eps in SIZES
]
