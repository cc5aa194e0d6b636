"""An audit and a certificate together. The true robust accuracy lies between them."""

from dataclasses import asdict, dataclass
from typing import Any

import torch

from teachkit.audit.report import AuditReport
from teachkit.certify import METHODS, Certificate


@dataclass(frozen=True, repr=False)
class Bracket:
    """Counts of samples."""

    proved: int
    unknown: int  # no attack fooled the model, and no proof was found
    broken: int  # misclassified, or fooled by an attack
    method: str
    eps: float

    @property
    def samples(self) -> int:
        return self.proved + self.unknown + self.broken

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        low = self.proved / self.samples
        high = 1 - self.broken / self.samples
        truth = (
            f"from {low:.1%} to {high:.1%}" if self.unknown else f"exactly {low:.1%}"
        )
        return (
            f"By {METHODS[self.method]}: {self.proved} certified, {self.unknown} "
            f"undecided, {self.broken} fooled.\n"
            f"On these samples the true robust accuracy is {truth}."
        )


def bracket(report: AuditReport, certificate: Certificate) -> Bracket:
    """Both must be of the same model and samples, in the same L∞ ball."""
    last = report.stages[-1]
    proved = certificate.certified.cpu()
    same = ("linf", certificate.eps, len(proved))
    if (report.norm, report.eps, last.samples) != same or not len(proved):
        raise ValueError(
            "give an audit in linf and a certificate of the same samples and eps"
        )
    unbroken = round(last.standing)
    if report.fell_to:  # a stored audit has only its counts
        robust = torch.tensor([stage is None for stage in report.fell_to])
        if certificate.undecided is not None:  # the solver may have broken more
            robust = robust & (proved | certificate.undecided.cpu())
        proved = proved & robust  # an example counts for more than a rounded proof
        unbroken = int(robust.sum())
    count = int(proved.sum())
    return Bracket(
        count, unbroken - count, last.samples - unbroken, certificate.method, report.eps
    )
