"""Runs mixtrace's reader and decodes its tables. python/rows/row_writer.h has the format."""

from __future__ import annotations

import json
import os
import shutil
import struct
import subprocess
import tempfile
import warnings
from array import array
from pathlib import Path
from typing import IO, Any, Callable, Iterator, MutableSequence, Sequence, TypeVar

_READER = Path("lib", "mixtrace", "mixtrace-rows")
_ERROR_PREFIX = "mixtrace: ERROR: "

Batch = Sequence[MutableSequence[Any]]  # Columns.
_Part = TypeVar("_Part")


class Error(Exception):
    """The trace cannot be read, or not as asked."""


class TraceWarning(UserWarning):
    """The trace lacks something, or a filter has had no effect."""


def _find_reader() -> Path:
    named = os.environ.get("MIXTRACE")
    package = Path(__file__).resolve().parent
    installed = package / "../../../../bin/mixtrace"  # From PREFIX/lib/python3.X/site-packages.
    in_source_tree = package / "../../build/bin/mixtrace"
    for program in [named] if named else [str(in_source_tree), str(installed), "mixtrace"]:
        found = shutil.which(program)
        reader = Path(found).resolve().parents[1] / _READER if found else None
        if reader and reader.is_file():
            return reader
    raise Error(
        f"cannot find {named or 'the mixtrace program'} with its {_READER}; "
        "put mixtrace on PATH, or its path in the variable MIXTRACE"
    )


def _read(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data


def _read_batch(stream: IO[bytes], types: Sequence[str]) -> Batch:
    text_count, row_count = struct.unpack("=qq", _read(stream, 16))
    texts = [
        _read(stream, *struct.unpack("=q", _read(stream, 8))).decode(errors="backslashreplace")
        for _ in range(text_count)
    ]
    cells = array("q", _read(stream, 8 * row_count * len(types)))
    columns: list[MutableSequence[Any]] = []
    for index, kind in enumerate(types):
        numbers = cells[index :: len(types)]
        if kind == "s":
            columns.append([texts[number] for number in numbers])
        elif kind == "o":
            columns.append([None if number < 0 else number for number in numbers])
        else:
            columns.append(numbers)
    return columns


def _read_table(stream: IO[bytes], fields: Sequence[str]) -> Iterator[Batch]:
    header = stream.readline().decode().strip()
    if not header:
        return
    names, types = zip(*(column.split(":") for column in header.split(",")))
    if list(names) != list(fields):
        raise Error("this package and the mixtrace program differ in version; install both anew")
    try:
        while True:
            yield _read_batch(stream, types)
    except EOFError:
        return  # The exit status tells whether this is the end.


def batches(arguments: Sequence[str], fields: Sequence[str]) -> Iterator[Batch]:
    """The columns of a table with these fields, some rows at a time."""
    return _run(arguments, lambda stream: _read_table(stream, fields))


def keys_and_rows(arguments: Sequence[str]) -> tuple[list[str], list[dict[str, Any]]]:
    """A table of a report, whose columns only the reader knows."""
    keys, _, rows = b"".join(_run(arguments, iter)).partition(b"\n")
    return keys.decode().split(), json.loads(rows)


def _run(
    arguments: Sequence[str], decode: Callable[[IO[bytes]], Iterator[_Part]]
) -> Iterator[_Part]:
    """Raises Error if the reader fails, and passes on its warnings at the end."""
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen(
            [_find_reader(), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
        ) as reader:
            assert reader.stdout
            try:
                yield from decode(reader.stdout)
            except BaseException:
                reader.kill()
                raise
        log.seek(0)
        messages = log.read().decode(errors="backslashreplace")
    if reader.returncode != 0:
        cause = messages.rpartition(_ERROR_PREFIX)[2].strip()
        raise Error(cause or f"the reader ended with status {reader.returncode}")
    for line in messages.splitlines():
        warnings.warn(line.partition(": ")[2] or line, TraceWarning, stacklevel=4)
