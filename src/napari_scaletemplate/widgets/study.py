"""The Study widget: run a model over a folder, review the results, refit and export."""

import time
from collections.abc import Callable
from pathlib import Path

from magicgui.widgets import FileEdit
from napari.components import ViewerModel
from napari.layers import Points
from napari.utils.notifications import show_info
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QFileDialog, QWidget

from ..compute import Progress
from ..layers.frames import unproxied
from ..layers.notices import notifying
from ..storage import PathLike
from ..study import database, outputs
from ..study.batch import locate_images
from ..study.review import Review
from ..study.study import Study
from .controls import button, fill, form, primary, row
from .study_export import ExportPanel
from .study_review import ReviewPanel
from .table_keeper import TableKeeper
from .work import Job

REFRESH_SECONDS = 3.0


class StudyWidget(QWidget):
    """Runs and reviews a study.

    Attributes
    ----------
    study
        The open `Study`, or None.
    panel
        The list of images, with the review's actions as methods.
    """

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self.study: Study | None = None
        self.images = FileEdit(mode="d", tooltip="The folder of images; subfolders are searched")
        self.model = FileEdit(mode="r", filter="*.model", tooltip="A saved model")
        self.folder = FileEdit(mode="d", tooltip="Where results and corrections are kept")
        self.job, self.panel = Job(), ReviewPanel(unproxied(napari_viewer))
        self.export = ExportPanel(self._required)
        self._run = primary(button("Run", "Locate whatever is missing or outdated", self.run))
        again = "Learn from the corrected and accepted images, then redo the unreviewed ones"
        self._refit = button("Refit", again, self.refit)
        self._open = button("Open…", "Open a study, or a folder of images", self._ask_folder)
        paths = {"Images": self.images, "Model": self.model, "Study": self.folder}
        fill(
            self,
            form(*((label, edit.native) for label, edit in paths.items())),
            row(self._open, self._run, self._refit),
            self.job,
            self.panel,
            self.export,
        )
        self._refreshed = 0.0
        self._tables = TableKeeper(self)
        self.panel.changed.connect(lambda: self._tables.request(self._required()))
        self.job.progressed.connect(notifying()(self._on_progressed))
        self.job.busy_changed.connect(self._on_busy_changed)
        self.job.closed.connect(self._tables.flush)
        self._on_busy_changed(False)
        # napari loads its units and pandas for its first layer: do that while a folder is chosen.
        QTimer.singleShot(0, Points)

    def open(self, folder: PathLike) -> None:
        """Open a study. Any other folder is taken as images, with its study beside it."""
        folder = Path(folder).resolve()
        if not (folder / database.FILE_NAME).exists():
            self.images.value = folder
            self.folder.value = folder = folder.with_name(f"{folder.name}-study")
            if not (folder / database.FILE_NAME).exists():
                return
        study = Study(folder)
        self.folder.value, self.model.value = folder, folder / outputs.MODEL
        self.images.value = study.root
        self._show(study)

    def run(self) -> None:
        """Run the batch in the background. Images can be reviewed as they arrive."""
        images = _path(self.images, "a folder of images")
        model = _path(self.model, "a model")
        if not self.folder.line_edit.value:
            self.folder.value = images.with_name(f"{images.name}-study")
        folder = _path(self.folder, "a folder for the study")
        self._start(
            "Locating", lambda report: locate_images(model, images, folder, progress=report)
        )

    def refit(self) -> None:
        study = self._required()
        self.folder.value = study.folder

        def work(report: Progress) -> Study:
            Review(study).refit(report)
            return study

        self.model.value = study.folder / outputs.MODEL
        self._start("Refitting, then locating again", work)

    def wait(self) -> None:
        """For scripts: return once all background work is done and the tables are current."""
        for job in (self.job, self.panel.job, self.export.job):
            job.wait()
        self._tables.flush()
        self._tables.wait()

    def _start(self, description: str, work: Callable[..., Study]) -> None:
        def done(study: Study) -> None:
            self._show(study)
            if failures := study.failures():
                show_info(f"{len(failures)} images failed; they are last among the unreviewed")

        self._refreshed = 0.0
        self.job.start(description, work, done)

    def _show(self, study: Study) -> None:
        if self.study is not None and self.study.folder == study.folder:
            self.panel.refresh()
            self.panel.reload()
            return
        self.panel.open(Review(study))
        self._tables.flush()
        self.study = study
        self.export.offer(study.model.names)
        self._on_busy_changed(self.job.busy)

    def _required(self) -> Study:
        if self.study is None:
            raise ValueError("Open or run a study first")
        return self.study

    def _ask_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Open a study or a folder of images"):
            self.open(folder)

    def _on_progressed(self, done: int, total: int) -> None:
        if done and time.monotonic() > self._refreshed + REFRESH_SECONDS:
            self._show(Study(self.folder.value))
            self._refreshed = time.monotonic()

    def _on_busy_changed(self, busy: bool) -> None:
        for edit in (self.images, self.model, self.folder):
            edit.enabled = not busy
        self._open.setEnabled(not busy)
        self._run.setEnabled(not busy)
        self._refit.setEnabled(not busy and self.study is not None)


def _path(edit: FileEdit, what: str) -> Path:
    if not edit.line_edit.value:
        raise ValueError(f"Choose {what} first")
    return Path(edit.value).resolve()
