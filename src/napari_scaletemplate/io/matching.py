"""Giving a set of specimens the same landmarks in the same order."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..geometry.polyline import places_along
from .specimen import Specimen

MOST_CURVE_POINTS = 64
# A curve that ends this near a landmark in every specimen, in pixels, ends on that landmark.
_SAME_POINT = 2.0
_SLICER_LABEL = re.compile(r".+-\d+")


def describe(specimen: Specimen) -> str:
    return f"{specimen.source}: {specimen} on {specimen.image}"


def match_landmarks(specimens: Sequence[Specimen]) -> list[Specimen]:
    """Match by name where the landmarks have real ones, and otherwise by order."""
    fullest = max(specimens, key=lambda specimen: len(specimen.points))
    if _are_named(specimens, fullest):
        spellings = {name.casefold(): name for name in fullest.names}
        for specimen in specimens:
            spellings = {name.casefold(): name for name in specimen.names} | spellings
        names = [*fullest.names, *sorted(set(spellings.values()) - set(fullest.names))]
        return [_reordered(specimen, names) for specimen in specimens]
    for specimen in specimens:
        if len(specimen.points) != len(specimens[0].points):
            raise ValueError(
                f"{describe(specimen)} has {len(specimen.points)} landmarks, "
                f"but the one on {specimens[0].image} has {len(specimens[0].points)}"
            )
    return [replace(specimen, names=fullest.names) for specimen in specimens]


def _are_named(specimens: Sequence[Specimen], fullest: Specimen) -> bool:
    """Slicer's own labels, such as "F-3", count clicks, and so name no landmark."""
    known = {name.casefold() for name in fullest.names}
    return (
        not all(specimen.is_numbered for specimen in specimens)
        and len(known) == len(fullest.names)
        and len({n.rpartition("-")[0] if _SLICER_LABEL.fullmatch(n) else n for n in known}) > 1
        and all(known & {name.casefold() for name in s.names} for s in specimens)
    )


def _reordered(specimen: Specimen, names: list[str]) -> Specimen:
    rows = {name.casefold(): row for row, name in enumerate(specimen.names)}
    if absent := [name for name in names if name.casefold() not in rows]:
        message = f"{describe(specimen)} lacks {', '.join(absent)}; taken as missing"
        warnings.warn(message, stacklevel=2)
    points = np.vstack([specimen.points, np.full(specimen.ndim, np.nan)])
    order = [rows.get(name.casefold(), -1) for name in names]
    return replace(specimen, points=points[order], names=names)


def slide_curves(specimens: Sequence[Specimen]) -> tuple[list[Specimen], list[list[int]]]:
    """Turn curves into evenly spaced landmarks, and list each curve's landmarks by index.

    A closed 2D outline is left out: nothing says where along it its points correspond.
    """
    drawn = [
        [
            curve
            for curve, closed in zip(s.curves, s.closed, strict=True)
            if not closed or s.ndim == 3
        ]
        for s in specimens
    ]
    most = max(map(len, drawn))
    for specimen, curves in zip(specimens, drawn, strict=True):
        if len(curves) not in (0, most):
            raise ValueError(
                f"{describe(specimen)} has {len(curves)} curves, but others have {most}"
            )
    points = np.array([specimen.points for specimen in specimens])
    names, chains = list(specimens[0].names), []
    for number in range(most):
        versions = [
            curves[number] if curves else np.empty((0, points.shape[2])) for curves in drawn
        ]
        count = int(np.median([len(curves[number]) for curves in drawn if curves]))
        count = min(max(count, 2), MOST_CURVE_POINTS)
        even = np.array([_evenly(curve, count) for curve in versions])
        chain = []
        for step in range(count):
            shared = _landmark_at(even[:, step], points) if step in (0, count - 1) else None
            if shared is None:
                points = np.concatenate([points, even[:, step, None]], axis=1)
                names.append(f"curve{number + 1}.{step + 1}")
            chain.append(len(names) - 1 if shared is None else shared)
        chains.append(chain)
    pairs = zip(specimens, points, strict=True)
    return [replace(s, points=p, names=names, curves=(), closed=()) for s, p in pairs], chains


def _evenly(curve: np.ndarray, count: int) -> np.ndarray:
    curve = curve[~np.isnan(curve[:, 0])]
    if len(curve) < 2:
        return np.full((count, curve.shape[1]), np.nan)
    return places_along(curve, np.linspace(0, 1, count))


def _landmark_at(ends: np.ndarray, points: np.ndarray) -> int | None:
    """The landmark on which a curve ends wherever both are placed."""
    gaps = np.fmax.reduce(np.linalg.norm(points - ends[:, None], axis=2), axis=0)
    return int(np.nanargmin(gaps)) if (gaps <= _SAME_POINT).any() else None
