"""Spreading an experiment over a Dask cluster, which need not share a disk with us.

A task takes the files that it needs with it, and brings back those that it made. So
our own work folder stays complete, and an interrupted run goes on from it.
"""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from teachkit._support import devices, paths
from teachkit.experiments.runner import workspace
from teachkit.experiments.runner.workspace import Work, Workspace

Files = dict[str, bytes]  # by their place in the work folder


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ModuleNotFoundError:
            raise ModuleNotFoundError(
                'a cluster needs the extra "cluster". In the checkout, run: pip '
                'install -e ".[cluster]"'
            ) from None
        self.dask: Any = distributed
        self.client = self.dask.Client(address, timeout=10, set_as_default=False)
        self.sent: dict[Path, Any] = {}

    def close(self) -> None:
        self.client.close()

    def device(self, wanted: str) -> str:
        """The one that every worker takes."""
        threads = self.client.nthreads()
        if set(threads.values()) != {1}:
            raise ValueError(
                "the cluster needs at least one worker, and each must have one thread: "
                'see "On a cluster" in docs/methods.md'
            )
        chosen = set(map(str, self.client.run(devices.pick_device, wanted).values()))
        if len(chosen) > 1:
            raise ValueError(
                f"the workers have different devices ({', '.join(sorted(chosen))}): "
                "choose one with --device"
            )
        return chosen.pop()

    def side_by_side(
        self,
        what: str,
        method: Callable[..., Any],
        items: Sequence[Work],
        space: Workspace,
    ) -> list[Any]:
        """`method(a worker's space, item)` for each item."""
        futures = []
        for item in items:
            files = {
                path.relative_to(space.folder).as_posix(): self._send(path)
                for path in space.files_for(item)
            }
            # The item travels in a list, which Dask leaves alone.
            task = method, [item], space.device, workspace.signature(item), files
            futures.append(self.client.submit(_on_a_worker, *task, pure=False))
        places = {future: place for place, future in enumerate(futures)}
        results: list[Any] = [None] * len(items)
        finished = self.dask.as_completed(futures, loop=self.client.loop)
        for future in tqdm(finished, what, len(items)):
            results[places[future]], made = future.result()
            for name, content in made.items():
                paths.write_atomically(space.folder / name, content)
        return results

    def _send(self, path: Path) -> Any:
        """Once, and as a task: scattered data would die with the worker that has it."""
        if path not in self.sent:
            self.sent[path] = self.client.submit(bytes, path.read_bytes(), pure=False)
        return self.sent[path]


def _on_a_worker(
    method: Callable[..., Any],
    items: list[Work],
    device: str,
    signature: str,
    files: Files,
) -> tuple[Any, Files]:
    (item,) = items
    if workspace.signature(item) != signature:
        raise ValueError(
            "a worker has other code or other data than this machine. Give each the "
            "same teachkit, and the same files in TEACHKIT_DATA"
        )
    with tempfile.TemporaryDirectory() as scratch:
        space = Workspace(Path(scratch), device)
        for name, content in files.items():
            paths.write_atomically(space.folder / name, content)
        result = method(space, item)
        made = {
            path.relative_to(scratch).as_posix(): path for path in space.files_for(item)
        }
        return result, {name: made[name].read_bytes() for name in made.keys() - files}
