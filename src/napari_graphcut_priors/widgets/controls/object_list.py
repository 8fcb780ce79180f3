"""The table of objects. Cells are made only when shown, so its size costs nothing."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import numpy as np
from qtpy.QtCore import QAbstractTableModel, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QComboBox,
    QHeaderView,
    QPushButton,
    QStyledItemDelegate,
    QTableView,
    QVBoxLayout,
    QWidget,
)
from superqt.utils import create_worker

from ...annotation.document.records import Record, Status
from ...annotation.tools.tool import Tool
from ...base import boxes
from ...base.label_index import Counts
from ..viewer.napari_layers import colours_of
from .host import Host
from .parts import delayed

COLUMNS = ("id", "name", "class", "size", "slices", "status", "sure")
_FIELDS = {"name": "name", "class": "class_name", "status": "status"}
"""The columns that can be edited, with their fields in a record."""


class ObjectTableModel(QAbstractTableModel):
    def __init__(self, colour_of: Callable[[int], QColor | None]) -> None:
        super().__init__()
        self._colour_of = colour_of
        self._tool: Any = None
        self._counts: Any = None
        self._rows = np.empty(0, np.intp)
        self._sorting = 0, Qt.SortOrder.AscendingOrder

    def show(self, tool: Tool, counts: Counts) -> None:
        same_rows = self._counts is not None and np.array_equal(counts.ids, self._counts.ids)
        if same_rows and tool is self._tool and len(counts.ids):  # keep the selection and editor
            self._counts = counts
            self.dataChanged.emit(
                self.index(0, 0), self.index(len(self._rows) - 1, len(COLUMNS) - 1)
            )
        else:
            self._tool, self._counts = tool, counts
            self.sort(*self._sorting)

    def clear(self) -> None:
        self.beginResetModel()
        self._tool, self._counts, self._rows = None, None, np.empty(0, np.intp)
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._sorting, counts = (column, order), self._counts
        if counts is None:
            return
        if (name := COLUMNS[column]) == "sure":
            known = (self._tool.document.record(k).confidence for k in counts.ids.tolist())
            keys = np.array([np.inf if sure is None else sure for sure in known])
        elif name in _FIELDS:
            records = self._tool.document.records
            keys = np.full(len(counts.ids), getattr(Record(), _FIELDS[name]), "U40")
            for row in np.flatnonzero(np.isin(counts.ids, np.array(list(records), np.uint64))):
                keys[row] = getattr(records[int(counts.ids[row])], _FIELDS[name])
        else:
            keys = {"id": counts.ids, "size": counts.sizes, "slices": counts.starts[:, 0]}[name]
        self.beginResetModel()
        self._rows = np.argsort(keys, kind="stable")[:: 1 if order == order.AscendingOrder else -1]
        self.endResetModel()

    def label(self, row: int) -> int:
        return int(self._counts.ids[self._rows[row]])

    def labels(self, first: int, last: int) -> list[int]:
        return self._counts.ids[self._rows[first : last + 1]].tolist()

    def rowCount(self, parent: Any = None) -> int:
        return len(self._rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Any, role: int = 0) -> Any:
        return COLUMNS[section] if role == 0 and orientation == Qt.Orientation.Horizontal else None

    def flags(self, index: Any) -> Any:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsEditable if COLUMNS[index.column()] in _FIELDS else flags

    def data(self, index: Any, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.DecorationRole and index.column() == 0:
            return self._colour_of(self.label(index.row()))
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return None
        label, row, counts = self.label(index.row()), self._rows[index.row()], self._counts
        record = self._tool.document.record(label)
        spans = zip(counts.starts[row, :-2], counts.stops[row, :-2] - 1, strict=True)
        slices = ", ".join(
            f"{first}–{last}" if first < last else f"{first}" for first, last in spans
        )
        sure = "" if record.confidence is None else f"{record.confidence:.0%}"
        size = f"{counts.sizes[row]:,}"
        cells = str(label), record.name, record.class_name, size, slices, record.status, sure
        return cells[index.column()]

    def setData(self, index: Any, value: Any, role: int = 0) -> bool:
        if value != self.data(index):
            self._tool.describe(
                self.label(index.row()), **{_FIELDS[COLUMNS[index.column()]]: value}
            )
        return True


class _StatusEditor(QStyledItemDelegate):
    def createEditor(self, parent: Any, option: Any, index: Any) -> QComboBox:
        editor = QComboBox(parent)
        editor.addItems(get_args(Status))
        editor.activated.connect(lambda: self.commitData.emit(editor))
        return editor


class ListSection(QWidget):
    """A fold whose content takes all the height that there is, as superqt's cannot."""

    def __init__(self, objects: "ObjectList") -> None:
        super().__init__()
        self.header, content = QPushButton(), QWidget()
        self.header.setCheckable(True)
        self.header.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.header.setStyleSheet("text-align: left; border: none")
        self.rows, column = QVBoxLayout(content), QVBoxLayout(self)
        self.rows.addWidget(objects)
        column.addWidget(self.header)
        column.addWidget(content)
        for layout in (self.rows, column):
            layout.setContentsMargins(0, 0, 0, 0)
            layout.setSpacing(3)

        def show(unfolded: bool) -> None:
            self.header.setText(f"{'▾' if unfolded else '▴'} Object list")
            content.setVisible(unfolded)
            objects.set_active(unfolded)

        self.header.toggled.connect(show)
        show(False)


