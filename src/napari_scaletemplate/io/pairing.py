"""Finding the image that an annotation belongs to."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from .images import images_below
from .names import IMAGE_SUFFIXES, folded, has_suffix, likeness, parts, stem
from .specimen import Specimen


class ImageFolder:
    """The images at or below a folder, looked up by the names that annotations give them."""

    def __init__(
        self, root: Path, leaving_out: Iterable[Path] = (), depth: float = math.inf
    ) -> None:
        if not root.is_dir():
            raise FileNotFoundError(f"{root}: there is no such folder of images")
        self.root, self._depth = root, depth
        self._left_out = {path.resolve() for path in leaving_out}

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        images = defaultdict(list)
        for path in images_below(self.root, self._depth):
            if not self._left_out or path.resolve() not in self._left_out:
                images[folded(stem(path.absolute()))].append(path)
        return images

    def find(self, name: str) -> Path | None:
        """The image called `name`, which may lack its suffix or be another computer's path.

        Of several, the one whose path ends most like `name` is taken; a tie is an error.
        """
        wanted = parts(name)
        exact = self.root.joinpath(*wanted)
        is_relative = not any(mark in wanted[0] for mark in "\\:")
        is_there = is_relative and has_suffix(exact, IMAGE_SUFFIXES) and exact.exists()
        if is_there and exact.resolve() not in self._left_out:
            return exact
        candidates = self._by_stem.get(folded(stem(name)), [])
        scores = [likeness(name, path) for path in candidates]
        best = [path for path, s in zip(candidates, scores, strict=True) if s == max(scores)]
        if len(best) > 1:
            raise ValueError(f"{name} could be {best[0]} or {best[1]}")
        return best[0] if best else None

    def find_within(self, name: str) -> Path | None:
        """The image for a file such as "mouse1_landmarks", whose name extends the image's."""
        *folders, last = parts(name)
        own = stem(last)
        cuts = [at for at, mark in enumerate(own) if mark in "_-. " and own[at + 1 :][:1].isalpha()]
        # nnU-Net numbers the channels of an image, but not its labels.
        for guess in (last, f"{own}_0000", *(own[:at] for at in reversed(cuts))):
            if found := self.find("/".join([*folders, guess])):
                return found
        return None

    def find_for(self, specimen: Specimen) -> Path | None:
        """The image that a specimen names, or else the one named like the specimen."""
        source = specimen.source or Path()
        if specimen.image:
            beside = source.parent / specimen.image.replace("\\", "/")
            return self.find(specimen.image) or (beside if beside.is_file() else None)
        if specimen.name == stem(source):
            return self.find_within(str(source))
        return self.find(specimen.name)
