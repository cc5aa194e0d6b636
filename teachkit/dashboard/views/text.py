"""Misspell a message until BERT misjudges it, and see what each defence makes of it."""

from functools import partial
from html import escape

import pandas as pd
import streamlit as st

from teachkit import text
from teachkit._support import extras, paths
from teachkit.dashboard import browser
from teachkit.dashboard.server import exports, queueing, shared
from teachkit.dashboard.server.settings import Setting, controls
from teachkit.demos import demonstrations
from teachkit.text.edits import SHORTEST, WORD

LONGEST = 320  # characters
EXAMPLE = "Reply today to collect your free holiday voucher"
# These need only one BERT, and scRNN.
AT_FIRST = ("none", "keep", "neutral", "gsneutral")
SETTINGS = {
    "defence": Setting("Defence to attack", text.DEFENCES, "none", "menu"),
    "kind": Setting(
        "Kind of edit", {kind: kind for kind in ("any", *text.KINDS)}, "any", "menu"
    ),
    "edits": Setting("Edits, at most", (1, 2), 2, "buttons"),
    "message": Setting("Message", (), EXAMPLE, None, longest=10 * LONGEST),
}
STYLE = browser.FOLDER / "text.css"


@st.cache_resource(max_entries=1, show_spinner="Fetching the messages and BERT…")
def the_study(prepared: int) -> text.Study:
    return text.Study.or_stand_in()


def train(defences: list[str]) -> None:
    """What is interrupted goes on from its last epoch."""

    def progress(done: float, model: str) -> None:
        notice.progress(
            done,
            f"Training {model}. This happens only once; `teachkit prepare` does it "
            "before class.",
        )

    for defence in defences:
        if not study.ready(defence):
            with queueing.TRAINING.turn(notice, unless=partial(study.ready, defence)):
                study.pipeline(defence, progress=progress)
    notice.empty()


def outcome() -> tuple[text.TextAttackResult, dict[str, demonstrations.Reading]]:
    return demonstrations.attack_message(
        {defence: study.pipeline(defence) for defence in ready},
        chosen["defence"],
        message,
        kind=chosen["kind"],
        edits=chosen["edits"],
        progress=lambda done: notice.progress(done, "Trying every edit"),
    )


def marked(pieces: list[str]) -> str:
    """As HTML: the attacker's words in orange, and a defence's in blue."""
    triples = zip(
        WORD.split(message), WORD.split(result.adversarial), pieces, strict=True
    )
    tags = [
        "ins" if piece != sent else "mark" if sent != typed else ""
        for typed, sent, piece in triples
    ]
    return "".join(
        f"<{t}>{escape(p)}</{t}>" if t else escape(p)
        for t, p in zip(tags, pieces, strict=True)
    )


def answer(spam: float) -> str:
    return f"spam, {spam:.0%}" if spam > 0.5 else f"ham, {1 - spam:.0%}"


def row_html(defence: str, pieces: list[str], before: float, after: float) -> str:
    fooled = (before > 0.5) != (after > 0.5)
    attacked = (
        f'<td class="fooled">{answer(after)} ✗</td>'
        if fooled
        else f"<td>{answer(after)}</td>"
    )
    passed = f'<td class="typed">{marked(pieces)}</td>'
    name = text.DEFENCES[defence]
    return f"<tr><td>{name}</td>{passed}<td>{answer(before)}</td>{attacked}</tr>"


def table() -> pd.DataFrame:
    return pd.DataFrame(
        [
            (text.DEFENCES[defence], "".join(pieces), before, after)
            for defence, (pieces, before, after) in readings.items()
        ],
        columns=["defence", "passed to BERT", "P(spam) as typed", "P(spam) attacked"],
    )


chosen = controls("text", SETTINGS)
st.markdown(
    "**Type a message.** The attack misspells it (orange), and the spelling corrector "
    "scRNN changes it again (blue). Find a defence that was not fooled, and choose it "
    "as the defence to attack. Is it fooled now?"
)
if reason := extras.missing("transformers"):
    st.info(f"This page cannot run: {reason}")
    st.stop()
try:
    # So a stand-in ends once `prepare` has run.
    study = the_study(len(list(paths.cache().glob("text/none-*"))))
except OSError as error:
    st.error("The messages or BERT could not be read.")
    st.text(str(error))
    st.stop()
if study.notice:
    st.warning(
        study.notice.partition(" The cause")[0]
        + " `teachkit prepare` says what is missing."
    )
message = st.text_input(
    f"An English message, of up to {LONGEST} characters",
    key="text.message",
)
notice = st.empty()
if len(message) > LONGEST:
    st.error(
        f"That message has {len(message):,} characters, and the limit is {LONGEST}."
    )
    st.stop()
if not message.strip():
    st.info("Type a message, and press Enter.")
    st.stop()

try:
    train([*AT_FIRST, chosen["defence"]])
    if not all(map(study.ready, text.DEFENCES)) and st.sidebar.button(
        "Train the other defences"
    ):
        train(list(text.DEFENCES))
        st.rerun()
    ready = tuple(filter(study.ready, text.DEFENCES))
    result, readings = shared.MISSPELLINGS.once(
        (study.digest, ready, *chosen.values()),
        outcome,
        queueing.MESSAGES,
        notice,
    )
except OSError as error:
    notice.error("The models could not be prepared.")
    st.text(str(error))
    st.stop()

if not result.queries:
    notice.info(
        "There is nothing to misspell with this kind of edit. The attack edits English "
        f"words of {SHORTEST} letters or more, but not common ones such as “what”. The "
        "filter knows only English, so for another language its answer is a guess."
    )
else:
    verdict = "Fooled" if result.success else "Not fooled"
    counts = (
        f"Edits made: {len(result.path) - 1}. Misspellings tried: {result.queries:,}."
    )
    notice.markdown(f"**{verdict}**: {text.DEFENCES[chosen['defence']]}. {counts}")
st.html(STYLE)
headings = "defence", "what it passes to BERT", "as typed", "attacked"
rows = "<tr>" + "".join(f"<th>{heading}</th>" for heading in headings) + "</tr>"
rows += "".join(row_html(defence, *each) for defence, each in readings.items())
st.html(
    f'<div class="typed" id="sent">Sent: {marked(WORD.split(result.adversarial))}</div>'
    f'<table class="defences">{rows}</table>'.replace("\n", " ")
)
exports.offer({}, {"defences": table})
