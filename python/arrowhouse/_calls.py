"""Starts the native work of each call. The blocking and the asyncio client differ only in how they wait for it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from . import _native
from ._errors import UsageError
from ._inputs import paths_of, rows_in, stream_of, table_of
from ._progress import Reporter


def connect(url: str | None, options: Mapping[str, object]) -> _native.Task[_native.Client]:
    url = os.environ.get("CLICKHOUSE_URL") if url is None else url
    if not url:
        raise UsageError("no server is named: pass a URL such as clickhouse://host, or set CLICKHOUSE_URL")
    return _native.connect(url, options)


class Call:
    """The keywords of one call, and the reporter of its progress."""

    def __init__(self, client: _native.Client, options: Mapping[str, Any]) -> None:
        self._client = client
        self._keywords = dict(options)
        self.reporter = Reporter(self._keywords.pop("progress", None))

    def query(self, sql: str, params: Mapping[str, object] | None) -> _native.Task[_native.Stream]:
        tables = {name: stream_of(data) for name, data in (self._keywords.get("tables") or {}).items()}
        keywords = self._keywords | {"params": params, "tables": tables}
        return _native.query(self._client, sql, self.reporter.meter, keywords)

    def sql(self, sql: str, params: Mapping[str, object] | None) -> _native.Task[_native.Stream]:
        tables = {name: table_of(data) for name, data in (self._keywords.get("tables") or {}).items()}
        keywords = self._keywords | {"params": params, "tables": tables}
        return _native.sql(self._client, sql, self.reporter.meter, keywords)

    def insert(self, table: str, data: object) -> _native.Task[dict[str, Any]]:
        if paths := paths_of(data):
            return _native.load(self._client, table, paths, self.reporter.meter, self._keywords)
        keywords = self._keywords | {"total_rows": rows_in(data)}
        return _native.insert(self._client, table, stream_of(data), self.reporter.meter, keywords)

    def copy(self, table: str, to: _native.Client) -> _native.Task[dict[str, Any]]:
        return _native.copy(self._client, table, to, self.reporter.meter, self._keywords)
