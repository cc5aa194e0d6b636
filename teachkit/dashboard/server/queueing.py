"""Heavy work takes turns, and is done once, so that a room cannot swamp the server."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

import cachetools
import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from teachkit._support import devices

Result = TypeVar("Result")
LONGEST = 100  # urgent jobs in one queue
PATIENCE = 0.4  # seconds of waiting that need no word


def allow_interruption(*_: object) -> None:
    """Streamlit interrupts a script only at its own calls. Long work must make one."""
    if get_script_run_ctx(suppress_warning=True):  # a background thread has no script
        st.session_state.get("page")


class WorkQueue:
    """One job at a time, first come first served, and urgent ones before the others.

    Viewers who want the same job share its place. It runs in one viewer's own script,
    so Streamlit ends both the wait and the work when that viewer clicks something else
    or closes the tab. The next who wants it then takes over.
    """

    def __init__(self, work: str, longest: float = LONGEST) -> None:
        self.work = work
        self.longest = longest
        self.changed = threading.Condition()
        # By job, in order of arrival: for each viewer, whether it is urgent to them.
        self.wanted: dict[Hashable, list[bool]] = {}
        self.running: Hashable | None = None

    @contextlib.contextmanager
    def turn(
        self,
        notice: Any,
        job: Hashable | None = None,
        *,
        urgent: bool = True,
        unless: Callable[[], bool] = lambda: False,
    ) -> Iterator[bool]:
        """Wait, saying so in `notice` if it is urgent, then do the block.

        `unless` ends the wait, as the job is done or unwanted. Then this yields False.
        """
        job = object() if job is None else job
        mine = False
        told = 0
        started = time.monotonic()
        with self.changed:
            new = urgent and job not in self.wanted
            refused = new and len(self._urgent()) >= self.longest
            self.wanted.setdefault(job, []).append(urgent)
        try:
            if refused:
                notice.error("The server is too busy. Try again in a minute.")
                st.stop()
            while not unless():
                with self.changed:
                    if self.running is None and job == self._next():
                        self.running = job
                        mine = True
                        break
                    self.changed.wait(0.5)
                    late = urgent and time.monotonic() > started + PATIENCE
                    ahead = self._ahead_of(job) if late else 0
                allow_interruption()
                if ahead and ahead != told:
                    notice.info(
                        f"Waiting for a turn to {self.work}: {ahead} ahead of you."
                    )
                    told = ahead
            if told:
                notice.empty()
            # All of torch's threads, whatever a sweep has set meanwhile.
            with devices.threads() if mine else contextlib.nullcontext():
                yield mine
        finally:
            self._leave(job, urgent, mine)

    def _leave(self, job: Hashable, urgent: bool, mine: bool) -> None:
        with self.changed:
            self.wanted[job].remove(urgent)
            if not self.wanted[job]:
                del self.wanted[job]
            if mine:
                self.running = None
            if mine or job not in self.wanted:
                self.changed.notify_all()

    def _urgent(self) -> list[Hashable]:
        return [job for job, viewers in self.wanted.items() if any(viewers)]

    def _next(self) -> Hashable:
        urgent = (job for job, viewers in self.wanted.items() if any(viewers))
        return next(urgent, next(iter(self.wanted)))

    def _ahead_of(self, job: Hashable) -> int:
        """Only urgent jobs count: any other is brief, and then gives way."""
        jobs = self._urgent()
        return 0 if job == self.running else jobs.index(job)


class SharedCache:
    """Finished results, which every viewer shares and nobody may change.

    The least recently used make way.
    """

    def __init__(self, room: int, size: Callable[[Any], int] | None = None) -> None:
        self.results: cachetools.LRUCache[Hashable, Any] = cachetools.LRUCache(
            room, size
        )
        self.lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self.lock:
            return self.results.get(key)

    def put(self, key: Hashable, result: Result) -> Result:
        with self.lock:
            self.results[key] = result
        return result

    def once(
        self,
        key: Hashable,
        work: Callable[[], Result],
        queue: WorkQueue,
        notice: Any,
        urgent: bool = True,
    ) -> Result:
        """The result from the cache, or else from `work`, in its turn."""
        while (result := self.get(key)) is None:
            with queue.turn(
                notice, key, urgent=urgent, unless=lambda: self.get(key) is not None
            ):
                if self.get(key) is None:
                    return self.put(key, work())
        return result


SWEEPS = WorkQueue("train the nets", math.inf)  # a built-in view is never refused
OWN_SWEEPS = WorkQueue("train on your points")
DOWNLOADS = WorkQueue("download")
TRAINING = WorkQueue("train")  # also the only turn in which the GPU may be used
ATTACKS = WorkQueue("attack")
AUDITS = WorkQueue("audit")
MESSAGES = WorkQueue("attack the message")
