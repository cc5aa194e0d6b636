"""The folder in which finished work waits, so that nothing is computed twice and a killed run resumes."""

import functools
import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from teachkit import checkpoints, datasets, training
from teachkit.experiments.zoo import Spec


@dataclass(frozen=True)
class Workspace:
    folder: Path
    device: str = "cpu"

    def checkpoint(self, spec: Spec) -> checkpoints.Checkpoint:
        """The trained model: from the folder, or else trained now, from its last finished epoch."""
        path = self.folder / f"{spec.name}-{identity(spec)}.safetensors"
        if not path.exists():
            parent, state = self.checkpoint(spec.parent) if spec.parent else None, path.with_suffix(".state")
            start = parent.model if parent else None
            run = training.train(data(spec), spec.recipe, model=start, device=self.device, resume=state)
            checkpoints.from_run(run, parent).save(path)
            state.unlink(missing_ok=True)
        return checkpoints.load(path)


def data(spec: Spec) -> datasets.Dataset:
    return _load(spec.data, spec.full)[0]


def identity(spec: Spec) -> str:
    """A short hash of all that decides a model's weights."""
    return digest(
        [asdict(spec.recipe), _load(spec.data, spec.full)[1], spec.parent and identity(spec.parent)]
    )


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


@functools.lru_cache(maxsize=3)
def _load(name: str, full: bool) -> tuple[datasets.Dataset, dict[str, Any]]:
    dataset = datasets.load(name, full=full)
    return dataset, dataset.describe()
