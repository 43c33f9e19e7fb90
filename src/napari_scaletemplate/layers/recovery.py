"""Unsaved work, kept in the user's state folder so that it outlives a crash."""

import json
import uuid
from pathlib import Path

from napari.components import ViewerModel
from platformdirs import user_state_path

from ..storage import decode, encode, replacing
from .draft import Draft, Marking
from .sheet import Sheet


def recovery_folder() -> Path:
    return user_state_path("napari-scaletemplate") / "unsaved"


class Recovery:
    """One editor's file of unsaved work, and the way to those that others left behind."""

    def __init__(self) -> None:
        self._path = recovery_folder() / f"{uuid.uuid4().hex}.json"

    def keep(self, draft: Draft, sheet: Sheet | None) -> None:
        def marking(example: Marking) -> list[object]:
            place = [example.sheet.layer.name, example.sheet.index]
            return [*place, example.positions, sorted(example.missing)]

        data = {
            "template": encode(draft.template, {}),
            "image": sheet and marking(Marking(sheet)),
            "proposal": draft.proposal and marking(draft.proposal),
            "examples": [marking(example) for example in draft.examples],
        }
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self._path) as scratch:
            scratch.write_text(json.dumps(data), encoding="utf-8")

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)

    def left_behind(self) -> Path | None:
        """The newest unsaved work of another editor."""
        others = (path for path in self._path.parent.glob("[!.]*.json") if path != self._path)
        return max(others, key=lambda path: path.stat().st_mtime, default=None)


def read_unsaved(path: Path, viewer: ViewerModel) -> tuple[Draft, Sheet | None, list[str]]:
    """A draft, the sheet it was drawn on, and the names of its images that are not open."""
    absent = []

    def marking(entry: list | None) -> Marking | None:
        if entry is None:
            return None
        name, index, positions, missing = entry
        if name not in viewer.layers:
            absent.append(name)
            return None
        placed = Marking(Sheet(viewer.layers[name], tuple(index))).moved(positions)
        return Marking(placed.sheet, placed.positions, frozenset(missing))

    try:
        data = json.loads(path.read_bytes())
        first, proposal = marking(data["image"]), marking(data["proposal"])
        examples = tuple(filter(None, map(marking, data["examples"])))
        draft = Draft(decode(data["template"], {}), examples, proposal)
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path}: the unsaved work is damaged ({error})") from error
    return draft, first.sheet if first else None, absent
