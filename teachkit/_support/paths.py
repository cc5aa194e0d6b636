"""Where things live, and how they are written."""

import os
import uuid
from pathlib import Path


def bundled(name: str) -> Path:
    """A shipped folder: inside the package when installed, else beside it."""
    package = Path(__file__).resolve().parents[1]
    return (
        package / "_bundled" if (package / "_bundled").is_dir() else package.parent
    ) / name


def cache() -> Path:
    """The user's cache folder, which takes downloads."""
    import pooch

    return Path(pooch.os_cache("teachkit"))


def find_data(name: str) -> Path | None:
    """That file or folder in TEACHKIT_DATA, which is only read, or in the cache."""
    named = os.environ.get("TEACHKIT_DATA")
    folders = [Path(named).expanduser(), cache()] if named else [cache()]
    return next((folder / name for folder in folders if (folder / name).exists()), None)


def read_bytes(
    source: str | Path | bytes, megabytes: int, name: str = "the file"
) -> bytes:
    """A file's content, from its path or as it is, unless it is too large."""
    size = len(source) if isinstance(source, bytes) else Path(source).stat().st_size
    if size > megabytes * 2**20:
        raise ValueError(f"{name} is larger than the limit of {megabytes:,} MB")
    return source if isinstance(source, bytes) else Path(source).read_bytes()


def check_writable(path: Path) -> None:
    """Fail now, and not after an hour of training."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: name a file in it")
    # Not tempfile, which on Windows retries for hours in a folder that is denied.
    probe = _beside(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise OSError(f"cannot write in {path.parent}: {error.strerror}") from error


def write_atomically(path: Path, content: bytes) -> None:
    """Whatever happens, `path` holds either what it held before or all of `content`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _beside(path)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def _beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.partial")
