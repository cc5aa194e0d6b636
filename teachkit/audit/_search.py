"""What the audit remembers between its attacks: each sample's worst input so far."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from teachkit import losses, metrics
from teachkit._support import checks, devices
from teachkit._support.logits import true_class
from teachkit._support.nets import evaluating
from teachkit._support.vectors import choose
from teachkit.attacks import AttackResult, goals, inputs
from teachkit.attacks.ball import Ball

TYPICAL_MARGIN = 8.0  # the rescaled model's median margin on clean inputs
PROBES = 64  # the model is examined on so many samples
CHOOSING_DRAWS = 10  # of a random model, to choose between two inputs
CLEARLY_WRONG = 3  # its margin is so many standard deviations below 0

Stages = dict[str, Callable[[], object]]


class Rescaled(nn.Module):
    """The model with the same decisions, but logits of a standard size."""

    def __init__(self, model: nn.Module, x: Tensor, clean: metrics.Evaluation) -> None:
        super().__init__()
        self.model = model
        self.logits, _ = inputs.classifier(model, x)
        margins = losses.margin(clean.logits, clean.y)
        self.scale = TYPICAL_MARGIN / float(margins[margins > 0].median().nan_to_num(1))

    def forward(self, x: Tensor) -> Tensor:
        return self.scale * self.logits(x)


class Search:
    def __init__(
        self, model: nn.Module, x: Tensor, y: Tensor, ball: Ball, seed: int, size: int
    ) -> None:
        self.model = model
        self.x = x
        self.y = y
        self.ball = ball
        self.generator = torch.Generator().manual_seed(seed)
        self.batch_size = size
        self.probes = min(PROBES, size)
        self.clean = metrics.evaluate(model, x, y, batch_size=size)
        self.rescaled = Rescaled(model, x, self.clean)
        self.detector = goals.has_detector(model)
        self.n_classes = self.clean.logits.shape[1] - self.detector
        self.is_random = len(x) > 0 and _is_random(self.rescaled, x[: self.probes])

        # Each sample's worst input so far, and the margin and the accuracy there. That
        # accuracy is 0 or 1 unless the model is random.
        self.worst = x.clone()
        self.margin = x.new_full((len(x),), torch.inf)
        correct = self.clean.predictions == self.clean.y
        self.accuracy = (correct | self.is_random).to(x)
        self.unsettled = self.accuracy > 0  # worth another attack
        if self.is_random:
            self._record(self.remaining(), x)

    def remaining(self) -> Tensor:
        return self.unsettled.nonzero()[:, 0]

    def robust(self) -> Tensor:
        return self.accuracy >= 0.5

    def count_correct(self) -> float:
        total = float(self.accuracy.sum())
        return total if self.is_random else round(total)

    def adversarial(self) -> Tensor:
        if self.is_random:
            return self.worst
        return choose(self.robust(), self.x, self.worst)

    def attack(
        self,
        attack: Callable[..., AttackResult],
        rows: Tensor | None = None,
        targets: Tensor | None = None,
        *,
        model: nn.Module | None = None,
        resume: bool = False,
        **options: Any,
    ) -> Tensor:
        """Attack those of the rows that remain, by default all, on the rescaled model.

        `resume` starts from the worst inputs so far. Returns the margin after the
        attack for each row, over its target if it has one.
        """
        rows = self.remaining() if rows is None else rows
        model = self.rescaled if model is None else model
        margins = self.x.new_full((len(rows),), torch.inf)
        size = max(1, self.batch_size // options.get("draws", 1))
        for batch in torch.arange(len(rows), device=rows.device).split(size):
            batch = batch[self.unsettled[rows[batch]]]
            if len(batch) == 0 or self.ball.eps == 0:
                continue
            some = rows[batch]
            target = None if targets is None else targets[batch]
            seed = int(2**24 * float(torch.rand((), generator=self.generator)))
            options |= vars(self.ball) | {"target": target, "seed": seed}
            if resume:
                options["start"] = self.worst[some]
            points = attack(model, self.x[some], self.y[some], **options).adversarial
            margins[batch] = self._record(some, points, target)
        return margins

    def likeliest_wrong_classes(self, count: int) -> tuple[Tensor, Tensor]:
        """Each remaining row `count` times, and its targets, the likeliest first."""
        rows = self.remaining()
        logits = self.clean.logits[:, : self.n_classes].to(self.x.device)
        # The true class comes last, even behind masked ones.
        logits = logits.nan_to_num().scatter(1, self.y[:, None], -torch.inf)
        wrong = logits[rows].argsort(dim=1, descending=True)[:, :-1]
        targets = wrong[:, torch.arange(count) % wrong.shape[1]]
        return rows.repeat(count), targets.T.flatten()

    def margins(self, logits: Tensor, y: Tensor) -> Tensor:
        return -goals.attack_loss("margin", logits, y, None, self.detector)

    def measure_again(self, draws: int) -> None:
        self.accuracy = self._measure(self.worst, self.y, draws)[1]

    def _measure(self, points: Tensor, y: Tensor, draws: int) -> tuple[Tensor, Tensor]:
        """The (draws, B, N) rescaled logits, and the accuracy over those draws."""
        batches = points.split(self.batch_size)
        logits = [
            torch.cat([self.rescaled.logits(batch) for batch in batches])
            for _ in range(draws)
        ]
        fooled = [goals.is_fooled(each, y, None, self.detector) for each in logits]
        accuracy = (~torch.stack(fooled)).to(points).mean(0)
        return self.rescaled.scale * torch.stack(logits), accuracy

    def _record(
        self, rows: Tensor, points: Tensor, target: Tensor | None = None
    ) -> Tensor:
        """Keep the points that are worse than any before, and return their margins."""
        y = self.y[rows]
        draws = CHOOSING_DRAWS if self.is_random else 1
        logits, accuracy = self._measure(points, y, draws)
        margins = torch.stack([self.margins(each, y) for each in logits])
        margin = margins.mean(0)
        settled = accuracy == 0
        if self.is_random:  # a few wrong answers may be chance
            settled &= margin + CLEARLY_WRONG * margins.std(0) < 0

        for i, row in enumerate(rows.tolist()):  # a row can occur more than once
            worse = (accuracy[i], margin[i]) < (self.accuracy[row], self.margin[row])
            if settled[i] or (self.unsettled[row] and worse):
                self.worst[row] = points[i]
                self.margin[row] = margin[i]
                self.accuracy[row] = accuracy[i]
                self.unsettled[row] = ~settled[i]
        if target is None:
            return margin
        return true_class(logits[0], y) - true_class(logits[0], target)


def _is_random(model: nn.Module, x: Tensor) -> bool:
    first = model(x)
    return not all(first.allclose(model(x), rtol=1e-3, atol=1e-4) for _ in range(2))


@contextmanager
def searching(
    model: nn.Module, x: Tensor, y: Tensor, ball: Ball, seed: int, batch_size: int
) -> Iterator[Search]:
    """No attack warns in here, because the report names what it would warn of."""
    checks.counts(batch_size=batch_size)
    weight = next(model.parameters(), x)
    device = weight.device if torch.is_tensor(weight) else devices.CPU
    with checks.quietly(), evaluating(model), devices.seeded(seed, device):
        _, x, y, _ = inputs.checked(model, x, y, ball.bounds)
        yield Search(model, x, y, ball, seed, batch_size)
