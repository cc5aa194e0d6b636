"""What the pages have in common.

Whatever is cached here, every viewer shares: nobody may change it.
"""

import contextlib
import contextvars
import copy
import hashlib
from collections.abc import Iterator
from typing import Any

import streamlit as st

from teachkit import checkpoints, datasets
from teachkit._support import devices
from teachkit.dashboard.content.choices import OWN, UPLOADED, YOURS
from teachkit.dashboard.server import queueing
from teachkit.dashboard.server.queueing import SharedCache
from teachkit.dashboard.server.settings import Setting
from teachkit.datasets import downloads
from teachkit.plots import Picture
from teachkit.style import readable

SEEDS = range(1000)
IMAGES = SharedCache(2)
EPOCH_SECONDS = SharedCache(32)
ATTACKED_DIGITS = SharedCache(64)
REPORTS = SharedCache(32)
PROOFS = SharedCache(32)
MISSPELLINGS = SharedCache(64)


@st.cache_resource(show_spinner="Loading the images…")
def digits() -> datasets.Dataset:
    return datasets.digits()


def dataset(name: str, notice: Any) -> datasets.Dataset:
    """A download shows its progress in `notice`. Only other downloads wait for it."""

    def load() -> datasets.Dataset:
        downloads.PROGRESS.set(
            lambda done, file: notice.progress(done, f"Downloading {file}")
        )
        return datasets.load(name)

    if name == "digits":
        return digits()
    return IMAGES.once(
        name, lambda: contextvars.copy_context().run(load), queueing.DOWNLOADS, notice
    )


@st.cache_resource(max_entries=32, show_spinner=False)
def shipped(name: str) -> checkpoints.Checkpoint:
    return checkpoints.load(name)


@contextlib.contextmanager
def on_the_gpu_if_free(model: Any) -> Iterator[Any]:
    """A copy of the model on the GPU, or the model itself if the GPU is absent or busy.

    Only one thread may use the GPU: a second can spoil the capture of a CUDA graph, or
    end the process on an Apple GPU. The CPU is quicker than a wait for a training.
    """
    device = devices.pick_device("auto")
    queue = queueing.TRAINING
    if device.type != "cpu":
        with queue.turn(
            None, urgent=False, unless=lambda: len(queue.wanted) > 1
        ) as free:
            if free:
                yield copy.deepcopy(model).to(device)
                return
    yield model


def own_models() -> dict[str, checkpoints.Checkpoint]:
    """The ones that this viewer last trained and uploaded."""
    uploaded = st.session_state.get("checkpoint/kept")
    found = {
        YOURS: st.session_state.get(YOURS),
        UPLOADED: uploaded.value if uploaded else None,
    }
    return {name: model for name, model in found.items() if model}


def model_menu(label: str, default: str) -> Setting:
    """The models for digits that this viewer can choose from."""
    titles = {name: shipped(name).label for name in checkpoints.shipped()}
    own = {YOURS: "Yours, from Train", UPLOADED: "Yours, uploaded"}
    titles |= {name: own[name] for name in own_models()}
    details = {name: model_title(name) for name in own_models()}
    return Setting(label, titles, default, "menu", details=details)


def model_title(name: str) -> str:
    label = checkpoint(name).label
    if name == UPLOADED:
        return f"{readable(st.session_state['checkpoint/kept'].name, 30)} ({label})"
    return f"yours ({label})" if name == YOURS else label


def checkpoint(name: str) -> checkpoints.Checkpoint:
    return own_models()[name] if name in OWN else shipped(name)


def owner(name: str) -> str:
    """A cache key for that model, under which no other viewer's model can be found."""
    return (
        hashlib.sha256(checkpoint(name).to_bytes()).hexdigest() if name in OWN else name
    )


def warn_about_data(name: str) -> None:
    trained_on = checkpoint(name).info["data"]["name"]
    if trained_on not in ("digits", "mnist"):
        st.warning(
            "That model was trained on other data, so its answers for these digits "
            "may mean nothing."
        )
    elif checkpoint(name).test_data() != "digits":
        st.warning(
            "That model was trained on all of MNIST, which includes these test digits."
        )


def show(picture: Picture | bytes, where: Any = st) -> None:
    where.image(
        picture if isinstance(picture, bytes) else picture.render(), width="stretch"
    )
