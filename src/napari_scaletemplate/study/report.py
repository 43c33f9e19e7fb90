"""One HTML page on the quality of a study. It needs no network and runs no script."""

from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, StrictUndefined

from ..io.errors import naming
from ..storage import PathLike, replacing
from . import outputs, shapes
from .order import doubtful_images
from .overlays import SIDE, Overlay, overlays
from .record import Record
from .study import Study

WORST_CASES = 6
MOST_LISTED = 200
MOST_DOTS = 10_000
MARGIN = 24


class Case(NamedTuple):
    """An image that is shown, or the reason why it cannot be."""

    record: Record
    views: list[Overlay]
    error: str = ""


def write_report(study: Study | PathLike, path: PathLike | None = None) -> Path:
    """Write the report on a study, by default as ``report.html`` in its folder.

    It shows the most doubtful images, the spread of each landmark, the Procrustes shapes with
    their principal components and outliers, and whether they vary less than the examples did.
    """
    study = study if isinstance(study, Study) else Study(study)
    path = study.folder / outputs.REPORT if path is None else Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{path}: a report's name must end in .html")
    entries, records = study.entries(), list(study.records())
    found = [record for record in records if record.found]
    unchecked = [e for e in doubtful_images(entries) if e.state == "unreviewed"]
    # Images with no object must not crowd out the doubtful ones that have it.
    worst = [e.name for e in unchecked if e.found is False][: WORST_CASES // 2]
    worst += [e.name for e in unchecked if e.found][:WORST_CASES]
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    text = page.render(
        title=study.folder.name,
        side=SIDE,
        most_listed=MOST_LISTED,
        total=len(entries),
        found=len(found),
        states=Counter(entry.state for entry in entries),
        waiting=sum(entry.found is None and not entry.error for entry in entries),
        absent=[r.name for r in records if not r.found and r.state != "rejected"],
        mirrored=sum(record.mirrored for record in found),
        failures=[entry for entry in entries if entry.error],
        cases=[_case(study, record) for record in study.records(worst)],
        spread=_spread(found, study.model.names),
        shape=_shape(study, found),
    )
    with naming(path, OSError), replacing(path) as scratch:
        scratch.write_text(text, "utf-8")
    return path


def _case(study: Study, record: Record) -> Case:
    try:
        image = study.image(record.name)
        if image.shape != record.shape:
            raise ValueError(f"{image.name} has changed since it was located")
    except (ValueError, OSError) as error:
        return Case(record, [], str(error))
    return Case(record, overlays(image, record, study.model.template))


def _spread(found: Sequence[Record], names: Sequence[str]) -> dict[str, Any] | None:
    """For each landmark, the quantiles of the model's spread, and counts of what a person did."""
    if not found:
        return None
    spreads = np.array([record.spread for record in found])
    by_person = np.array([record.by_person for record in found])
    missing = np.sum([record.missing for record in found], axis=0)
    rows = []
    for k, name in enumerate(names):
        own = spreads[~by_person[:, k], k]
        median, high = np.quantile(own, [0.5, 0.9]) if len(own) else (0.0, 0.0)
        counts = {"missing": missing[k], "placed": by_person[:, k].sum()}
        rows.append({"name": name, "median": median, "high": high, **counts})
    units = " or ".join(sorted({record.unit_name for record in found}))
    return {"rows": rows, "unit": units, "widest": max(row["high"] for row in rows) or 1.0}


def _shape(study: Study, found: Sequence[Record]) -> dict[str, Any] | None:
    examples = [e for e in study.examples() if np.isfinite(e.points).all()]
    located = [record for record in found if record.state != "example"]
    names = study.model.names
    if len(names) < 3 or len(located) < 3:
        return None
    records = [*located, *examples]
    aligned = shapes.procrustes(records)
    far, components = shapes.outliers(aligned), shapes.components(aligned)
    kinds = ["located"] * len(located) + ["example"] * len(examples)
    for row in far:
        kinds[row] = "outlier"
    automatic = aligned[: len(located)][[not record.by_person.any() for record in located]]
    scores = _fitted(components.scores).tolist()
    return {
        "clouds": _clouds(aligned, kinds, names),
        "scores": [(r.name, kind, *xy) for r, kind, xy in zip(records, kinds, scores, strict=True)],
        "shares": components.shares,
        "outliers": [(records[row].name, distance) for row, distance in far.items()],
        "variation": shapes.variation(automatic, aligned[len(located) :]),
        "counts": (len(automatic), len(examples)),
    }


def _clouds(aligned: np.ndarray, kinds: list[str], names: Sequence[str]) -> dict[str, Any]:
    """The aligned landmarks in a plane: a picture's own, or the widest through a solid shape."""
    mean = aligned.mean(0)
    plane = np.eye(2)[::-1] if mean.shape[1] == 2 else np.linalg.svd(mean, False)[2][:2]
    spots = _fitted(np.concatenate([aligned, mean[None]]) @ plane.T)
    dots = {}
    for kind in ("located", "outlier", "example"):
        chosen = spots[:-1][np.array(kinds) == kind]
        every = max(-(-chosen[..., 0].size // MOST_DOTS), 1)
        dots[kind] = chosen[::every].reshape(-1, 2).tolist()
    return {"dots": dots, "mean": list(zip(names, spots[-1].tolist(), strict=True))}


def _fitted(points: np.ndarray) -> np.ndarray:
    """``(..., 2)`` positions, zoomed equally along both axes to fill a square plot."""
    low, high = points.reshape(-1, 2).min(0), points.reshape(-1, 2).max(0)
    zoom = (SIDE - 2 * MARGIN) / ((high - low).max() or 1.0)
    return (SIDE / 2 + zoom * (points - (low + high) / 2)).round(1)
