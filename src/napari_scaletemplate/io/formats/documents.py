"""What the JSON formats share: checking a document against the fields that they use."""

import json
import math
from typing import Any, TypeVar
from unicodedata import normalize

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from ..tables import heading_key


class Record(BaseModel):
    """A JSON object. Fields that are not declared are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


Kind = TypeVar("Kind", bound=Record)


def parse(text: str) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the JSON is damaged: {error}") from error
    return document if isinstance(document, dict) else {}


def checked(kind: type[Kind], document: dict[str, Any]) -> Kind:
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'/'.join(map(str, first['loc']))}: {first['msg']}") from error


def keyword(text: str) -> str:
    """One of a format's fixed words, however it was typed."""
    return heading_key(normalize("NFKC", text))


def as_points(rows: list[Any], ndim: int) -> np.ndarray:
    """``(len(rows), ndim)`` points, also when there are none."""
    return np.array(rows, float).reshape(len(rows), ndim)


def plain(values: np.ndarray) -> list[Any]:
    """Coordinates as a flat list, without the last digits' noise. Missing ones are zero."""
    return [0.0 if math.isnan(value) else float(f"{value:.12g}") for value in values.flat]


def dump(document: dict[str, Any]) -> bytes:
    return json.dumps(document, indent=1, allow_nan=False).encode() + b"\n"
