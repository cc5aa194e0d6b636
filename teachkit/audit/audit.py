"""The audit: a series of attacks, each on the samples that no earlier one has fooled.

Every such sample gets a short run of every attack. Only those on which an attack came
near to success get long runs, because nearly all late successes come from them.
"""

import time
from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from teachkit import attacks
from teachkit._support.checks import plain_options
from teachkit._support.vectors import Bounds
from teachkit.attacks.ball import Ball
from teachkit.audit import adaptive, masking
from teachkit.audit._search import TYPICAL_MARGIN, Search, Stages, searching
from teachkit.audit.diagnosis import Diagnosis, diagnose
from teachkit.audit.report import AuditReport, Stage

# Margins that remain after an attack. The median clean margin is TYPICAL_MARGIN.
NEAR = 0.12 * TYPICAL_MARGIN
CLOSE_BEHIND = 2.5 * NEAR  # a short search that is behind by less may still do better

TARGETS = 9  # the likeliest wrong classes; with fewer classes, they are repeated
QUERIES = 5000  # of a long Square search
QUERIES_PER_PIXEL = 50  # so that a small input needs fewer
FRESH_DRAWS = 50  # of a random model, for the final figure


@plain_options
def audit(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    eps: float,
    norm: str = "linf",
    bounds: Bounds = (0.0, 1.0),
    seed: int = 0,
    source: nn.Module | None = None,
    batch_size: int = 256,
    progress: Callable[[float, str], object] | None = None,
) -> AuditReport:
    """Each sample's worst case over all stages, and the signs of gradient masking.

    A random model gets EOT and transfer, in place of APGD and Square.
    `source` is another model for the same task; it adds a transfer stage.
    `progress` is told the share of the stages that are done, and the next one's name.
    """
    with searching(model, x, y, Ball(eps, norm, bounds), seed, batch_size) as search:
        diagnosis = diagnose(search)
        plan = stages_for(search, diagnosis, source)
        stages: list[Stage] = []
        fell_to: list[str | None] = [None] * len(x)
        for name, run in plan.items():
            if progress is not None:
                progress(len(stages) / len(plan), name)
            started = time.perf_counter()
            run()
            seconds = time.perf_counter() - started
            stages.append(Stage(name, search.count_correct(), len(x), seconds))
            fell_to = [
                None if robust else stage or name
                for robust, stage in zip(search.robust().tolist(), fell_to, strict=True)
            ]
        signs = masking.signs(search, diagnosis, fell_to, seed)

    # A collapsed model is right only by accident, so no sample counts as robust.
    robust = search.robust().to(x.device) & ("collapse" not in signs)
    adversarial = search.adversarial().to(x.device)
    draws = FRESH_DRAWS if search.is_random else 0
    return AuditReport(
        robust, adversarial, stages, signs, eps, norm, seed, fell_to, draws
    )


def stages_for(search: Search, found: Diagnosis, source: nn.Module | None) -> Stages:
    # An ordinary evaluation comes first, on the model as it is.
    ordinary = partial(search.attack, model=search.model)
    stages: Stages = {
        "clean": lambda: None,
        "random noise": partial(ordinary, attacks.noise, tries=10),
        "FGSM": partial(ordinary, attacks.fgsm),
        "PGD": partial(ordinary, attacks.pgd, early_stop=not search.is_random),
    }
    # The other stages see rescaled logits, so that a temperature cannot mislead them.
    stages |= adaptive.stages_for(search, found)
    if not search.is_random:
        stages["APGD"] = partial(apgd, search)
        stages["targeted APGD"] = partial(targeted_apgd, search)
    if source is not None:
        stages["transfer"] = partial(search.attack, attacks.transfer, source=source)
    if search.is_random:  # the draws that chose the inputs would bias the result
        stages["fresh draws"] = partial(search.measure_again, FRESH_DRAWS)
    else:
        stages["Square"] = partial(square, search)
    return stages


def apgd(search: Search) -> None:
    """On cross-entropy, and then on the margin, which aims at the decision itself."""
    search.attack(attacks.apgd, loss="ce", steps=50, early_stop=True)
    search.attack(attacks.apgd, loss="margin", steps=30, early_stop=True)


def targeted_apgd(search: Search) -> None:
    """A short run towards each wrong class, and two long ones where that came near."""
    rows, targets = search.likeliest_wrong_classes(TARGETS)
    loss = "dlr" if search.n_classes >= 4 else "margin"
    attack = partial(search.attack, attacks.apgd, early_stop=True)
    near = attack(rows, targets, loss=loss, steps=25) < 2 * NEAR
    attack(rows[near], targets[near], loss=loss, steps=100)
    attack(rows[near], targets[near], loss="margin", steps=100)


def square(search: Search) -> None:
    """Without gradients: a short search for all samples, and a long one for some."""
    rows = search.remaining()
    long = min(QUERIES, QUERIES_PER_PIXEL * search.x.shape[1:].numel())
    by_gradient = search.margin[rows]
    by_search = search.attack(attacks.square, steps=max(100, long // 25))

    promising = (by_gradient < NEAR) & (by_search < by_gradient + CLOSE_BEHIND)
    masked = by_search <= by_gradient  # so short a search should do worse
    search.attack(attacks.square, rows[promising | masked], steps=long)

    # Last, continue from the points that came nearest.
    nearest = rows[search.margin[rows] < NEAR / 2]
    search.attack(attacks.square, nearest, resume=True, steps=long // 4, area=0.1)
