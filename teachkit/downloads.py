"""Fetching and checking the public data sets.

The addresses and checksums are torchvision's, but pooch does the fetching: torchvision sets no time-out.
"""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import pooch
import requests

from teachkit import paths

TIMEOUT = 15  # seconds of silence after which a download is given up
MNIST_MD5 = {
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}


def mnist() -> list[np.ndarray]:
    """Training images and labels, then test images and labels."""
    arrays = []
    for name, md5 in MNIST_MD5.items():
        path = paths.find_data(f"MNIST/raw/{name}") or _fetch_mnist(name)
        content = path.read_bytes()
        if hashlib.md5(content, usedforsecurity=False).hexdigest() != md5:
            raise OSError(f"{path} is cut short or is not the MNIST file of that name. Delete it and try again.")
        values = np.frombuffer(content, np.uint8)
        arrays.append(values[16:].reshape(-1, 28, 28) if "images" in name else values[8:])
    return arrays


def cifar(name: str) -> list[np.ndarray]:
    """As `mnist`, for "cifar10" or "cifar100"."""
    from torchvision.datasets import CIFAR10, CIFAR100

    source = {"cifar10": CIFAR10, "cifar100": CIFAR100}[name]
    folder = paths.find_data(source.base_folder)
    if folder is None:
        folder = paths.cache() / source.base_folder
        _fetch([source.url], source.tgz_md5, folder, pooch.Untar(extract_dir="."))
    try:
        parts = [source(folder.parent, train=train) for train in (True, False)]
    except RuntimeError:
        raise OSError(f"a file in {folder} is missing or cut short. Delete that folder and try again.") from None
    return [np.asarray(array) for part in parts for array in (part.data, part.targets)]


def _fetch_mnist(name: str) -> Path:
    from torchvision.datasets import MNIST

    path, archive = paths.cache() / "MNIST" / "raw" / name, f"{name}.gz"
    urls = [mirror + archive for mirror in MNIST.mirrors]
    _fetch(urls, dict(MNIST.resources)[archive], path, pooch.Decompress(name=name))
    return path


def _fetch(urls: list[str], md5: str, unpacked: Path, unpack: Any) -> None:
    for url in urls:
        try:
            downloader, archive = pooch.HTTPDownloader(timeout=TIMEOUT), url.rpartition("/")[2]
            pooch.retrieve(url, f"md5:{md5}", archive, unpacked.parent, unpack, downloader)
            return
        except (requests.RequestException, ValueError) as error:  # ValueError: the checksum differs
            failure = error
    raise OSError(
        f"{url} could not be downloaded ({type(failure).__name__}). Unpack it yourself as {unpacked}, or as "
        f'{unpacked.relative_to(paths.cache())} under TEACHKIT_DATA. Or choose the bundled "digits", '
        "which need no download."
    ) from failure
