"""A viewer's own files. Each is read once, when it arrives, and stays in that viewer's session."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import streamlit as st

import shared
from teachkit import checkpoints, pictures, toy
from teachkit.toy import points


@dataclass(frozen=True)
class Upload:
    name: str
    label: str
    limits: str
    megabytes: int
    read: Callable[[bytes], Any]

    def current(self) -> tuple[str, Any]:
        """The file's hash and what it holds; ("", None) if there is no file, or a bad one."""
        file = st.session_state.get(self.name)
        if file is None:
            return "", None
        if st.session_state.get(f"{self.name}/read", [None])[0] != file.file_id:
            content = file.getvalue()
            try:
                outcome = hashlib.sha256(content).hexdigest(), self.read(content), ""
            except ValueError as error:
                outcome = "", None, str(error)
            st.session_state[f"{self.name}/read"] = file.file_id, *outcome
        return st.session_state[f"{self.name}/read"][1:3]

    def draw(self, on_change: Callable[[], None] | None = None) -> None:
        """The control, in the sidebar; and what is wrong with the file, on the page."""
        box, space = st.sidebar.expander(self.label, icon=":material/upload:"), st.empty()
        file = box.file_uploader(self.limits, key=self.name, max_upload_size=self.megabytes, on_change=on_change)
        if file is not None and self.current()[1] is None:
            problem = space.container()
            problem.error("Your file cannot be used, so the page goes on without it.")
            problem.text(st.session_state[f"{self.name}/read"][3])  # it may quote the file, so it is not Markdown


def _checkpoint(content: bytes) -> checkpoints.Checkpoint:
    checkpoint = checkpoints.load(content)
    try:
        checkpoint.check_fits(shared.dataset("digits"))
    except ValueError as error:
        raise ValueError(f"{error}. This page attacks digits; `teachkit audit` takes other data") from None
    if (n_classes := checkpoint.info["settings"]["n_classes"]) != 10:
        raise ValueError(f"this model has {n_classes} classes, and this page attacks the ten digits")
    return checkpoint


def checkpoint(setting: str) -> None:
    """A good checkpoint joins this viewer's models on every page, and becomes that setting's choice."""

    def arrived() -> None:
        st.session_state.pop(shared.UPLOADED, None)
        if model := CHECKPOINT.current()[1]:
            st.session_state[shared.UPLOADED], st.session_state[setting] = model, shared.UPLOADED

    CHECKPOINT.draw(arrived)


CHECKPOINT = Upload("checkpoint", "Your model", "A checkpoint from Train or `teachkit train`", 20, _checkpoint)
POINTS = Upload(
    "points",
    "Your points",
    f"CSV: two features and a label. Up to {points.MAX_ROWS:,} rows and {points.MAX_CLASSES} classes",
    points.MAX_MEGABYTES,
    toy.load_points,
)
PICTURE = Upload(
    "picture",
    "Your digit",
    f"A PNG or JPEG of one digit, up to {pictures.MAX_MEGAPIXELS} megapixels",
    pictures.MAX_MEGABYTES,
    pictures.load_digit,
)
