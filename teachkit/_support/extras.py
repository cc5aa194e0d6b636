"""Optional dependencies."""

import importlib.util
from typing import Any

# For each module: the extra that has it, and who needs it.
MODULES = {
    "timm": ("imagenet", "pretrained nets need"),
    "transformers": ("text", "the text lesson needs"),
    "jupyter_client": ("lab", "the lessons need"),
}


def missing(module: str) -> str | None:
    """What to tell a user who lacks that module, or None if it is there."""
    return None if importlib.util.find_spec(module) else advice(*MODULES[module])


def load(module: str) -> Any:
    if reason := missing(module):
        raise ModuleNotFoundError(reason)
    return importlib.import_module(module)


def advice(extra: str, who_needs: str) -> str:
    return (
        f'{who_needs} the extra "{extra}". In the checkout, run `make prepare` or '
        f'pip install -e ".[{extra}]". Without a checkout, repeat your pip install '
        "with teachkit[all]"
    )
