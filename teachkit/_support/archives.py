"""Arrays from an .npz file.

Their sizes are checked before anything is unpacked, and nothing is unpickled.
"""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from teachkit._support.pixels import MAX_GIGABYTES

DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
)


def read_arrays(path: Path, keys: Sequence[str]) -> list[np.ndarray]:
    """The keys may be in any case."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = _members(archive, keys)
                size = sum(_bytes_needed(archive, member) for member in members) / 2**30
                if size > MAX_GIGABYTES:
                    raise ValueError(
                        f"its arrays need {size:,.1f} GB of memory, and the limit is "
                        f"{MAX_GIGABYTES} GB"
                    )
                return [npy.read_array(archive.open(member)) for member in members]
        except DAMAGE as error:
            raise ValueError("it is damaged, or is not an .npz file") from error


def _members(archive: zipfile.ZipFile, keys: Sequence[str]) -> list[str]:
    stored = {name.lower().removesuffix(".npy"): name for name in archive.namelist()}
    if missing := [key for key in keys if key not in stored]:
        raise ValueError(f"it has no array {missing[0]!r}, and needs {', '.join(keys)}")
    return [stored[key] for key in keys]


def _bytes_needed(archive: zipfile.ZipFile, member: str) -> int:
    with archive.open(member) as file:
        try:
            version = npy.read_magic(file)
        except ValueError:
            raise ValueError(f"its {member!r} is not a NumPy array") from None
        shape, _, dtype = (
            npy.read_array_header_1_0
            if version == (1, 0)
            else npy.read_array_header_2_0
        )(file)
    return abs(math.prod(shape)) * max(4, dtype.itemsize)
