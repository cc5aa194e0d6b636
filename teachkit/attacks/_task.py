"""The old name of the wrapper, until the proofs no longer import it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from teachkit.attacks import _wrapper
from teachkit.attacks._wrapper import Task


@contextmanager
def attacking(model: Any, *arguments: Any, **options: Any) -> Iterator[Task]:
    with _wrapper.attacking(model, *arguments, **options) as task:
        yield replace(task, model=model)
