"""Rows that can be asked for again and again, in part."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ._errors import UsageError
from ._filter import ALWAYS, quoted

if TYPE_CHECKING:
    from ._result import Result


def row_count(n: int) -> int:
    """The argument of a `head`."""
    if (rows := operator.index(n)) < 0:
        raise UsageError("head: write a number of rows from 0 up")
    return rows


@dataclass(frozen=True)
class Relation:
    """A table or a query, as what follows `FROM` in DataFusion's SQL."""

    source: str
    run: Callable[[str, Mapping[str, object]], Result]
    params: Mapping[str, object] = field(default_factory=dict)

    def select(
        self,
        columns: Iterable[str] | None = None,
        where: str = ALWAYS,
        params: Mapping[str, object] | None = None,
        limit: int | None = None,
    ) -> Result:
        """With an empty list of columns, the rows have one that is of no use."""
        sql = f"SELECT {'*' if columns is None else ', '.join(map(quoted, columns)) or 'true'} FROM {self.source}"
        sql += "" if where == ALWAYS else f" WHERE {where}"
        sql += "" if limit is None else f" LIMIT {limit}"
        return self.run(sql, {**self.params, **(params or {})})

    @property
    def count_sql(self) -> str:
        return f"SELECT count(*) FROM {self.source}"

    def count(self) -> int:
        return int(self.run(self.count_sql, self.params).scalar())
