"""Attacks. Each is a function (model, x, y, *, options) → AttackResult.

Each algorithm is in the file of its name. Start with pgd.py.
"""

from teachkit.attacks._wrapper import AttackResult, GradientWarning, input_gradient
from teachkit.attacks.apgd import apgd
from teachkit.attacks.boundary import boundary
from teachkit.attacks.bpda import bpda
from teachkit.attacks.cw import cw
from teachkit.attacks.eot import eot
from teachkit.attacks.jsma import jsma
from teachkit.attacks.noise import noise
from teachkit.attacks.pgd import bim, fgsm, mim, pgd
from teachkit.attacks.rounded import rounded
from teachkit.attacks.sparse import sparse
from teachkit.attacks.square import square
from teachkit.attacks.transfer import transfer

__all__ = [
    "AttackResult",
    "GradientWarning",
    "apgd",
    "bim",
    "boundary",
    "bpda",
    "cw",
    "eot",
    "fgsm",
    "input_gradient",
    "jsma",
    "mim",
    "noise",
    "pgd",
    "rounded",
    "sparse",
    "square",
    "transfer",
]
