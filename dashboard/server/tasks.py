"""What a page asks of its viewer, in Markdown. The static site asks the same."""

from server.settings import DRAWN, UPLOADED

ANY_PLANE = "watch the boundary move. Does the mean over the seeds gain?"
PLANES = {
    "ring": (
        "watch the boundary move away from the scarce orange class. Then try the "
        "balanced ring."
    ),
    "balanced": (
        "watch the mean over the seeds: does α still help when neither class is scarce?"
    ),
    UPLOADED: (
        "watch the boundary between your classes move. Each feature is scaled to run "
        "from −1 to 1."
    ),
    DRAWN: (
        "see whether it helps on your points. The link holds them, so you can pass "
        "them on."
    ),
}
THEOREM = (
    "The paper's objective (11) is −U, where U = −Σ f·log f over the *wrong* "
    "classes' probabilities f. **Move N and p**: every prediction lies on or above "
    "T(p), and every right one above the bound. Then set N to 2."
)


def plane(dataset: str, own_loss: bool = False) -> str:
    if own_loss:
        return f"**Drag α** in your loss, and {ANY_PLANE}"
    task = PLANES.get(dataset, ANY_PLANE)
    return f"**Drag α**, the reward for being unsure, and {task}"
