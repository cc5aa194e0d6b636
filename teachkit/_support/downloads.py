"""Fetching and checking the public data sets.

The images' addresses and checksums are torchvision's, but pooch does the fetching:
torchvision sets no time-out.
"""

import hashlib
import zipfile
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
import pooch
import requests
from tqdm import tqdm

from teachkit._support import paths

TIMEOUT = 15  # seconds of silence after which a download is given up
TRIES = 3  # of each address
# A function (share, file) that is told of a download's progress, in place of a bar.
PROGRESS: ContextVar[Callable[[float, str], object] | None] = ContextVar(
    "progress", default=None
)
DIGITS_INSTEAD = ' Or choose the bundled "digits", which need no download.'
MNIST_MD5 = {
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}
SMS_URL = "https://archive.ics.uci.edu/static/public/228/sms+spam+collection.zip"
# Of the file in that archive.
SMS_SHA256 = "7d039a24a6083ed9ef0f806ebad56bbb976e3aeb8de05669173bfdc4996c239d"


def mnist() -> list[np.ndarray]:
    """Training images and labels, then test images and labels."""
    arrays = []
    for name, md5 in MNIST_MD5.items():
        path = paths.find_data(f"MNIST/raw/{name}") or _fetch_mnist(name)
        content = path.read_bytes()
        if hashlib.md5(content, usedforsecurity=False).hexdigest() != md5:
            raise OSError(
                f"{path} is cut short or is not the MNIST file of that name. Delete "
                "it and try again."
            )
        values = np.frombuffer(content, np.uint8)
        arrays.append(
            values[16:].reshape(-1, 28, 28) if "images" in name else values[8:]
        )
    return arrays


def cifar(name: str) -> list[np.ndarray]:
    """As `mnist`, for "cifar10" or "cifar100"."""
    from torchvision.datasets import CIFAR10, CIFAR100

    source = {"cifar10": CIFAR10, "cifar100": CIFAR100}[name]
    folder = paths.find_data(source.base_folder)
    if folder is None:
        folder = paths.cache() / source.base_folder
        _fetch(source.url, source.tgz_md5, folder, pooch.Untar(extract_dir="."))
    try:
        parts = [source(folder.parent, train=train) for train in (True, False)]
    except RuntimeError:
        raise OSError(
            f"a file in {folder} is missing or cut short. Delete that folder and try "
            "again."
        ) from None
    return [np.asarray(array) for part in parts for array in (part.data, part.targets)]


def sms() -> Path:
    """The file of the SMS Spam Collection."""
    name = "sms/SMSSpamCollection"
    path = paths.find_data(name)
    if path is None:
        path = paths.cache() / name
        _fetch(
            SMS_URL, None, path, pooch.Unzip([path.name], extract_dir="."), instead=""
        )
    if not path.is_file() or pooch.file_hash(str(path)) != SMS_SHA256:
        raise OSError(
            f"{path} is cut short or is not the SMS Spam Collection. Delete it and "
            "try again."
        )
    return path


def _fetch_mnist(name: str) -> Path:
    from torchvision.datasets import MNIST

    path = paths.cache() / "MNIST" / "raw" / name
    archive = f"{name}.gz"
    # MNIST's first home, on plain HTTP, is gone.
    mirror = max(MNIST.mirrors, key=lambda url: url.startswith("https"))
    md5 = dict(MNIST.resources)[archive]
    _fetch(mirror + archive, md5, path, pooch.Decompress(name=name))
    return path


def _fetch(
    url: str,
    md5: str | None,
    unpacked: Path,
    unpack: Any,
    instead: str = DIGITS_INSTEAD,
) -> None:
    pooch.get_logger().setLevel("WARNING")
    name = url.rpartition("/")[2]
    fetcher = pooch.create(
        unpacked.parent,
        base_url="",
        registry={name: md5 and f"md5:{md5}"},
        urls={name: url},
        retry_if_failed=TRIES - 1,
    )
    try:
        fetcher.fetch(name, unpack, _download)
    # A ValueError is a wrong checksum.
    except (requests.RequestException, ValueError, zipfile.BadZipFile) as error:
        unreachable = isinstance(error, requests.RequestException)
        raise (ConnectionError if unreachable else OSError)(
            f"{url} could not be downloaded in {TRIES} tries ({type(error).__name__}). "
            f"Unpack it yourself as {unpacked}, or as "
            f"{unpacked.relative_to(paths.cache())} under TEACHKIT_DATA.{instead}"
        ) from error
    finally:
        if md5 is None:  # with no checksum, pooch would trust a bad copy for ever
            (unpacked.parent / name).unlink(missing_ok=True)


def _download(url: str, file: str, _: object) -> None:
    """With a bar in the terminal, unless PROGRESS holds a function to tell."""
    name = url.rpartition("/")[2]
    progress = PROGRESS.get()
    with (
        requests.get(url, stream=True, timeout=TIMEOUT) as response,
        Path(file).open("wb") as output,
    ):
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0))
        with tqdm(
            desc=name,
            total=size,
            unit="B",
            unit_scale=True,
            leave=False,
            disable=bool(progress),
        ) as bar:
            for part in response.iter_content(2**18):
                bar.update(output.write(part))
                if progress:
                    progress(min(1.0, output.tell() / size) if size else 0.0, name)
