"""A viewer's own files.

Each is read once, when it arrives, and stays in that viewer's session until it is
removed.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from server import drawn_points, shared
from server.settings import UPLOADED
from teachkit import checkpoints, pictures, toy
from teachkit.toy import _sheets as sheets
from teachkit.toy import points


class Kept(NamedTuple):
    name: str
    digest: str
    value: Any


@dataclass(frozen=True)
class Upload:
    """Streamlit forgets an uploader's file on another page.

    So we take the file out, and show an empty uploader.
    """

    name: str
    label: str
    limits: str
    megabytes: int
    read: Callable[[bytes], Any]

    def kept(self) -> Kept | None:
        return st.session_state.get(f"{self.name}/kept")

    def draw(self, setting: str) -> Any:
        """The controls, in a box of the sidebar, which is returned.

        A good file becomes that setting's choice.
        """
        box = st.sidebar.expander(self.label, icon=":material/upload:")
        space = st.empty()
        box.file_uploader(
            self.limits,
            key=self._key(),
            max_upload_size=self.megabytes,
            on_change=self._take,
            args=[setting],
        )
        if kept := self.kept():
            box.text(kept.name)
            box.button("Remove", key=f"{self.name}/remove", on_click=self._remove)
        visit, problem = st.session_state.get(f"{self.name}/problem", (None, ""))
        if problem and visit == st.session_state["visit"]:
            complain(space, problem)
        return box

    def _key(self) -> str:
        return f"{self.name}/{st.session_state.get(f'{self.name}/count', 0)}"

    def _take(self, setting: str) -> None:
        state = st.session_state
        file = st.session_state[self._key()]
        state[f"{self.name}/count"] = state.get(f"{self.name}/count", 0) + 1
        # It was cancelled, or went with a server that has since restarted.
        if not isinstance(file, UploadedFile):
            return
        content = file.getvalue()
        try:
            kept = Kept(
                file.name, hashlib.sha256(content).hexdigest(), self.read(content)
            )
        except ValueError as error:
            state[f"{self.name}/problem"] = state["visit"], str(error)
            return
        state.pop(f"{self.name}/problem", None)
        if isinstance(kept.value, toy.Drawing):  # it is a setting, and not kept here
            drawn_points.turn_to(kept.value)
        else:
            state[f"{self.name}/kept"] = kept
            state[setting] = UPLOADED

    def _remove(self) -> None:
        for key in [
            key for key in st.session_state if str(key).startswith(f"{self.name}/")
        ]:
            if key != f"{self.name}/count":
                del st.session_state[key]


def complain(space: Any, problem: str) -> None:
    both = space.container()
    both.error("Your file cannot be used, so the page goes on as it was.")
    both.text(problem)  # it may quote the file, so it is not Markdown


def _checkpoint(content: bytes) -> checkpoints.Checkpoint:
    checkpoint = checkpoints.load(content)
    try:
        checkpoint.check_fits(shared.digits())
    except ValueError as error:
        raise ValueError(
            f"{error}. This page attacks digits; `teachkit audit` takes other data"
        ) from None
    if (n_classes := checkpoint.info["settings"]["n_classes"]) != 10:
        raise ValueError(
            f"this model has {n_classes} classes, and this page attacks the ten digits"
        )
    return checkpoint


def _sheet(content: bytes) -> sheets.Sheet | toy.Drawing:
    sheet = sheets.read_sheet(content)
    return toy.Drawing.from_sheet(sheet) or sheet


CHECKPOINT = Upload(
    "checkpoint",
    "Your model",
    "A checkpoint from Train or `teachkit train`",
    20,
    _checkpoint,
)
POINTS = Upload(
    "points",
    "Your points",
    f"CSV: two features and a label. Up to {sheets.MAX_ROWS:,} rows and "
    f"{points.MAX_CLASSES} classes",
    sheets.MAX_MEGABYTES,
    _sheet,
)
PICTURE = Upload(
    "picture",
    "Your digit",
    f"A PNG, JPEG or HEIC of one digit, up to {pictures.MAX_MEGAPIXELS} megapixels",
    pictures.MAX_MEGABYTES,
    lambda content: (pictures.load_digit(content), pictures.true_class(content)),
)
PHOTOGRAPH = Upload(
    "photograph",
    "Your photograph",
    f"A PNG, JPEG or HEIC, up to {pictures.MAX_MEGAPIXELS} megapixels",
    pictures.MAX_MEGABYTES,
    lambda content: (pictures.load_photograph(content), pictures.true_class(content)),
)
