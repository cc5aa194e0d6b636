"""Training BERT and scRNN: two losses on one seeded loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from teachkit import losses
from teachkit._support.resuming import Bookmark
from teachkit.text.classifier import Classifier
from teachkit.text.corrector import Corrector
from teachkit.text.edits import misspell, words

BATCH = 32
RATE = 0.5  # in training, each editable word is misspelled with this probability
Loss = Callable[[list[str], Tensor, Random], Tensor]  # of a batch's messages and labels


@dataclass(frozen=True)
class TextRecipe:
    epochs: int
    learning_rate: float  # Adam's, at its peak
    # For BERT: each message also comes misspelled, in the worst of so many random ways.
    tries: int = 0
    alpha: float = 0.0  # for BERT: the weight of the entropy bonus


def classifier_loss(classifier: Classifier, recipe: TextRecipe) -> Loss:
    """One try is data augmentation.

    More are adversarial training, with a random search as the inner maximum.
    """

    def loss(messages: list[str], y: Tensor, random: Random) -> Tensor:
        inputs = classifier.tokenise([[message] for message in messages])
        if recipe.tries:
            tried = classifier.tokenise(
                [
                    [misspell(m, random, rate=RATE)]
                    for m in messages
                    for _ in range(recipe.tries)
                ]
            )
            margins = losses.margin(
                classifier.score(tried), y.repeat_interleave(recipe.tries)
            )
            worst = margins.view(len(y), -1).argmin(1) + recipe.tries * torch.arange(
                len(y)
            )
            inputs = inputs + [tried[index] for index in worst.tolist()]
            y = y.repeat(2)
        logits = classifier(inputs)
        return losses.entropy_loss(logits, y.to(logits.device), recipe.alpha)

    return loss


def corrector_loss(corrector: Corrector) -> Loss:
    """From the misspelled words, predict those that were meant."""

    def loss(messages: list[str], y: Tensor, random: Random) -> Tensor:
        logits = corrector(
            [words(misspell(message, random, rate=RATE)) for message in messages]
        )
        meant = corrector.targets([words(message) for message in messages])
        return F.cross_entropy(logits, meant, reduction="sum") / max(len(meant), 1)

    return loss


def fit(
    model: nn.Module,
    loss: Loss,
    messages: pd.DataFrame,
    recipe: TextRecipe,
    *,
    seed: int,
    resume: Path,
    progress: Callable[[float], object],
) -> None:
    """The learning rate rises for a tenth of the run, then falls to 0.

    `resume` takes the state after each epoch.
    """
    texts = messages["text"].tolist()
    y = torch.tensor((messages["label"] == "spam").tolist()).long()
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    generator = torch.Generator().manual_seed(seed)
    bookmark = Bookmark(resume, model, optimizer, generator)
    finished = bookmark.restore()
    per_epoch = math.ceil(len(texts) / BATCH)
    for epoch in range(len(finished), recipe.epochs):
        random = Random(f"{seed} {epoch}")
        for step, rows in enumerate(
            torch.randperm(len(texts), generator=generator).split(BATCH)
        ):
            done = (epoch + (step + 0.5) / per_epoch) / recipe.epochs
            optimizer.param_groups[0]["lr"] = recipe.learning_rate * min(
                done / 0.1, (1 - done) / 0.9
            )
            optimizer.zero_grad()
            value = loss([texts[row] for row in rows.tolist()], y[rows], random)
            if value.requires_grad:  # not so for scRNN on a batch with no English word
                value.backward()
                optimizer.step()
            progress(done)
        finished.append([epoch])
        bookmark.save(finished)
    optimizer.zero_grad()
