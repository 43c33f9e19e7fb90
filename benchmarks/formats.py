"""Check the landmark readers against real files, and fuzz them.

    python benchmarks/formats.py [FOLDER] [--fuzz SECONDS] [--check]

FOLDER holds an ``expected.json`` that gives each file's counts of specimens, landmarks,
dimensions and missing points. Fuzzing damages those files, and one from each of our writers;
a reader must then either succeed or raise a one-line ValueError that names the file.
"""

import argparse
import json
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import napari_scaletemplate as st
from napari_scaletemplate.io.landmarks import FORMATS

SEED_BYTES = 12_000
SLOWEST_SECONDS = 5.0
TOKENS = [
    *(
        b"",
        b"0",
        b"-1",
        b"3",
        b"1e999",
        b"9" * 30,
        b"9" * 5000,
        b"1,234",
        b"nan",
        b"NA",
        b"\xc2\xb2",
    ),
    *(b"\n", b"\r", b"\t", b",", b";", b'"', b"'", b"#", b"=", b"\0", b"\xff\xfe", b" " * 3000),
    *(b"[]", b"{}", b"[[]]", b"null", b"true", b'""', b"NaN", b'"\\ud800"', b"<box>", b"&#0;"),
    *(b"LM=", b"LM3=1", b"POINTS=2", b"CURVES=1", b"SCALE=", b"DIM=3", b"1L", b"2B", b"[names]"),
    *(b"x", b"y", b"z", b"X1", b"coords", b"individuals", b"Slice", b"label", b"axis-0", b"Total"),
]


def counts(specimens):
    sizes = {len(specimen.points) for specimen in specimens}
    return {
        "specimens": len(specimens),
        "landmarks": sizes.pop() if len(sizes) == 1 else None,
        "ndim": specimens[0].ndim,
        "missing": int(sum(specimen.missing.sum() for specimen in specimens)),
    }


def misread_files(folder, expected):
    wrong = []
    for name, wanted in expected.items():
        try:
            found = counts(st.read_specimens(folder / name))
        except (ValueError, OSError) as error:
            found = error
        if found != wanted:
            wrong.append(f"{name}: {found}, not {wanted}")
    return wrong


def written_files(folder):
    files = []
    for name, kind in FORMATS.items():
        for ndim in (2, 3) if "3D" in kind.holds else (2,):
            points = np.arange(4.0 * ndim).reshape(4, ndim) * [[1], [np.nan], [1.5], [7]]
            specimen = st.Specimen("s", points, list("abcd"), [points[2:]], "a.png", scale=0.5)
            with warnings.catch_warnings(action="ignore"):
                files += st.write_specimens(
                    folder / f"{ndim}{kind.suffixes[-1]}", [specimen] * 2, name
                )
    return files


def damaged(data, others, rng):
    """One to four edits of bytes, words or lines, half of them in the file's header."""
    for _ in range(rng.randint(1, 4)):
        pieces = re.split(rng.choice([rb"(\n)", rb"([^\w.+-])", rb"(?s)(.)"]), data)
        at = rng.randrange(min(len(pieces), rng.choice([80, len(pieces)])))
        end = at + rng.choice([0, 1, 1, 1, 2, 20, len(pieces)])
        other = rng.choice(others)
        start = rng.randrange(len(other))
        choices = [
            rng.choice(TOKENS),
            rng.randbytes(1),
            rng.choice(pieces),
            other[start : start + 60],
        ]
        pieces[at:end] = rng.choices(choices, [5, 1, 2, 1])
        data = b"".join(pieces)
    return data


def fuzz(files, folder, seconds):
    """Count the outcomes, and print each distinct failure once."""
    seeds = [(file.name, file.read_bytes()[:SEED_BYTES]) for file in files]
    contents, outcomes, seen = [data for _, data in seeds], Counter(), set()
    rng, end = random.Random(0), time.monotonic() + seconds
    while time.monotonic() < end:
        name, data = rng.choice(seeds)
        path, start = folder / f"damaged-{name}", time.process_time()
        path.write_bytes(damaged(data, contents, rng))
        outcome, failure = attempt(path)
        if time.process_time() - start > SLOWEST_SECONDS:
            outcome, failure = "failed", f"slow on {name}"
        outcomes[outcome] += 1
        if failure and failure not in seen:
            seen.add(failure)
            print(f"{failure}\n{path.read_bytes()[:300]!r}\n", flush=True)
    return outcomes


def attempt(path):
    """A refusal counts as clear only if one of our own `raise` statements worded it."""
    try:
        st.read_specimens(path)
    except Exception as error:
        cause = error.__cause__ or error
        place = traceback.extract_tb(cause.__traceback__)[-1]
        is_ours = "napari_scaletemplate" in place.filename and place.line.startswith("raise")
        message = str(error)
        if (
            isinstance(error, ValueError)
            and is_ours
            and path.name in message
            and "\n" not in message
        ):
            return "refused", None
        return "failed", f"{type(cause).__name__} at {place.filename}:{place.lineno}"
    return "read", None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--fuzz", type=float, default=0, metavar="SECONDS")
    parser.add_argument("--check", action="store_true", help="exit 1 if anything fails")
    arguments = parser.parse_args()
    folder = arguments.folder
    expected = json.loads((folder / "expected.json").read_text()) if folder else {}
    wrong = misread_files(folder, expected)
    print(*wrong, f"{len(expected) - len(wrong)} of {len(expected)} files read rightly", sep="\n")
    with tempfile.TemporaryDirectory() as scratch:
        files = [*written_files(Path(scratch)), *(folder / name for name in expected)]
        outcomes = fuzz(files, Path(scratch), arguments.fuzz)
    print(f"{outcomes.total()} damaged files: {dict(outcomes)}")
    sys.exit(arguments.check and bool(wrong or outcomes["failed"]))


if __name__ == "__main__":
    main()
