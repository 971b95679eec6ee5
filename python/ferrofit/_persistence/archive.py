"""The container: an uncompressed zip of `header.json` and `.npy` arrays."""

import json
import math
import os
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ferrofit._files import replacing

_HEADER = "header.json"


def write_archive(path: Path, header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


def read_archive(file: IO[bytes]) -> tuple[Any, dict[str, NDArray[Any]]]:
    """Read everything, never allocating more than the file's own size."""
    size = os.fstat(file.fileno()).st_size
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise ValueError("it is compressed, which ferrofit.save never does")
        if sum(member.file_size for member in members) > size:
            raise ValueError("it is shorter than its contents claim")
        header = json.loads(archive.read(_HEADER))
        return header, {
            member.filename.removesuffix(".npy"): _read_array(archive, member)
            for member in members
            if member.filename.endswith(".npy")
        }


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(member) as stream:
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype.kind not in "biufSUMm" or dtype.itemsize == 0:
            raise ValueError(f"{member.filename} holds {dtype}, which is not plain data")
        if math.prod(shape) * dtype.itemsize != member.file_size - stream.tell():
            raise ValueError(f"{member.filename} is not as long as its shape {shape} needs")
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)
