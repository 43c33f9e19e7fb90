"""Writing files safely, and turning registered dataclasses into JSON and arrays."""

import dataclasses
import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

PathLike = str | os.PathLike[str]
Part = TypeVar("Part", bound=type)

_classes: dict[str, type] = {}
_kinds: dict[type, str] = {}


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, with the same suffixes, that replaces `path` once it is whole."""
    path = Path(path)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path}: the folder {path.parent} does not exist")
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def stored(kind: str) -> Callable[[Part], Part]:
    """Let a dataclass be saved. `kind` and the field names are part of the file format."""

    def register(cls: Part) -> Part:
        _classes[kind], _kinds[cls] = cls, kind
        return cls

    return register


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Return `value` as JSON data, moving its arrays into `arrays`."""
    if isinstance(value, np.ndarray):
        name = next((n for n, array in arrays.items() if array is value), f"{len(arrays)}.npy")
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple | list):
        return [encode(item, arrays) for item in value]
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        fields = {name: encode(getattr(value, name), arrays) for name in names}
        return {"kind": _kinds[type(value)], "fields": fields}
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"cannot store a {type(value).__name__}")


def decodable(data: Any) -> bool:
    """Whether every class that `data` names has been registered."""
    if isinstance(data, dict) and "kind" in data:
        return data["kind"] in _classes and decodable(list(data["fields"].values()))
    return not isinstance(data, list) or all(map(decodable, data))


def decode(data: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Undo `encode`. Only registered classes are built, and sequences come back as tuples."""
    if isinstance(data, list):
        return tuple(decode(item, arrays) for item in data)
    if not isinstance(data, dict):
        return data
    if "array" in data:
        return arrays[data["array"]]
    fields = {name: decode(item, arrays) for name, item in data["fields"].items()}
    return _classes[data["kind"]](**fields)
