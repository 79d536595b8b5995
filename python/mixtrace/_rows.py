"""The kinds of row, and the table that holds them. Times are in nanoseconds."""

from __future__ import annotations

import importlib
from typing import Any, Dict, Iterable, Iterator, List, NamedTuple, Sequence, TypeVar, overload


class Function(NamedTuple):
    """All calls of one name, as in `mixtrace report`."""

    name: str
    calls: int  # Kept ones, which are also all that min_ns and max_ns describe.
    total_ns: int  # Time inside a recursive call counts once.
    self_ns: int
    min_ns: int
    max_ns: int
    kind: str  # native, library, python, python-library or event.
    module: str
    file: str  # Empty unless recorded with --srcline.
    line: int | None
    sampled_ns: int  # The part of total_ns that is in no kept call.


class Node(NamedTuple):
    """All calls that took one path, as in `mixtrace graph`."""

    id: int  # Its place in the table.
    parent: int | None
    depth: int
    name: str
    calls: int
    total_ns: int
    self_ns: int
    kind: str
    session: int  # Each program that ran has a tree of its own.


class Call(NamedTuple):
    """One call, as in `mixtrace replay`."""

    id: int  # Its place in order of entry.
    parent: int | None
    depth: int
    name: str
    start_ns: int  # On the recording's clock.
    total_ns: int
    self_ns: int
    kind: str
    rank: int | None
    pid: int
    tid: int
    ending: str  # returned, estimated, abandoned, unfinished, or later than the time range.
    arguments: str  # As replay shows them; empty unless recorded with -A.
    result: str
    beginning: str  # measured or estimated.


Row = TypeVar("Row", Function, Node, Call)
Column = Sequence[Any]
_SHOWN: int = 10  # Rows in the repr of a table.


class Table(Sequence[Row]):
    """A read-only list of rows. It keeps columns, which take far less memory."""

    def __init__(self, row_type: type[Row], columns: Sequence[Column]) -> None:
        self._row_type: type[Row] = row_type
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns[0])

    @overload
    def __getitem__(self, index: int) -> Row: ...

    @overload
    def __getitem__(self, index: slice) -> Table[Row]: ...

    def __getitem__(self, index: int | slice) -> Row | Table[Row]:
        cells: list[Any] = [column[index] for column in self._columns]
        return Table(self._row_type, cells) if isinstance(index, slice) else self._row_type(*cells)

    def __iter__(self) -> Iterator[Row]:
        return (self._row_type(*cells) for cells in zip(*self._columns))

    def __repr__(self) -> str:

        lines = [f"{len(self):,} rows of {self._row_type.__name__}", *map(repr, self[:_SHOWN])]
        return "\n  ".join(lines + ["..."] * (len(self) > _SHOWN))

    def to_pandas(self) -> Any:
        """A pandas.DataFrame with a column for each field. None becomes pandas.NA."""
        pandas = importlib.import_module("pandas")
        # With postponed annotations, each is a forward reference.
        types = (hint.__forward_arg__ for hint in self._row_type.__annotations__.values())
        dtypes = {"int": "int64", "int | None": "Int64", "str": "object"}
        return pandas.DataFrame(
            {
                name: pandas.Series(column, dtype=dtypes[kind])
                for name, kind, column in zip(self._row_type._fields, types, self._columns)
            }
        )


class Report(List[Dict[str, Any]]):
    """The rows of a report. Each is a dict with the keys in `columns`; a blank cell is None."""

    def __init__(self, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
        super().__init__(rows)
        self.columns = tuple(columns)

    def to_pandas(self) -> Any:
        """A pandas.DataFrame. Whole numbers stay whole, with pandas.NA where they are blank."""
        pandas = importlib.import_module("pandas")
        frame = {}
        for key in self.columns:
            cells = [row[key] for row in self]
            has_gaps = set(map(type, cells)) == {int, type(None)}
            frame[key] = pandas.Series(
                cells, dtype="Int64" if has_gaps else None if cells else object
            )
        return pandas.DataFrame(frame)
