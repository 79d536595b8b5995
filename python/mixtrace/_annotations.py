"""Regions, marks and counters, as include/mixtrace.h has them for C.

The recorder knows this module by its name, and records none of its functions. So a call path ends
in the code that made the annotation, provided that nothing here calls another module's Python code.
"""

from __future__ import annotations

import functools
import os
import struct
import sys
from types import FrameType
from typing import Any, Callable, Iterable, Iterator, Optional, TypeVar, cast

_Item = TypeVar("_Item")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_Gate = Callable[[int, bytes, int, Optional[bytes], int, int], int]

# enum mixtrace_operation
_BEGIN, _END, _STEP_BEGIN, _MARK, _COUNTER, _COUNTER_ADD, _TRACING_OFF, _TRACING_ON = range(1, 9)
_MEMORY_CLASS_BEGIN, _MEMORY_CLASS_END = 16, 17


def _find_gate() -> _Gate | None:
    if sys.platform != "linux" or os.environ.get("MIXTRACE_DISABLE", "0") not in ("", "0"):
        return None
    try:
        import ctypes

        # Unlike CDLL, this keeps the interpreter's lock, so annotating switches no thread.
        gate = ctypes.PyDLL(None).mixtrace_annotate
    except (ImportError, OSError, AttributeError):
        return None
    text, word = ctypes.c_char_p, ctypes.c_uint32
    gate.argtypes = [word, text, ctypes.c_size_t, text, word, ctypes.c_uint64]
    gate.restype = ctypes.c_uint64
    return cast(_Gate, gate)


_gate = _find_gate()


def _encode(text: object) -> bytes:
    return str(text).encode("utf-8", "backslashreplace")


def _send(operation: int, name: object, value: int, frame: FrameType) -> None:
    _send_from(operation, name, value, frame.f_code.co_filename, frame.f_lineno)


def _send_from(operation: int, name: object, value: int, file: str, line: int | None) -> None:
    if _gate:
        text = _encode(name)
        _gate(operation, text, len(text), _encode(file), line or 0, value)


def _bits(value: float) -> int:
    return int.from_bytes(struct.pack("<d", value), "little")


def is_traced() -> bool:
    """Whether mixtrace runs this program. If not, every annotation does nothing."""
    return _gate is not None


class Region:
    """Made by `region`, `step` or `memory_class`. It keeps no state, so threads may share one."""

    __slots__ = ("_end", "_name", "_operation", "_place", "_value")

    def __init__(self, operation: int, name: str, value: int, end: int = _END) -> None:
        self._operation, self._name, self._value, self._end = operation, name, value, end
        if _gate:
            frame = sys._getframe(2)
            self._place = frame.f_code.co_filename, frame.f_lineno

    def __enter__(self) -> None:
        if _gate:
            _send_from(self._operation, self._name, self._value, *self._place)

    def __exit__(self, *exception: object) -> None:
        if _gate:
            _send_from(self._end, self._name, 0, *self._place)

    def __call__(self, function: _Function) -> _Function:
        """As a decorator, it spans each call: that of a coroutine or generator until it is done."""
        if not _gate:
            return function
        import inspect  # It takes longer than all else here.

        def call(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        def iterate(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return (yield from function(*arguments, **keywords))

        async def wait(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return await function(*arguments, **keywords)

        # There is no `yield from` for these, so it passes on each send, throw and close itself.
        async def stream(*arguments: Any, **keywords: Any) -> Any:
            with self:
                source = function(*arguments, **keywords)
                request = source.asend(None)
                while True:
                    try:
                        item = await request
                    except StopAsyncIteration:
                        return
                    try:
                        request = source.asend((yield item))
                    except GeneratorExit:
                        await source.aclose()
                        raise
                    except BaseException as error:
                        request = source.athrow(error)

        wrapper: Callable[..., Any] = call
        if inspect.isgeneratorfunction(function):
            wrapper = iterate
        elif inspect.iscoroutinefunction(function):
            wrapper = wait
        elif inspect.isasyncgenfunction(function):
            wrapper = stream
        return cast(_Function, functools.wraps(function)(wrapper))


def region(name: str) -> Region:
    """An interval, as `with mixtrace.region("solve"):` or `@mixtrace.region("solve")`."""
    if callable(name):
        raise TypeError('mixtrace.region needs a name: write @mixtrace.region("name")')
    return Region(_BEGIN, name, 0)


def begin(name: str) -> None:
    """An interval up to the `end` of that name. Those of different names may overlap in any way."""
    if _gate:
        _send(_BEGIN, name, 0, sys._getframe(1))


def end(name: str) -> None:
    """Ends what `begin` or `begin_step` has begun."""
    if _gate:
        _send(_END, name, 0, sys._getframe(1))


def step(name: str, number: int) -> Region:
    """One pass of a loop, as `with mixtrace.step("time step", n):`."""
    return Region(_STEP_BEGIN, name, int(number))


def begin_step(name: str, number: int) -> None:
    """One pass of a loop, up to the `end` of that name."""
    number = int(number)
    if _gate:
        _send(_STEP_BEGIN, name, number, sys._getframe(1))


def steps(name: str, items: Iterable[_Item], start: int = 0) -> Iterator[_Item]:
    """Makes each pass of `for batch in mixtrace.steps("batch", batches):` a step."""
    if not _gate:
        return iter(items)
    frame = sys._getframe(1)
    return _each_as_step(name, iter(items), start, frame.f_code.co_filename, frame.f_lineno)


def _each_as_step(
    name: str, items: Iterator[_Item], start: int, file: str, line: int
) -> Iterator[_Item]:
    for number, item in enumerate(items, start):
        _send_from(_STEP_BEGIN, name, number, file, line)
        try:
            yield item
        finally:
            _send_from(_END, name, 0, file, line)


def mark(name: str) -> None:
    """An instant."""
    if _gate:
        _send(_MARK, name, 0, sys._getframe(1))


def counter(name: str, value: float) -> None:
    """Sets a counter of this process."""
    value = float(value)
    if _gate:
        _send(_COUNTER, name, _bits(value), sys._getframe(1))


def counter_add(name: str, change: float = 1) -> None:
    """Changes a counter of this process, which starts at 0."""
    change = float(change)
    if _gate:
        _send(_COUNTER_ADD, name, _bits(change), sys._getframe(1))


def memory_class(name: str) -> Region:
    """Under `--track=mem`, charges what this thread allocates inside it to a class of that name."""
    return Region(_MEMORY_CLASS_BEGIN, name, 0, _MEMORY_CLASS_END)


def tracing_off() -> None:
    """Stops recording calls and annotations, in all threads of this process."""
    _send_from(_TRACING_OFF, "", 0, "", 0)


def tracing_on() -> None:
    """Undoes `tracing_off`, or `record --trace=off`."""
    _send_from(_TRACING_ON, "", 0, "", 0)
