"""The largest inputs that are read. Each is checked before the memory for it is taken."""

import math
from collections.abc import Sequence

MOST_PIXELS = 2_000_000_000
MOST_LANDMARKS = 100_000
MOST_POINTS = 20_000_000
MOST_FILE_BYTES = 500_000_000
MOST_ARCHIVE_BYTES = 100_000_000
MOST_ARCHIVE_MEMBERS = 100_000


def check_limit(count: int, most: int, what: str) -> None:
    if count > most:
        raise ValueError(f"{count:,} {what} is more than the limit of {most:,}")


def check_pixels(shape: Sequence[int]) -> None:
    check_limit(math.prod(int(length) for length in shape), MOST_PIXELS, "pixel values")


def check_points(specimens: int, landmarks: int) -> None:
    """For readers that fill in absent landmarks, so that a small file can describe many."""
    check_limit(landmarks, MOST_LANDMARKS, "landmarks in a specimen")
    check_limit(specimens * landmarks, MOST_POINTS, "points in a file")
