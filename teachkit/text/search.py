"""The attack: try every single edit, keep the worst, and go on from there.

It needs no gradient.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from torch import Tensor

from teachkit.text.edits import WORD, check_kind, misspellings
from teachkit.text.messages import LABELS

MAX_CHARACTERS = 1000


@dataclass(frozen=True)
class TextAttackResult:
    path: list[str]  # the message, and then the message after each edit
    success: bool  # whether the pipeline gets the last of them wrong
    queries: int  # how many candidates were tried

    @property
    def adversarial(self) -> str:
        return self.path[-1]


def attack(
    pipeline: Callable[[Sequence[str]], Tensor],
    message: str,
    label: str,
    *,
    kind: str = "any",
    edits: int = 1,
) -> TextAttackResult:
    """Misspell up to `edits` words, so that the answer is not `label`.

    This is the attack of Pruthi et al. (2019). The edits are made to the raw text, one
    to a word, and judged by the whole pipeline. It stops once the answer is wrong.
    """
    if label not in LABELS:
        raise ValueError(f"label must be ham or spam, not {label!r}")
    if edits < 0:
        raise ValueError(f"edits must be 0 or more, not {edits}")
    if len(message) > MAX_CHARACTERS:
        raise ValueError(f"the limit for a message is {MAX_CHARACTERS:,} characters")
    check_kind(kind)

    true = LABELS.index(label)
    path = [message]
    edited: set[int] = set()  # the positions of the words that have had their edit
    queries = 0
    fooled = int(pipeline(path).argmax()) != true

    while not fooled and len(edited) < edits:
        positions = candidates(path[-1], kind, edited)
        if not positions:
            break
        tried = list(positions)
        logits = pipeline(tried)
        margins = logits[:, true] - logits[:, 1 - true]
        worst = int(margins.argmin())

        path.append(tried[worst])
        edited.add(positions[tried[worst]])
        queries += len(tried)
        fooled = int(logits[worst].argmax()) != true
    return TextAttackResult(path, fooled, queries)


def candidates(message: str, kind: str, spared: Collection[int] = ()) -> dict[str, int]:
    """Every message one edit away, with the position of the word that changed."""
    return {
        message[: match.start()] + word + message[match.end() :]: position
        for position, match in enumerate(WORD.finditer(message))
        if position not in spared
        for word in misspellings(match[0], kind)
    }
