"""Which code a stored result came from."""

import ast
import functools
import hashlib
import subprocess
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


@functools.cache
def commit() -> str | None:
    """The checkout's commit, with "-dirty" if the library differs from it.

    None for an installed copy.
    """
    if not (PACKAGE.parent / ".git").exists():
        return None
    try:
        name = _git("rev-parse", "--short=12", "HEAD")
        return f"{name}-dirty" if _git("status", "--porcelain", ".") else name
    except (OSError, subprocess.CalledProcessError):
        return None


@functools.cache
def fingerprint(*names: str) -> str:
    """A hash of what those files and folders of the library do.

    Comments and layout don't count.
    """
    digest = hashlib.sha256()
    for name in names:
        files = sorted(
            PACKAGE.glob(name if name.endswith(".py") else f"{name}/**/*.py")
        )
        if not files:
            raise FileNotFoundError(f"the library has no {name}")
        for path in files:
            digest.update(ast.dump(ast.parse(path.read_bytes())).encode())
    return digest.hexdigest()


def _git(*arguments: str) -> str:
    return subprocess.run(
        ["git", *arguments], cwd=PACKAGE, capture_output=True, text=True, check=True
    ).stdout.strip()
