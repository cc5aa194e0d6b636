"""BERT as a classifier of messages, which can take a vector in place of a word."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

MAX_TOKENS = 128  # BERT sees no more of a message
GAUSSIAN = -1  # the token id that stands for GSNeutral's vector
PADDING = -2
Reading = Sequence[str | None]  # a message in pieces; None is that vector
Tokens = tuple[int, ...]


class Classifier(nn.Module):
    """A model and a tokenizer from transformers. Class 0 is ham, and class 1 spam."""

    neutral: Tensor

    def __init__(self, bert: Any, tokenizer: Any) -> None:
        super().__init__()
        self.bert = bert.eval()
        self.tokenizer = tokenizer
        self.register_buffer(
            "neutral",
            gaussian_neutral(bert.get_input_embeddings().weight),
            persistent=False,
        )
        # Only [CLS] is classified, so after the last attention the rest can go.
        if bert.config.model_type == "bert":
            last = bert.base_model.encoder.layer[-1].attention.output
            last.register_forward_pre_hook(
                lambda _, states: tuple(each[:, :1] for each in states)
            )

    def train(self, mode: bool = True) -> Self:
        """BERT's dropout stays off, also in training."""
        return super().train(False)

    def tokenise(self, readings: Sequence[Reading]) -> list[Tokens]:
        """What reaches BERT. A typed "[SEP]" is just text."""
        # Each message becomes runs of text, with a None for each vector between them.
        messages = [_joined(reading) for reading in readings]
        texts = list({"", *(part for parts in messages for part in parts if part)})
        encoded = self.tokenizer(
            texts, add_special_tokens=False, split_special_tokens=True
        )
        ids_of: dict[str | None, list[int]] = {None: [GAUSSIAN]}
        ids_of.update(zip(texts, encoded.input_ids, strict=True))
        first = self.tokenizer.cls_token_id
        last = self.tokenizer.sep_token_id
        inputs = []
        for parts in messages:
            ids = [token for part in parts for token in ids_of[part]]
            inputs.append((first, *ids[: MAX_TOKENS - 2], last))
        return inputs

    def forward(self, inputs: Sequence[Tokens]) -> Tensor:
        """(B, 2) logits."""
        rows = [torch.tensor(tokens) for tokens in inputs]
        ids = pad_sequence(rows, batch_first=True, padding_value=PADDING)
        ids = ids.to(self.neutral.device)
        vectors = self.bert.get_input_embeddings()(ids.clamp_min(0))
        vectors = torch.where((ids == GAUSSIAN)[..., None], self.neutral, vectors)
        return self.bert(inputs_embeds=vectors, attention_mask=ids != PADDING).logits

    @torch.no_grad()
    def score(self, inputs: Sequence[Tokens]) -> Tensor:
        """The same logits, on the CPU.

        Equal inputs are scored once, and those of similar length together.
        """
        distinct = sorted(dict.fromkeys(inputs), key=len)
        batches = [
            self(distinct[start : start + 64]).cpu()
            for start in range(0, len(distinct), 64)
        ]
        row = {tokens: index for index, tokens in enumerate(distinct)}
        return torch.cat([torch.zeros(0, 2), *batches])[
            [row[tokens] for tokens in inputs]
        ]


def _joined(reading: Reading) -> list[str | None]:
    parts: list[str | None] = []
    for is_vector, group in groupby(reading, lambda piece: piece is None):
        pieces = list(group)
        parts += pieces if is_vector else ["".join(filter(None, pieces))]
    return parts


def gaussian_neutral(embeddings: Tensor, seed: int = 0) -> Tensor:
    """GSNeutral: one Gaussian draw, with each dimension's mean and variance.

    The paper can be read as taking the mean of the columns' sums, which lies far
    outside any embedding.
    """
    spread, mean = torch.std_mean(embeddings.detach(), dim=0)
    noise = torch.randn(len(mean), generator=torch.Generator().manual_seed(seed))
    return mean + spread * noise.to(mean)
