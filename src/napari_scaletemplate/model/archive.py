"""The model file: a zip of one JSON document and ``.npy`` arrays."""

import io
import json
import zipfile
import zlib
from typing import Any, TypeVar

import numpy as np

from ..storage import PathLike, decodable, decode, encode, replacing
from .presets import load_presets

FORMAT, VERSION = "scaletemplate-model", 1
MOST_BYTES = 2 * 1024**3
Stored = TypeVar("Stored")


def write_archive(path: PathLike, model: Any) -> None:
    arrays: dict[str, np.ndarray] = {}
    document = {"format": FORMAT, "version": VERSION, "model": encode(model, arrays)}
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(document))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w") as file:
                np.save(file, np.ascontiguousarray(array).reshape(array.shape), allow_pickle=False)


def read_archive(path: PathLike, expected: type[Stored]) -> Stored:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
                raise _Refused(f"it unpacks to more than {MOST_BYTES >> 30} GB")
            document = json.loads(archive.read("model.json"))
            if document["format"] != FORMAT:
                raise _Refused("it is some other kind of file")
            if document["version"] > VERSION:
                raise _Refused("a newer napari-scaletemplate wrote it; upgrade to open it")
            arrays = {
                name: np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
                for name in archive.namelist()
                if name.endswith(".npy")
            }
        if not decodable(document["model"]):
            from . import labeller  # noqa: F401  (importing a class registers it)

            load_presets(lambda: decodable(document["model"]))
        model = decode(document["model"], arrays)
        if not isinstance(model, expected):
            raise _Refused("it is some other kind of file")
    except FileNotFoundError:
        raise FileNotFoundError(f"{path}: there is no such model file") from None
    except _Refused as error:
        raise ValueError(f"{path}: cannot be opened as a model: {error}") from None
    except _DAMAGE as error:
        raise ValueError(f"{path}: this is not a model, or it is damaged ({error})") from error
    return model


class _Refused(Exception):
    pass


_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
)
