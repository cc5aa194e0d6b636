"""Getting a BERT. Only this file imports transformers, and only when asked."""

from collections.abc import Iterable
from pathlib import Path
from string import ascii_lowercase, digits, punctuation
from typing import Any

from teachkit._support import extras
from teachkit.datasets import hub
from teachkit.text.classifier import MAX_TOKENS, Classifier
from teachkit.text.corrector import vocabulary


def download(name: str) -> Path:
    """A model's folder: `name` itself, or else its copy from Hugging Face."""
    _transformers()
    return hub.download(name)


def load(folder: Path) -> Classifier:
    """With a new head for two classes, unless it has one."""
    library = _transformers()
    bert = library.AutoModelForSequenceClassification.from_pretrained(
        folder,
        num_labels=2,
        ignore_mismatched_sizes=True,
        use_safetensors=True,
        dtype="float32",
    )
    return Classifier(bert, library.AutoTokenizer.from_pretrained(folder))


def untrained(messages: Iterable[str]) -> Classifier:
    """A very small BERT with random weights, and tokens from these messages."""
    library = _transformers()
    characters = ascii_lowercase + digits + punctuation
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = dict.fromkeys(
        [
            *special,
            *characters,
            *(f"##{each}" for each in characters),
            *vocabulary(messages),
        ]
    )
    sizes = {
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    config = library.BertConfig(
        vocab_size=len(tokens), max_position_embeddings=MAX_TOKENS, **sizes
    )
    tokenizer = library.BertTokenizer(
        vocab={token: index for index, token in enumerate(tokens)}
    )
    return Classifier(library.BertForSequenceClassification(config), tokenizer)


def _transformers() -> Any:
    transformers = extras.load("transformers")
    transformers.logging.set_verbosity_error()  # it would warn that the new head is new
    transformers.logging.disable_progress_bar()
    return transformers
