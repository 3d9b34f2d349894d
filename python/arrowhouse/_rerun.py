"""A call of `sql` whose query can run again, for a part of its rows."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from typing import Any

from . import _native
from ._calls import Call
from ._relation import Relation
from ._result import Result
from ._table import TableBase
from ._waiting import wait


class Rerun:
    def __init__(
        self, client: _native.Client, sql: str, params: Mapping[str, object] | None, options: Mapping[str, Any]
    ) -> None:
        self._client, self._sql, self._params = client, sql, dict(params or {})
        self._options = {name: dict(value) if isinstance(value, Mapping) else value for name, value in options.items()}

    @classmethod
    def of(
        cls, client: _native.Client, sql: str, params: Mapping[str, object] | None, options: Mapping[str, Any]
    ) -> Rerun | None:
        """A frame may be a stream that is used up, and in a session the names may come to mean other tables."""
        tables = (options.get("tables") or {}).values()
        if client.is_session or not all(isinstance(table, str | os.PathLike | TableBase) for table in tables):
            return None
        return cls(client, sql, params, options)

    def relation(self) -> Relation | None:
        """The statement as a subquery. The parser refuses a write or a script there, before anything has run."""
        try:
            # The caller may go on to change a list.
            params = copy.deepcopy(self._params)
        except TypeError:
            return None
        # The line breaks end a comment.
        return Relation(f"(\n{self._sql.rstrip().rstrip(';')}\n) AS t", self._run, params)

    def describe(self, relation: Relation) -> _native.Task[_native.Stream]:
        call = Call(self._client, self._options | {"progress": None})
        return call.sql(f"SELECT * FROM {relation.source} LIMIT 0", relation.params)

    def _run(self, sql: str, params: Mapping[str, object]) -> Result:
        call = Call(self._client, self._options)
        return Result(call.limited(wait(call.sql(sql, params), call.reporter, call.deadline)), call.reporter)
