"""What the attacker may do (Pruthi et al., 2019): change a word's inner letter."""

import re
from random import Random
from string import ascii_lowercase

KINDS = ("substitute", "delete", "insert", "swap")
# So numbers, "150p" and other scripts are left alone.
WORD = re.compile(r"\b([A-Za-z]+)\b")
SHORTEST = 4
STOP_WORDS = re.compile(
    "about|after|again|also|because|been|before|being|both|could|does|doing|down|each|from|have|having|here|into|just|more|most|once|only|other|over|same|should|some|such|than|that|their|them|then|there|these|they|this|those|through|under|until|very|were|what|when|where|which|while|will|with|would|your|yours",
    re.IGNORECASE,
)
KEYS = {
    # Each row sits half a key to the right of the one above.
    key: (row, column + row / 2)
    for row, keys in enumerate(("qwertyuiop", "asdfghjkl", "zxcvbnm"))
    for column, key in enumerate(keys)
}
NEIGHBOURS = {
    key: [
        other
        for other, (r, c) in KEYS.items()
        if other != key and abs(r - row) <= 1 and abs(c - column) <= 1
    ]
    for key, (row, column) in KEYS.items()
}


def words(message: str) -> list[str]:
    """The runs of English letters. An edit never changes how many there are."""
    return WORD.findall(message)


def editable(word: str) -> bool:
    return len(word) >= SHORTEST and not STOP_WORDS.fullmatch(word)


def check_kind(kind: str) -> None:
    if kind not in (*KINDS, "any"):
        raise ValueError(f"kind must be one of {', '.join(KINDS)} or any, not {kind!r}")


def misspellings(word: str, kind: str = "any") -> list[str]:
    """Every word that one edit makes of it: of one of KINDS, or of "any"."""
    check_kind(kind)
    if not editable(word):
        return []
    inner = range(1, len(word) - 1)
    found = []
    case = str.upper if word.isupper() else str.lower
    if kind in ("substitute", "any"):
        found += [
            word[:i] + case(key) + word[i + 1 :]
            for i in inner
            for key in NEIGHBOURS.get(word[i].lower(), ())
        ]
    if kind in ("delete", "any"):
        found += [word[:i] + word[i + 1 :] for i in inner]
    if kind in ("insert", "any"):
        found += [
            word[:i] + case(letter) + word[i:]
            for i in range(1, len(word))
            for letter in ascii_lowercase
        ]
    if kind in ("swap", "any"):
        found += [word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in inner[:-1]]
    return [each for each in dict.fromkeys(found) if each != word]


def misspell(message: str, random: Random, *, rate: float = 1.0) -> str:
    """Give each editable word, with that probability, one random edit."""

    def edit(match: re.Match[str]) -> str:
        if not editable(match[0]) or random.random() >= rate:
            return match[0]
        return random.choice(misspellings(match[0], random.choice(KINDS)) or [match[0]])

    return WORD.sub(edit, message)
