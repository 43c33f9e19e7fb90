"""The Study widget's list of images, and the keys and buttons that review them."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from qtpy.QtCore import QSignalBlocker, Qt, QTimer, Signal
from qtpy.QtWidgets import QListWidget, QWidget

from ..layers.notices import notifying
from ..layers.study import Case, StudyCanvas, read_case
from ..study.order import doubtful_images
from ..study.record import Record
from ..study.review import Review
from ..study.study import Entry
from .controls import button, choice, note, row, stack, tip
from .work import Job

DOUBTFUL, BY_NAME, SUGGESTED = "Most doubtful first", "All by name", "Suggested to annotate"
_SIGNS = {"accepted": "✓", "corrected": "✎", "rejected": "✗", "example": "★"}


class ReviewPanel(QWidget):
    """Steps through a study's images. `changed` follows each change, which is saved already."""

    changed = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer
        self.review: Review | None = None
        self.canvas: StudyCanvas | None = None
        self.names: list[str] = []
        self._entries: dict[str, Entry] = {}
        self.summary, self.status, self.job = note(), note(), Job()
        self.order = choice([DOUBTFUL, BY_NAME, SUGGESTED], "Which images to list")
        self.order.currentIndexChanged.connect(notifying()(lambda _: self.refresh(to_top=True)))
        self.list = tip(QListWidget(), "★ example   ✓ accepted   ✎ corrected   ✗ rejected")
        self.list.setUniformItemSizes(True)
        self.list.setMinimumHeight(130)
        self.list.currentRowChanged.connect(lambda _: self._load())
        self._keys: dict[str, Callable[[], object]] = {"C": self.place_at_cursor}

        def action(text: str, key: str, tooltip: str, act: Callable[[], object]) -> QWidget:
            self._keys[key] = act
            return button(f"{text} ({key})", tooltip, act)

        verdicts = row(
            action("Accept", "A", "These landmarks are right; go on", self.accept),
            action("Reject", "X", "Export this image as missing; go on", self.reject),
            action("Revert", "U", "Discard this image's verdict and corrections", self.revert),
        )
        steps = row(
            action("Back", "B", "Show the image before", lambda: self.step(-1)),
            action("Next", "N", "Show the next image, with no verdict", lambda: self.step(1)),
        )
        landmarks = row(
            action("Landmark", "L", "Select the next most doubtful landmark", self.next_landmark),
            action("Missing", "M", "Mark the selected landmark as missing, or not", self.toggle),
        )
        hint = note("Drag a point, or press C to put the selected one under the mouse.")
        listing = self.summary, self.order, self.list
        stack(self, *listing, verdicts, steps, landmarks, hint, self.status, self.job)
        # Keys that these do not take reach the viewer, and so the layers that they are bound to.
        for control in (self.list, self.order):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._painted = QTimer(self, singleShot=True, timeout=notifying()(self._save_painting))
        self.setEnabled(False)

    def open(self, review: Review) -> None:
        self.job.cancel()
        self._clear()
        self.review = review
        self.setEnabled(True)
        self.refresh(to_top=True)

    def refresh(self, to_top: bool = False) -> None:
        """List the images anew, keeping the one on show unless `to_top`."""
        if self.review is None:
            return
        current, entries = self._current(), self.review.study.entries()
        self._entries = {entry.name: entry for entry in entries}
        if self.order.currentText() == SUGGESTED:
            self.names = self.review.suggest(10)
        elif self.order.currentText() == BY_NAME:
            self.names = list(self._entries)
        else:
            ranked = sorted(doubtful_images(entries), key=lambda e: e.state != "unreviewed")
            self.names = [entry.name for entry in ranked]
        keep = not to_top and self.canvas is not None and current in self._entries
        if keep and current and self.order.currentText() != BY_NAME:
            # It leads the list, so that the step after a verdict is to the most doubtful image.
            self.names = [current, *(name for name in self.names if name != current)]
        with QSignalBlocker(self.list):
            self.list.clear()
            self.list.addItems([_caption(self._entries[name]) for name in self.names])
            self.list.setCurrentRow(self.names.index(current) if keep and current else 0)
        self._summarise()
        if not keep:
            self._load()

    def reload(self) -> None:
        """Show the current image's latest result, which a batch may have replaced."""
        if self.review and self.canvas and not self.job.busy:
            shown = self.canvas.case.record
            entry = self._entries.get(shown.name)
            if entry is None or entry.doubt != shown.doubt:
                self._load()

    def step(self, rows: int) -> None:
        self.list.setCurrentRow(int(np.clip(self.list.currentRow() + rows, 0, len(self.names) - 1)))

    def accept(self) -> None:
        self._judge(Review.accept)

    def reject(self) -> None:
        self._judge(lambda review, record: review.reject(record.name))

    def revert(self) -> None:
        review, canvas = self._shown()
        name = canvas.case.record.name
        self._redo("Locating", lambda: review.revert(name))

    def next_landmark(self) -> None:
        self._shown()[1].select_next()

    def toggle(self) -> None:
        """Mark the selected landmarks as missing, or place missing ones where they lie."""
        record = self._shown()[1].case.record
        self.mark({k: record.points[k] if record.missing[k] else None for k in self._selection()})

    def place_at_cursor(self) -> None:
        self.mark({self._selection()[0]: self._shown()[1].cursor()})

    def mark(self, marks: dict[int, np.ndarray | None]) -> None:
        """Save a person's points at once; the others follow in the background."""
        review, canvas = self._shown()
        self._save_painting()
        name, image = canvas.case.record.name, canvas.case.image
        for landmark, point in marks.items():
            if point is None:
                record = review.mark_missing(name, landmark, follow=False)
            else:
                record = review.place(name, landmark, point, follow=False)
            canvas.show_record(record)
            self._saved(record)
        self._redo("Moving the other points", lambda: review.follow(name, image))

    def _current(self) -> str | None:
        return self.names[self.list.currentRow()] if self.list.currentRow() >= 0 else None

    def _shown(self) -> tuple[Review, StudyCanvas]:
        """What a key acts on, which must be what the person is looking at."""
        if not self.review or not self.canvas or self.canvas.case.record.name != self._current():
            raise ValueError("No located image is on show")
        return self.review, self.canvas

    def _selection(self) -> list[int]:
        if not (rows := self._shown()[1].selection):
            raise ValueError("Select a landmark first")
        return rows

    def _judge(self, verdict: Callable[[Review, Record], Record]) -> None:
        review, canvas = self._shown()
        self._save_painting()
        try:
            record = verdict(review, canvas.case.record)
        except ValueError:
            self._load()
            raise
        self.job.cancel()
        canvas.show_record(record)
        self._saved(record)
        self.step(1)

    def _redo(self, description: str, change: Callable[[], Record]) -> None:
        review, canvas = self._shown()

        def done(case: Case) -> None:
            if not self._save_painting():
                canvas.show(case)
                self._saved(case.record)

        image = canvas.case.image
        self.job.start(description, lambda _: read_case(review.study, change().name, image), done)

    def _load(self) -> None:
        self.job.cancel()
        name, review = self._current(), self.review
        if name is None or review is None or self._entries[name].found is None:
            self._clear()
            self.status.setText(name and (self._entries[name].error or "Not located yet."))
            return
        self.job.start(
            "Opening", lambda _: read_case(review.study, name), partial(self._show, review)
        )

    def _show(self, review: Review, case: Case) -> None:
        template = review.study.model.template
        self._save_painting()
        if self.canvas is None or not self.canvas.turn_to(case, template):
            self._clear()
            self.canvas = StudyCanvas(self._viewer, template, case, notifying()(self.mark))
            self._connect(self.canvas)
        self._describe(case.record)

    def _connect(self, canvas: StudyCanvas) -> None:
        for layer in canvas.layers:
            if isinstance(layer, Labels):  # Its own keys are for painting.
                layer.events.paint.connect(lambda: self._painted.start())
                continue
            for key, act in self._keys.items():
                layer.bind_key(key, notifying()(lambda _, act=act: act()), overwrite=True)

    def _clear(self) -> None:
        with notifying():
            self._save_painting()
        if self.canvas is not None:
            self.canvas.remove()
        self.canvas = None

    def _save_painting(self) -> bool:
        if not self.review or not self.canvas or (labels := self.canvas.take_painting()) is None:
            return False
        case = self.canvas.case
        record = self.review.paint(case.record.name, labels, case.image)
        self.canvas.case = case._replace(record=record)
        self._saved(record)
        return True

    def _saved(self, record: Record) -> None:
        entry = Entry(record.name, record.state, record.found, record.doubt, None)
        self._entries[record.name] = entry
        if record.name in self.names:
            self.list.item(self.names.index(record.name)).setText(_caption(entry))
        self._summarise()
        self._describe(record)
        self.changed.emit()

    def _summarise(self) -> None:
        counts = Counter(map(_condition, self._entries.values()))
        parts = ", ".join(f"{count:,} {condition}" for condition, count in counts.most_common())
        self.summary.setText(f"{len(self._entries):,} images: {parts}")

    def _describe(self, record: Record) -> None:
        facts = {
            record.state: True,
            "not found": not record.found and record.state != "rejected",
            "mirrored": record.mirrored,
            f"{record.missing.sum()} missing": record.found and record.missing.any(),
            "the file has changed since": self.canvas is not None and self.canvas.case.changed,
        }
        self.status.setText(f"{record.name}: {', '.join(k for k, holds in facts.items() if holds)}")


def _condition(entry: Entry) -> str:
    if entry.found is None:
        return "failed" if entry.error else "to locate"
    return {"unreviewed": "to review", "example": "learned from"}.get(entry.state, entry.state)


def _caption(entry: Entry) -> str:
    if entry.state in _SIGNS:
        return f"{_SIGNS[entry.state]} {entry.name}"
    if entry.found is None:
        return f"{entry.name}  ({_condition(entry)})"
    return f"{entry.name}  ({f'doubt {entry.doubt:.3g}' if entry.found else 'not found'})"
