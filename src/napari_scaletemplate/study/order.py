"""What a person should look at first."""

from collections.abc import Iterable

import numpy as np

from .shapes import procrustes
from .study import Entry, Study

CANDIDATES_PER_SUGGESTION = 10


def doubtful_images(entries: Iterable[Entry]) -> list[Entry]:
    """Images where nothing was found, then the others by falling doubt, then those not located."""
    return sorted(entries, key=lambda e: (e.found is None, bool(e.found), -(e.doubt or 0.0)))


def doubtful_landmarks(study: Study, share: float) -> list[tuple[str, str]]:
    """The most doubtful `share` of the unreviewed images' landmarks, as (image, landmark)."""
    if not 0 <= share <= 1:
        raise ValueError(f"the share must be between 0 and 1, not {share}")
    images = [e.name for e in study.entries() if e.state == "unreviewed" and e.found is not None]
    doubts = np.array([record.doubts for record in study.records(images)])
    worst = np.argsort(-doubts.ravel(), kind="stable")[: round(share * doubts.size)]
    names = study.model.names
    return [(images[index // len(names)], names[index % len(names)]) for index in worst]


def suggestions(study: Study, count: int) -> list[str]:
    """Among the most doubtful images, those farthest in shape from the known and from each other.

    Images where nothing was found are left out: many of them do not show the object at all.
    """
    entries = [entry for entry in doubtful_images(study.entries()) if entry.found]
    candidates = [e.name for e in entries if e.state == "unreviewed"]
    candidates = candidates[: CANDIDATES_PER_SUGGESTION * count]
    known = [*study.examples(), *study.records(e.name for e in entries if e.vouched)]
    records = [*study.records(candidates), *(r for r in known if np.isfinite(r.points).all())]
    if not candidates or len(study.model.names) < 3:
        return candidates[:count]
    shapes = procrustes(records).reshape(len(records), -1)
    unknown = shapes[: len(candidates)]
    novelty = np.ones(len(candidates))  # No two aligned shapes of size one lie much farther apart.
    for shape in shapes[len(candidates) :]:
        novelty = np.minimum(novelty, np.linalg.norm(unknown - shape, axis=1))
    weights = np.linspace(1.0, 0.5, len(candidates))  # The more doubtful count for more.
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        scores = novelty * weights
        scores[chosen] = -1
        chosen.append(int(scores.argmax()))
        novelty = np.minimum(novelty, np.linalg.norm(unknown - unknown[chosen[-1]], axis=1))
    return [candidates[index] for index in chosen]