class ObjectList(QTableView):
    """It counts in the background, and only while it is unfolded."""

    def __init__(self, panel: Host) -> None:
        super().__init__()
        self.panel, self.objects = panel, ObjectTableModel(self._colour_of)
        self._active = self._counting = False
        self._timer = delayed(self, 150, self._count)
        self.setModel(self.objects)
        self.setItemDelegateForColumn(COLUMNS.index("status"), _StatusEditor(self))
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.setToolTip(
            "Click to go to an object. Double-click its name, class or status to change it."
        )
        self.setMinimumHeight(5 * self.fontMetrics().lineSpacing())
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # keys stay with the image
        self.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        rows: Any = self.verticalHeader()
        rows.hide()
        rows.setDefaultSectionSize(self.fontMetrics().lineSpacing() + 4)
        columns: Any = self.horizontalHeader()
        columns.setResizeContentsPrecision(0)
        columns.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        columns.setMinimumSectionSize(self.fontMetrics().lineSpacing())
        columns.setStyleSheet("::section { padding: 2px }")
        columns.setMaximumSectionSize(10 * self.fontMetrics().lineSpacing())
        self.clicked.connect(lambda index: self.jump_to(self.objects.label(index.row())))

    def sizeHint(self) -> Any:
        return self.minimumSize()

    def selected_labels(self) -> list[int]:
        selection: Any = self.selectionModel()
        spans = [(span.top(), span.bottom()) for span in selection.selection()]
        return sorted({label for span in spans for label in self.objects.labels(*span)})

    def _colour_of(self, label: int) -> QColor | None:
        if (workspace := self.panel.workspace) is None:
            return None
        return QColor.fromRgbF(*colours_of(workspace.labels, [label])[0])

    def set_active(self, active: bool) -> None:
        self._active = active
        self.outdate()

    def outdate(self) -> None:
        if self._active and not self._timer.isActive():
            self._timer.start()

    def jump_to(self, label: int) -> None:
        workspace = self.panel.workspace
        if workspace and (places := workspace.document.label_index.find(label)):
            workspace.go_to(boxes.centre(max(places, key=boxes.size_of)))

    def _count(self) -> None:
        if self._counting:
            self._timer.start()
        elif self.panel.workspace is not None:
            tool, self._counting = self.panel.tool, True
            self.setColumnHidden(COLUMNS.index("slices"), len(tool.document.shape) == 2)
            count: Any = tool.document.label_index.table
            slots: Any = {
                "returned": partial(self._show, tool),
                "finished": self._on_counted,
            }
            create_worker(count, _connect=slots)

    def _show(self, tool: Tool, counts: Counts) -> None:
        if self.panel.workspace is not None and self.panel.tool is tool:
            self.objects.show(tool, counts)

    def _on_counted(self) -> None:
        self._counting = False
