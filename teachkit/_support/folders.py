"""Labelled pictures from a folder that has a subfolder for each class."""

import hashlib
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from teachkit import pictures

SUFFIXES = (".png", ".jpg", ".jpeg", ".heic", ".heif", ".bmp", ".gif", ".webp")
TEST_FOLDERS = ("test", "val", "valid", "validation")  # the first that is there
SIDE = 64  # pixels, unless all the pictures have one size that is no larger
MAX_PICTURES = 40_000  # 2 GB, at that size and in colour
TEST_EVERY = 5

Files = dict[str, list[Path]]  # by class


def read(folder: Path) -> tuple[list[str], list[np.ndarray]]:
    """The classes' names, and the four arrays of an .npz file."""
    parts = [_classes(part) for part in _parts(folder)]
    classes = sorted(parts[0], key=str.casefold)
    if unknown := set(parts[-1]) - set(classes):
        raise ValueError(f"the class {min(unknown)!r} has test pictures only")
    if len(classes) < 2:
        raise ValueError("it needs a subfolder for each of two classes or more")
    listed = [
        (file, classes.index(name), place)
        for place, part in enumerate(parts)
        for name, files in part.items()
        for file in files
    ]
    if len(listed) > MAX_PICTURES:
        raise ValueError(f"it has more than the limit of {MAX_PICTURES:,} pictures")

    files, labels, places = zip(*listed, strict=True)
    x = _pixels(files)
    y = np.array(labels)
    is_test = np.array(places) == 1 if len(parts) == 2 else _held_out(x, y, classes)
    return classes, [x[~is_test], y[~is_test], x[is_test], y[is_test]]


def _entries(folder: Path) -> list[Path]:
    """Without what file managers and archivers leave behind."""
    return sorted(
        entry
        for entry in folder.iterdir()
        if not entry.name.startswith((".", "__MACOSX"))
        and entry.name.lower() not in ("thumbs.db", "desktop.ini")
    )


def _parts(folder: Path) -> list[Path]:
    """The training and the test folder, if it is split so already; or else itself."""
    named = {entry.name.lower(): entry for entry in _entries(folder) if entry.is_dir()}
    if "train" not in named or not any(map(Path.is_dir, _entries(named["train"]))):
        return [folder]  # "train" may also be a class
    tests = [named[name] for name in TEST_FOLDERS if name in named]
    return [named["train"], *tests[:1]]


def _classes(folder: Path) -> Files:
    found = {}
    for entry in filter(Path.is_dir, _entries(folder)):
        inside = _entries(entry)
        found[entry.name] = [file for file in inside if file.suffix.lower() in SUFFIXES]
        if not found[entry.name]:
            raise ValueError(f"{entry} holds no picture ({', '.join(SUFFIXES)})")
        if others := sorted(set(inside) - set(found[entry.name])):
            warnings.warn(
                f"{len(others)} entries in {entry} are not pictures, and are left out, "
                f"such as {others[0].name}.",
                stacklevel=2,
            )
    if not found:
        raise ValueError(f"{folder} needs a subfolder of pictures for each class")
    return found


def _pixels(files: tuple[Path, ...]) -> np.ndarray:
    """(N, H, W, 3), or (N, H, W) if no picture has any colour."""
    opened = []
    for file in files:
        try:
            picture = pictures.in_colour(file, SIDE)
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from None
        opened.append(picture if max(picture.size) <= SIDE else _square(picture))
    if len({picture.size for picture in opened}) > 1:
        opened = list(map(_square, opened))
    x = np.stack([np.asarray(picture) for picture in opened])
    return x[..., 0] if (x == x[..., :1]).all() else x


def _square(picture: Image.Image) -> Image.Image:
    return ImageOps.fit(picture, (SIDE, SIDE), Image.Resampling.BICUBIC)


def _held_out(x: np.ndarray, y: np.ndarray, classes: list[str]) -> np.ndarray:
    """A fifth of each class, chosen by content, so that copies stay together."""
    digests = np.array([hashlib.sha256(each.tobytes()).hexdigest() for each in x])
    chosen: list[str] = []
    for label, name in enumerate(classes):
        different = np.unique(digests[y == label])
        if len(different) < 2:
            raise ValueError(
                f"the class {name!r} needs two different pictures: one to train on, "
                "and one to test on"
            )
        chosen.extend(different[::TEST_EVERY])
    return np.isin(digests, chosen)
