"""Showing how far long work has come."""

import sys
import time
from collections.abc import Callable
from types import SimpleNamespace

from . import _native

_REDRAW_SECONDS = 0.1
_BAR_CELLS = 24


class Progress(SimpleNamespace):
    """What has been read or sent so far. A total is 0 while it is unknown."""

    rows: int
    total_rows: int
    bytes: int
    total_bytes: int
    elapsed: float
    """Seconds since the call."""

    @property
    def fraction(self) -> float | None:
        """From 0 to 1, if there is a total."""
        done, total = (self.rows, self.total_rows) if self.total_rows else (self.bytes, self.total_bytes)
        return min(done / total, 1.0) if total else None

    def __str__(self) -> str:
        parts = [f"{self.rows:,} rows"] * bool(self.rows or not self.bytes)
        parts += [f"{self.bytes / 1e6:,.1f} MB"] * bool(self.bytes)
        text = ", ".join([*parts, f"{self.elapsed:.1f} s"])
        if self.fraction is None:
            return text
        return f"[{'#' * int(self.fraction * _BAR_CELLS):<{_BAR_CELLS}}] {self.fraction:4.0%}  {text}"


class Reporter:
    """Passes one job's progress to a callback, or draws it on stderr as a line that a notebook redraws too."""

    def __init__(self, wish: bool | Callable[[Progress], object] | None = None) -> None:
        self.meter = _native.Meter()
        self._wish = wish
        self._started = time.monotonic()
        self._due = 0.0
        self._width = 0

    @property
    def is_active(self) -> bool:
        return bool(self._wish)

    def show(self) -> None:
        if not self._wish or (now := time.monotonic()) < self._due:
            return
        self._due = now + _REDRAW_SECONDS
        progress = Progress(**self.meter.read(), elapsed=now - self._started)
        if callable(self._wish):
            self._wish(progress)
        else:
            line = str(progress).ljust(self._width)
            self._width = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def finish(self) -> None:
        """Shows the last state, once."""
        self._due = 0.0
        try:
            self.show()
        finally:
            if self._wish and not callable(self._wish):
                print(file=sys.stderr)
            self._wish = None

    def __enter__(self) -> "Reporter":
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()
