"""Delimited tables, as programs write them and as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any
from unicodedata import normalize

import numpy as np

from .text import MISSING_WORDS, is_value, spelled, to_number

HEADER_SEARCH_ROWS = 50
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
_ACCOUNTING = re.compile(r"^\((\d[\d.,]*)\)$|^(\d[\d.,]*)-$")  # negative numbers
_NUMBER_SPELLING = str.maketrans({"\N{MINUS SIGN}": "-", "\xa0": None, "\u202f": None})

Row = tuple[int, list[str]]


def guard(text: str) -> str:
    """Keep a spreadsheet from running `text` as a formula, by a leading apostrophe."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def cell(value: Any, missing: str = "") -> str:
    """A value as it is written: text guarded, and a truth as 1 or 0."""
    if isinstance(value, str):
        return guard(value)
    return "" if value is None else spelled(float(value), missing)


def write_rows(rows: Iterable[Iterable[Any]], delimiter: str = ",", missing: str = "") -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(
        [cell(value, missing) for value in row] for row in rows
    )
    return text.getvalue().encode()


def split_rows(text: str, delimiter: str) -> Iterator[Row]:
    """The rows that hold anything, each with its line number and its stripped cells."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [entry.strip() for entry in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from error


def heading_key(heading: str) -> str:
    """A heading without its case, spaces and punctuation, for comparing."""
    return re.sub(r"[\W_]+", "", heading.lower())


@dataclass(frozen=True)
class Table:
    """Rows of text cells, and the headings above them once `below` has found those."""

    rows: list[Row]
    delimiter: str
    headings: Sequence[str] = ()

    @classmethod
    def parse(cls, text: str) -> "Table":
        """Split at tabs, semicolons or commas: whichever brings out the most values."""

        def values(delimiter: str) -> tuple[int, int]:
            rows = islice(split_rows(text[:100_000], delimiter), 2 * HEADER_SEARCH_ROWS)
            entries = [entry for _, cells in rows for entry in cells]
            return sum(map(is_value, entries)), len(entries)

        delimiter = max("\t;,", key=values)
        return cls(list(split_rows(text, delimiter)), delimiter)

    def find(self, is_header: Callable[[list[str]], object]) -> int | None:
        """The first row near the top that `is_header` accepts. Titles may come before it."""
        top = self.rows[:HEADER_SEARCH_ROWS]
        return next((row for row, (_, cells) in enumerate(top) if is_header(cells)), None)

    def below(self, header: int) -> "Table":
        """The data under row `header`, without a last row of totals."""
        headings, rows = self.rows[header][1], self.rows[header + 1 :]
        if len(rows) > 2 and next(filter(None, rows[-1][1])).lower() in ("total", "totals"):
            rows = rows[:-1]
        if not rows:
            raise ValueError("the table has headings but no rows")
        if all(len(cells) == len(headings) + 1 and cells[-1] for _, cells in rows):
            headings = ["", *headings]  # R's write.table gives its row names no heading
        width = max(column for column, heading in enumerate(headings, 1) if heading)
        for line, cells in rows:
            if len(cells) < width or any(cells[len(headings) :]):
                raise ValueError(f"line {line} has {len(cells)} cells under {width} headings")
        return Table(rows, self.delimiter, headings[: min(len(cells) for _, cells in rows)])

    def without_units(self, columns: Sequence[int]) -> "Table":
        """Drop a first row that has only words, such as "mm", in the numeric `columns`."""
        first = [self.rows[0][1][column] for column in columns]
        has_units = not any(re.search(r"\d", c) for c in first) and not all(map(is_value, first))
        if has_units and len(self.rows) > 1:
            return Table(self.rows[1:], self.delimiter, self.headings)
        return self

    def column(self, *keys: str) -> int | None:
        """The column headed by the first of `keys` that is there; see `heading_key`."""
        found = [heading_key(heading) for heading in self.headings]
        return next((found.index(key) for key in keys if key in found), None)

    def texts(self, column: int | None) -> list[str]:
        """A column's cells; empty ones if there is no such column."""
        return ["" if column is None else unguard(cells[column]) for _, cells in self.rows]

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """The ``(rows, columns)`` values, with NaN for missing ones."""
        entries = [
            (line, _plainly(cells[column])) for line, cells in self.rows for column in columns
        ]
        mark = self._thousands_mark(entries)
        values = [to_number(_ungrouped(entry, mark), line) for line, entry in entries]
        return np.array(values, float).reshape(len(self.rows), len(columns))

    def _thousands_mark(self, entries: list[tuple[int, str]]) -> str:
        """The mark, if any, that groups thousands. Other numbers settle what "1,234" means."""
        marked = {mark: [entry for entry in entries if mark in entry[1]] for mark in ",."}
        for mark, other in (",.", ".,"):
            if not marked[mark] or any(_ungrouped(e, mark) == e for _, e in marked[mark]):
                continue
            if marked[other]:
                return mark
            plain = [e for _, e in entries if mark not in e and e.lower() not in MISSING_WORDS]
            could_group = mark == "," or self.delimiter == ";"
            if could_group and plain and all(len(entry.lstrip("+-")) <= 3 for entry in plain):
                line, entry = marked[mark][0]
                raise ValueError(
                    f"line {line}: the {mark!r} in {entry!r} could mark thousands or decimals; "
                    "save the table with no thousands separator, or with other than three decimals"
                )
        return ""


def _plainly(entry: str) -> str:
    """A number without the forms that a spreadsheet's cell format gives it."""
    entry = normalize("NFKC", entry.translate(_NUMBER_SPELLING))
    return _ACCOUNTING.sub(r"-\1\2", entry) if entry.endswith((")", "-")) else entry


def _ungrouped(entry: str, mark: str) -> str:
    """`entry` without `mark`, if that stands where a thousands separator would."""
    if mark and _GROUPED[mark].fullmatch(entry.partition(",."[mark == ","])[0]):
        return entry.replace(mark, "")
    return entry
