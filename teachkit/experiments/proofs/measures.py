"""A proof, beside what the attacks claim of the same images."""

import torch

from teachkit import attacks, audit, certify
from teachkit._support.checks import quietly
from teachkit.experiments.runner.jobs import Rows, Subject, scored


def bracketed(
    subject: Subject, *, method: str, eps: float, samples: int, attacked: int
) -> Rows:
    """That method on the first `samples`, and PGD and the audit on fewer.

    The audit skips the images that are proved robust, since it could not fool those.
    """
    model = subject.model
    x = subject.x[:samples]
    y = subject.y[:samples]
    proof = certify.certify(model, x, y, eps=eps, method=method, time_limit=60)
    found = {method: scored(proof.certified)}
    if proof.undecided is not None:
        found[method]["undecided"] = int(proof.undecided.sum())

    standing = proof.certified[:attacked].clone()
    rest = torch.nonzero(~standing)[:, 0]
    with quietly():
        pgd = attacks.pgd(model, x[:attacked], y[:attacked], eps=eps, seed=0)
        standing[rest] = audit.audit(model, x[rest], y[rest], eps=eps).robust
    found |= {"PGD": scored(~pgd.success), "audit": scored(standing)}
    return [{"attack": name, "eps": eps} | row for name, row in found.items()]
