"""The attack: try every single edit, keep the worst, and go on from there. It needs no gradient."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from torch import Tensor

from teachkit.text.edits import WORD, misspellings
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
    pipeline: Callable[[Sequence[str]], Tensor], message: str, label: str, *, kind: str = "any", edits: int = 1
) -> TextAttackResult:
    """Misspell up to `edits` words, once each, so that the pipeline does not answer `label` (Pruthi et al., 2019).

    The edits are made to the raw text, and judged by the whole pipeline. It stops as soon as the answer is wrong.
    """
    if label not in LABELS or edits < 0:
        raise ValueError(f"label must be ham or spam, and edits 0 or more, not {label!r} and {edits}")
    if len(message) > MAX_CHARACTERS:
        raise ValueError(f"the message has {len(message):,} characters, and the limit is {MAX_CHARACTERS:,}")
    misspellings("", kind)  # a wrong kind is refused, also for a message with no words
    true, path, spent, queries = LABELS.index(label), [message], set[int](), 0
    fooled = int(pipeline(path).argmax()) != true
    while not fooled and len(spent) < edits and (options := candidates(path[-1], kind, spent)):
        logits = pipeline(list(options))
        worst = int((logits[:, true] - logits[:, 1 - true]).argmin())
        path.append(list(options)[worst])
        spent.add(options[path[-1]])
        fooled, queries = int(logits[worst].argmax()) != true, queries + len(options)
    return TextAttackResult(path, fooled, queries)


def candidates(message: str, kind: str, spared: Collection[int] = ()) -> dict[str, int]:
    """Every message that is one edit away, with the position of the word that changed."""
    return {
        message[: match.start()] + word + message[match.end() :]: position
        for position, match in enumerate(WORD.finditer(message))
        if position not in spared
        for word in misspellings(match[0], kind)
    }
