"""A recorded trace, and the questions that it answers."""

from __future__ import annotations

import os
from array import array
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Iterator, MutableSequence

from ._rows import Call, Function, Node, Report, Row, Table
from ._stream import Batch, batches, keys_and_rows


def _each(values: str | int | Iterable[str | int]) -> list[str]:
    return [str(values)] if isinstance(values, (str, int)) else [str(value) for value in values]


@dataclass(frozen=True)
class Trace:
    """Made by `open`. It holds nothing open: each question reads the directory anew."""

    directory: Path
    options: tuple[str, ...] = ()  # As on the command line.

    def select(
        self,
        *options: str,
        filter: str | Iterable[str] = (),
        notrace: str | Iterable[str] = (),
        depth: int | None = None,
        time_filter: str | None = None,
        time_range: str | None = None,
        tid: int | Iterable[int] = (),
        rank: int | str | Iterable[int] = (),
        libcall: bool = True,
        samples: bool = True,
    ) -> Trace:
        """The same trace through further filters, which mean what those options do.

        Any other filter of the command line can be given as it is typed: `select("-H", "^std::")`.
        """
        words = [*self.options, *options]
        words += [f"--filter={pattern}" for pattern in _each(filter)]
        words += [f"--notrace={pattern}" for pattern in _each(notrace)]
        for name, values in ("tid", _each(tid)), ("rank", _each(rank)):
            if values:
                words.append(f"--{name}={','.join(values)}")
        for name, value in (
            ("depth", depth),
            ("time-filter", time_filter),
            ("time-range", time_range),
        ):
            if value is not None:
                words.append(f"--{name}={value}")
        if not libcall:
            words.append("--no-libcall")
        if not samples:
            words.append("--no-samples")
        return Trace(self.directory, tuple(words))

    def report(self) -> Table[Function]:
        """A row for each function, the largest total time first."""
        return Table(Function, self._columns("report", Function))

    def tree(self) -> Table[Node]:
        """A row for each call path. A node's callees follow it."""
        return Table(Node, self._columns("graph", Node))

    def calls(self) -> Table[Call]:
        """A row for each call, in order of entry. They take some 150 bytes each."""
        columns = self._columns("replay", Call)
        order = array("q", columns[0])
        for place, call_id in enumerate(columns[0]):
            order[call_id] = place
        for index, column in enumerate(columns):
            cells = map(column.__getitem__, order)
            columns[index] = array("q", cells) if isinstance(column, array) else list(cells)
        return Table(Call, columns)

    def iter_calls(self) -> Iterator[Call]:
        """The same rows in order of exit, in little memory however many there are."""
        for batch in self._batches("replay", Call):
            yield from Table(Call, batch)

    def table(
        self,
        name: str,
        by: str | None = None,
        *,
        fields: str | Iterable[str] = (),
        sort: str | Iterable[str] = (),
    ) -> Report:
        """The rows of `mixtrace report --NAME --format=json`; of plain `report` for "functions".

        `by`, `fields` and `sort` mean what --by, -f and -s do.
        """
        words = ["table", name, f"--data={self.directory}", *self.options]
        for option, values in ("by", by or ()), ("output-fields", fields), ("sort", sort):
            if chosen := _each(values):
                words.append(f"--{option}={','.join(chosen)}")
        return Report(*keys_and_rows(words))

    def _batches(self, command: str, row_type: type[Row]) -> Iterator[Batch]:
        return batches([command, f"--data={self.directory}", *self.options], row_type._fields)

    def _columns(self, command: str, row_type: type[Row]) -> list[MutableSequence[Any]]:
        columns: list[MutableSequence[Any]] = []
        for batch in self._batches(command, row_type):
            for column, more in zip(columns, batch):
                column.extend(more)
            columns = columns or list(batch)
        return columns or [[] for _ in row_type._fields]


def open(directory: str | os.PathLike[str] = "uftrace.data") -> Trace:
    """Opens what mixtrace or uftrace has recorded, of one program or of an MPI job.

    Raises Error if the directory holds no trace that can be read.
    """
    trace = Trace(Path(directory).expanduser().absolute())
    for _ in batches(["info", f"--data={trace.directory}"], ()):
        pass
    return trace
