"""The trials behind Boundaries. Each is trained, and turned into frames, once."""

import functools
import json
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from teachkit import toy
from teachkit._support import checks, devices
from teachkit.dashboard.content import frames
from teachkit.dashboard.content.choices import GROUP
from teachkit.dashboard.server import queueing


class Swept:
    """A trial, and what every viewer of it is sent."""

    def __init__(self, trial: toy.Trial) -> None:
        self.trial = trial
        # Both take the norm and the values of ε. The frames are JSON: Streamlit would
        # else encode every number anew, on every run.
        self.robust = functools.lru_cache(4)(functools.partial(frames.robust, trial))
        self.frames = functools.lru_cache(4)(
            lambda *threat: json.dumps(frames.sweep_frames(trial, *threat))
        )

    def size(self) -> int:
        """In units of about 2 kB: one for each point, and some for the frames."""
        return len(self.trial.y) + len(self.trial.frames[0].fresh_entropy) + 300


KEPT = queueing.SharedCache(520_000, Swept.size)


@dataclass(frozen=True)
class Job:
    """All that decides the nets."""

    setup: toy.Setup
    formula: str | None = None
    own: toy.Points | toy.Drawing | None = field(default=None, compare=False)
    own_key: Hashable = None
    alphas: tuple[float, ...] = toy.ALPHAS
    edited: toy.Drawing | None = None  # in place of the training points
    start: int | None = None  # with those, the seed of the initial weights

    @property
    def seed(self) -> int:
        return self.setup.seed if self.start is None else self.start

    def group(self) -> list["Job"]:
        first = self.seed - self.seed % GROUP
        # Another seed would split a file anew, and so test on the edited points.
        return [
            replace(self, start=seed)
            if self.edited
            else replace(self, setup=replace(self.setup, seed=seed))
            for seed in range(first, first + GROUP)
        ]

    def trial(self) -> toy.Trial:
        interrupt = queueing.allow_interruption if self.is_private() else None
        # With nets so small, a second thread only waits for a busy core.
        with devices.threads(1), checks.quietly():
            return toy.trial(
                self.setup,
                self.own,
                loss=toy.formula(self.formula) if self.formula else None,
                alphas=self.alphas,
                training=self.edited,
                start=self.start,
                report=interrupt,
                after_step=interrupt,
            )

    def is_private(self) -> bool:
        """Whether nobody else is likely to want it, so that a click may end it."""
        return bool(self.own or self.edited or self.formula)

    def swept(self, notice: Any, urgent: bool = True) -> Swept:
        queue = queueing.OWN_SWEEPS if self.is_private() else queueing.SWEEPS
        return KEPT.once(self, lambda: Swept(self.trial()), queue, notice, urgent)

    def finished_curves(self, *threat: Hashable) -> dict[int, np.ndarray]:
        """By seed: robust accuracy, for those of the group that are trained already."""
        found = {job.seed: KEPT.get(job) for job in self.group()}
        return {seed: swept.robust(*threat) for seed, swept in found.items() if swept}
