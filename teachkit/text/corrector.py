"""scRNN (Sakaguchi et al., 2017): a spelling corrector that ignores inner order."""

import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from string import ascii_lowercase

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from teachkit.text.edits import words

MAX_VOCABULARY = 10_000
UNITS = 50  # each way


@functools.lru_cache(maxsize=20_000)
def _encoded(word: str) -> Tensor:
    letters = word[:1], word[1:-1], word[-1:]
    return torch.tensor(
        [float(part.count(letter)) for part in letters for letter in ascii_lowercase]
    )


@functools.lru_cache(maxsize=20_000)
def _sorted_inside(word: str) -> str:
    """One spelling for all the words that have this word's encoding."""
    word = word.lower()
    return word[0] + "".join(sorted(word[1:-1])) + word[-1] if len(word) > 3 else word


def encode_word(word: str) -> Tensor:
    """(78,) the first letter one-hot, the inner letters' counts, then the last."""
    return _encoded(word.lower()).clone()


def vocabulary(messages: Iterable[str]) -> list[str]:
    """The commonest words.

    Those seen once are left out: it is from them that the net learns to answer UNK.
    """
    counts = Counter(word.lower() for message in messages for word in words(message))
    return [word for word, count in counts.most_common(MAX_VOCABULARY) if count > 1]


class Corrector(nn.Module):
    """A BiLSTM over a message's words.

    For each it predicts the intended word, or else UNK, the last class.
    """

    def __init__(self, known: list[str]) -> None:
        super().__init__()
        self.known = known
        self.classes = {word: index for index, word in enumerate(known)}
        self.onwards, self.backwards = (
            nn.LSTM(3 * 26, UNITS, batch_first=True) for _ in range(2)
        )
        self.output = nn.Linear(2 * UNITS, len(known) + 1)

    def forward(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        """Logits for every word, one sentence after another."""
        inputs = [
            torch.stack([_encoded(word.lower()) for word in sentence])
            for sentence in sentences
            if sentence
        ]
        if not inputs:
            return self.output(self.output.weight.new_zeros(0, 2 * UNITS))
        padded = pad_sequence(inputs, batch_first=True).to(self.output.weight.device)
        # Two plain LSTMs are several times faster on a CPU than one bidirectional one
        # on packed sequences.
        lengths = torch.tensor([len(each) for each in inputs])
        from_end = lengths[:, None] - 1 - torch.arange(padded.shape[1])
        # Reverses each sentence, and leaves its padding last.
        mirror = torch.arange(len(inputs))[:, None], from_end
        states = torch.cat(
            [self.onwards(padded)[0], self.backwards(padded[mirror])[0][mirror]], 2
        )
        return self.output(states[from_end >= 0])

    def targets(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        classes = [
            self.classes.get(word.lower(), len(self.known))
            for sentence in sentences
            for word in sentence
        ]
        return torch.tensor(classes, dtype=torch.long, device=self.output.weight.device)

    @torch.no_grad()
    def correct(self, sentences: Sequence[Sequence[str]]) -> list[list[str | None]]:
        """Each word's correction, in lower case; None for UNK.

        Sentences with the same encoding are read once.
        """
        answers: list[str | None] = [*self.known, None]
        spellings = [tuple(map(_sorted_inside, sentence)) for sentence in sentences]
        distinct = list(dict.fromkeys(spellings))
        batches = (
            self(distinct[start : start + 64]).numpy(force=True)
            for start in range(0, len(distinct), 64)
        )
        best = (answers[index] for logits in batches for index in logits.argmax(1))
        corrected = {each: [next(best) for _ in each] for each in distinct}
        return [list(corrected[each]) for each in spellings]
