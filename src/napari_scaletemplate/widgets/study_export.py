"""The Study widget's controls for exporting and reporting."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from magicgui.widgets import FileEdit
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QCheckBox, QDoubleSpinBox, QWidget

from ..io.landmarks import FORMATS
from ..storage import PathLike
from ..study.export import export_study
from ..study.report import write_report
from ..study.study import Study
from .controls import ask_path, button, choice, folded, note, row, stack, tip
from .work import Job

SPACING, SCALE, RULER, LISTED = "Image spacing", "Units per pixel", "Ruler", "From a TPS file"


class ExportPanel(QWidget):
    """Writes the files of the study that `study` returns."""

    def __init__(self, study: Callable[[], Study]) -> None:
        super().__init__()
        self._study = study
        self.format = choice([kind.title for kind in FORMATS.values()], "The format to write")
        self.sizing = choice([SPACING, SCALE, RULER, LISTED], "Where real size comes from")
        self.amount = tip(QDoubleSpinBox(), "Units per pixel, or the ruler's real length")
        self.amount.setDecimals(6)
        self.amount.setRange(1e-6, 1e6)
        self.amount.setValue(1.0)
        self.ends = [choice([], f"The ruler's {end} landmark") for end in ("first", "second")]
        self.listing = FileEdit(mode="r", filter="*.tps", tooltip="Its SCALE and ID carry over")
        self.reflect = tip(QCheckBox("Reflect mirrored specimens"), "Make all show the same side")
        self.result, self.job = note(), Job()
        self._ruler = row(*self.ends)
        self.section = folded(
            "Export and report",
            "Write the landmarks for other tools, or a page on their quality",
            ("Format", self.format),
            ("Real size", self.sizing),
            self._ruler,
            self.amount,
            self.listing.native,
            self.reflect,
            row(
                button("Export…", "Write the landmarks, examples included", self._ask_file),
                button("Report", "Write report.html in the study, and open it", self.report),
            ),
            self.result,
        )
        stack(self, self.section, self.job)
        self.sizing.currentTextChanged.connect(self._on_sizing_changed)
        self._on_sizing_changed(SPACING)

    def offer(self, names: Sequence[str]) -> None:
        """The landmarks that a ruler may join."""
        for index, end in enumerate(self.ends):
            end.clear()
            end.addItems(names)
            end.setCurrentIndex(index)

    def write(self, path: PathLike) -> None:
        study, amount = self._study(), self.amount.value()
        sizings: dict[str, dict[str, Any]] = {
            SPACING: {},
            SCALE: {"scale": amount},
            RULER: {"ruler": (*(end.currentText() for end in self.ends), amount)},
            LISTED: {"scales_from": self.listing.value},
        }
        options = sizings[self.sizing.currentText()]
        options |= {"format": self._format(), "reflect": self.reflect.isChecked()}

        def done(written: list[Path]) -> None:
            self.result.setText(f"Wrote {path}" + f" ({len(written)} files)" * (len(written) > 1))

        self.job.start("Exporting", lambda _: export_study(study, path, **options), done)

    def report(self) -> None:
        def done(path: Path) -> None:
            self.result.setText(f"Wrote {path}")
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))

        study = self._study()
        self.job.start("Writing the report", lambda _: write_report(study), done)

    def _format(self) -> str:
        return list(FORMATS)[self.format.currentIndex()]

    def _ask_file(self) -> None:
        self._study()
        kind = FORMATS[self._format()]
        suffix = kind.suffixes[0]
        if path := ask_path(self, "Export landmarks", f"{kind.title} (*{suffix})", suffix[1:]):
            self.write(path)

    def _on_sizing_changed(self, sizing: str) -> None:
        self._ruler.setVisible(sizing == RULER)
        self.amount.setVisible(sizing in (SCALE, RULER))
        self.listing.native.setVisible(sizing == LISTED)
