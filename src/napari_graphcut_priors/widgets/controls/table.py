"""A read-only view of a pandas table, which costs only as much as the rows on the screen."""

from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import QAbstractTableModel, Qt, Signal
from qtpy.QtWidgets import QHeaderView, QTableView

_MEASURED_ROWS = 40
"""For the columns' widths. Qt's default of 1,000 stalls the window."""


class _Model(QAbstractTableModel):
    table: Any = None

    def rowCount(self, parent: Any = None) -> int:
        return 0 if self.table is None else len(self.table)

    def columnCount(self, parent: Any = None) -> int:
        return 0 if self.table is None else len(self.table.columns)

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = self.table.iat[index.row(), index.column()]
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    def headerData(self, at: int, orientation: Any, role: int = 0) -> str | None:
        wanted = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.table.columns[at] if wanted and at < self.columnCount() else None


class TableView(QTableView):
    picked = Signal(int)
    """With the row that was clicked."""

    def __init__(self) -> None:
        super().__init__()
        self._model = _Model(self)
        self.setModel(self._model)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setMinimumHeight(5 * self.fontMetrics().lineSpacing())
        rows = QHeaderView(Qt.Orientation.Vertical)
        self.setVerticalHeader(rows)
        rows.setDefaultSectionSize(self.fontMetrics().lineSpacing() + 4)
        rows.hide()
        if (columns := self.horizontalHeader()) is not None:
            columns.setResizeContentsPrecision(_MEASURED_ROWS)
        self.clicked.connect(lambda index: self.picked.emit(index.row()))

    def show_table(self, table: Any, first: Sequence[str] = ()) -> None:
        """The columns `first` come first, since a narrow panel shows only a few."""
        self._model.beginResetModel()
        self._model.table = None if table is None else table[list(dict.fromkeys([*first, *table]))]
        self._model.endResetModel()
        self.resizeColumnsToContents()
