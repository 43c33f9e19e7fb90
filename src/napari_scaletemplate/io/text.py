"""Text, and the numbers in it, as landmark files spell them."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from .limits import MOST_POINTS, check_limit

MISSING_WORDS = frozenset({"", "na", "nan", "n/a", "#n/a", "<na>", "null", "none", "?", "."})
# What morphometricians put for a missing point where the format declares no code.
CUSTOMARY_CODES = (9999, -9999, -999)
NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")

Line = tuple[int, str]


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252 as text with Unix line ends."""
    from bs4.dammit import UnicodeDammit  # slow to import, and writing never needs it

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return re.sub(r"\r\n?", "\n", text)


def encode(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def numbered_lines(text: str, comments: tuple[str, ...] = ()) -> list[Line]:
    """The lines that are neither blank nor comments, stripped, each with its line number."""
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    return [(number, line) for number, line in lines if line and not line.startswith(comments)]


def is_value(word: str) -> bool:
    """Whether `word` is a number or marks a missing one."""
    return bool(NUMBER.fullmatch(word)) or word.lower() in MISSING_WORDS


def to_number(word: str, line: int) -> float:
    """A number with a decimal point or comma; NaN for a word that marks a missing one."""
    if NUMBER.fullmatch(word):
        return float(word.replace(",", "."))
    if word.lower() in MISSING_WORDS:
        return math.nan
    raise ValueError(f"line {line}: {word[:40]!r} is not a number")


def to_count(word: str, line: int) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", word):
        raise ValueError(f"line {line}: {word[:40]!r} is not a count")
    check_limit(int(word), MOST_POINTS, f"(the count on line {line})")
    return int(word)


def words(line: str) -> list[str]:
    """Split at spaces. A comma separates too, unless it can be a decimal comma."""
    line = line.replace(", ", " ").replace("\N{MINUS SIGN}", "-")
    return line.split() if "." not in line else re.sub(r"(?<=[\d.]),(?=[-+.\d])", " ", line).split()


def to_numbers(lines: Iterable[Line]) -> np.ndarray:
    """Every number on the lines, however they are wrapped."""
    return np.array([to_number(word, n) for n, line in lines for word in words(line)], float)


def to_points(lines: Sequence[Line], count: int, what: str, ndim: int = 2) -> np.ndarray:
    """`count` points, one to a line. `ndim` is what to assume if there are none."""
    if len(lines) != count:
        raise ValueError(f"{what} is followed by {len(lines)} points, not {count}")
    split = [(n, found if len(found := words(line)) > 1 else line.split(",")) for n, line in lines]
    rows = [[to_number(word, n) for word in row] for n, row in split]
    ndim = len(rows[0]) if rows else ndim
    for (number, _), row in zip(lines, rows, strict=True):
        if len(row) != ndim or ndim not in (2, 3):
            expected = ndim if ndim in (2, 3) else "2 or 3"
            raise ValueError(f"line {number} has {len(row)} coordinates, not {expected}")
    return np.array(rows, float).reshape(count, ndim)


def without_code(points: np.ndarray, *codes: float) -> np.ndarray:
    """NaN for the points whose every coordinate is a format's code for "missing"."""
    return np.where(np.isin(points, codes).all(-1, keepdims=True), np.nan, points)


def with_code(points: np.ndarray, code: float) -> np.ndarray:
    """Undo `without_code`. A real coordinate equal to the code moves in its last digit."""
    clashes = np.abs(points - code) < abs(code) * 1e-11
    return np.nan_to_num(np.where(clashes, code * (1 - 1e-11), points), nan=code)


def spelled(value: float, missing: str = "NA") -> str:
    """Twelve significant digits and no exponent, which older programs cannot read."""
    if math.isnan(value):
        return missing
    return np.format_float_positional(value + 0.0, 12, fractional=False, trim="-")


def point_lines(points: np.ndarray) -> list[str]:
    return [" ".join(map(spelled, point)) for point in points.tolist()]
