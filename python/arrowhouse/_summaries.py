"""What finished work reports. These are no dataclasses, whose module would double the time of the import."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from . import _native


class Summary(SimpleNamespace):
    """What the server has said about a statement, apart from its rows."""

    query_id: str
    """The id in `system.query_log`. It is empty for `sql`, which may send several queries."""
    read_rows: int
    read_bytes: int
    written_rows: int
    written_bytes: int
    elapsed: float
    """The server's own time, in seconds."""
    rows_before_limit: int | None
    totals: tuple[Any, ...] | None
    """The row of `WITH TOTALS`."""
    extremes: list[tuple[Any, ...]] | None
    """The minimum and the maximum of each column, under the setting `extremes`."""
    profile_events: dict[str, int]
    """The server's counters, under `profile_events=True`."""
    cut_short_by: str | None
    """The limit that may have cut the result short, under an overflow mode that the caller set."""


def summary_of(stream: _native.Stream) -> Summary:
    facts = stream.summary()
    facts["totals"] = facts["totals"] and facts["totals"].rows()[0]
    facts["extremes"] = facts["extremes"] and facts["extremes"].rows()
    return Summary(**facts)


class InsertSummary(SimpleNamespace):
    """What an insert did."""

    rows: int
    """The rows that the server acknowledged, including any that it dropped as duplicates."""
    removed_rows: int
    """The table's rows that gave way to them in a replace."""
    rejected_rows: int
    """The rows that did not fit, and went to the file of `rejects`."""
    queued: bool
    """Whether they may only be in the server's queue so far, as with `wait_for_async_insert = 0`."""
    files: list[str]
    """The files that they came from."""


class ExportSummary(SimpleNamespace):
    """What an export wrote."""

    rows: int
    bytes: int
    files: list[str]
    removed_files: list[str]
    """The earlier files that it overwrote or removed."""
    removed_rows: int | None
    """The rows in those, or None if they are unknown, as in any format but Parquet."""


class CopySummary(SimpleNamespace):
    """What a copy did."""

    rows: int
    removed_rows: int
    """The target's rows that gave way to them."""
    partitions: int
    skipped_partitions: int
    """Those that the target had already."""
    omitted_settings: list[str]
    """The settings of the source's table that the target's server does not know."""
