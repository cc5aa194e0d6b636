"""What an audit found, for a program, a terminal and a notebook."""

import html
import math
import textwrap
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from teachkit._support.vectors import NORM_NAMES
from teachkit.metrics import wilson_interval

COLUMNS = ("stage", "accuracy", "95% interval", "seconds")
# A paragraph for each sign. Its first sentence serves as a title.
EXPLANATIONS = {
    "collapse": (
        "The model has collapsed. It gives nearly every input the same class, so no "
        "attack can change its answer, and it is correct only by accident. This is not "
        "robustness, so it gets no score. Adversarial training can cause this when ε "
        "is too large for the net, or has its full size from the start."
    ),
    "softmax": (
        "The model returns probabilities, not logits. The attacks used their "
        "logarithms as the logits. A probability that has been rounded to 0 has no "
        "gradient, so it is safer to remove the model's final softmax."
    ),
    "random": (
        "The model is random. The same input gave different outputs, so each gradient "
        "is noisy, and one wrong answer may be chance. The audit averaged the gradient "
        "over several draws (EOT), and measured the final accuracy on fresh draws."
    ),
    "no-gradient": (
        "The gradient is missing. Rounding, a saturated softmax or code outside torch "
        "can cause this, and gradient attacks then have no direction to follow. Where "
        "it could, the audit used a surrogate gradient (BPDA), transfer from the net "
        "without its defence, and random search."
    ),
    "useless-gradient": (
        "The gradient is useless. A small step along it does no better than a random "
        "step, because the loss changes very quickly on a small scale. The audit also "
        "used the mean gradient of nearby points and, where it could, a surrogate "
        "gradient (BPDA) and transfer from the net without its defence."
    ),
    "detector": (
        "The model can refuse to answer. An attack that is refused has failed, so an "
        "attack that ignores the detector looks weak. The audit's later stages used "
        "one loss for both goals: to fool the classifier, and to pass the detector."
    ),
    "zero-gradient": (
        "The gradient is exactly zero. Gradient attacks then have no direction to "
        "follow, so the model looks more robust than it is. Very large logits cause "
        "this: in float32, the gradient of cross-entropy is zero above a margin of "
        "about 104. Rounding, thresholds and detached tensors cause it too."
    ),
    "one-step": (
        "One step does better than many. FGSM fooled the model on more samples than "
        "PGD did, although PGD can reach every point that FGSM can. So the gradient "
        "changes too quickly from one step to the next to be a good guide."
    ),
    "noise": (
        "Random noise does better than the gradient. Random perturbations fooled the "
        "model on samples where PGD failed. A useful gradient is far better than "
        "guessing, so this one says little about where the model is wrong."
    ),
    "unbounded": (
        "An unbounded attack fails. Even with an ε that allows any input, PGD did not "
        "fool the model on some samples. Any input of another class would have fooled "
        "it, so the attack is not working."
    ),
    "rising": (
        "Accuracy rises with ε. PGD fooled the model less often when ε was doubled. "
        "The larger ball contains the smaller one, so the true robust accuracy cannot "
        "rise, and the attack is missing adversarial examples."
    ),
    "weak-loss": (
        "PGD on cross-entropy overstates the robustness. Attacks that use the "
        "differences between logits fooled the model on many samples where PGD failed. "
        "An entropy bonus, label smoothing and a temperature all change cross-entropy "
        "in a way that misleads PGD."
    ),
    "black-box": (
        "A black-box attack does better than the gradient attacks. It never saw this "
        "model's gradient, yet it fooled the model on many samples where they all "
        "failed. A longer black-box search may lower the accuracy further."
    ),
}


@dataclass(frozen=True)
class Stage:
    name: str
    standing: float  # samples still classified correctly; for a random model, a mean
    samples: int
    seconds: float

    @property
    def accuracy(self) -> float:
        return self.standing / self.samples if self.samples else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% confidence interval. It covers other samples, not stronger attacks."""
        return wilson_interval(round(self.standing), self.samples)


@dataclass(frozen=True, repr=False)
class AuditReport:
    robust: Tensor  # (B,) no attack fooled the model; all false if it has collapsed
    adversarial: Tensor  # an input that fools the model, or x where none was found
    stages: list[Stage]
    signs: list[str]  # the keys of EXPLANATIONS that apply
    eps: float
    norm: str
    seed: int
    fell_to: list[str | None] = field(default_factory=list)  # the stage that fooled it
    draws: int = 0  # of a random model, for the last stage's accuracy

    @property
    def collapsed(self) -> bool:
        return "collapse" in self.signs

    @property
    def accuracy(self) -> float:
        """An upper bound on the robust accuracy. It is NaN for a collapsed model."""
        return math.nan if self.collapsed else self.stages[-1].accuracy

    @property
    def warnings(self) -> list[str]:
        return [EXPLANATIONS[sign] for sign in self.signs]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the adversarial inputs, ready for JSON."""
        stages = [
            vars(stage) | {"accuracy": stage.accuracy, "interval": stage.interval}
            for stage in self.stages
        ]
        return {
            "format": 1,
            "eps": self.eps,
            "norm": self.norm,
            "seed": self.seed,
            "samples": len(self.robust),
            "accuracy": None if math.isnan(self.accuracy) else self.accuracy,
            "stages": stages if len(self.robust) else [],
            "draws": self.draws,
            "signs": self.signs,
            "warnings": self.warnings,
            "robust": self.robust.tolist(),
        }

    def __repr__(self) -> str:
        rows = [COLUMNS, *self._rows()]
        table = "\n".join("{:<18}{:>9}{:>18}{:>9}".format(*row) for row in rows)
        notes = [self._conclusion(), *(f"Warning: {each}" for each in self.warnings)]
        paragraphs = [textwrap.fill(note, 88) for note in notes]
        text = "\n\n".join([self._heading(), table, *paragraphs])
        # A pipe on Windows is cp1252, which has neither character.
        return text.replace("ε", "eps").replace("L∞", "L-infinity")

    def _repr_html_(self) -> str:
        head = "</th><th>".join(COLUMNS)
        parts = [
            f"<p><b>{self._heading()}</b></p>",
            '<table style="margin-left:0;font-size:1em">',
            f"<thead><tr><th>{head}</th></tr></thead>",
            *(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in self._rows()),
            f"</table><p>{self._conclusion()}</p>",
        ]
        for warning in self.warnings:
            title, _, explanation = html.escape(warning).partition(". ")
            parts.append(f"<p>⚠ <b>{title}.</b> {explanation}</p>")
        return "".join(parts)

    def _heading(self) -> str:
        threat = f"{NORM_NAMES[self.norm]}, ε = {self.eps:g}"
        return f"Audit of {self.stages[-1].samples:,} samples, {threat}"

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            (
                stage.name,
                f"{stage.accuracy:.1%}",
                "{:.1%} to {:.1%}".format(*stage.interval),
                f"{stage.seconds:.1f}",
            )
            for stage in self.stages
        ]

    def _conclusion(self) -> str:
        if self.collapsed:
            return "Not scored: the model has collapsed."
        if math.isnan(self.accuracy):
            return "There were no samples."
        text = f"On these samples the robust accuracy is at most {self.accuracy:.1%}."
        if self.draws:
            text += f" That is the mean over {self.draws} fresh draws of the model."
        return text if self.signs else f"{text} No sign of gradient masking was found."
