"""A relation as a Polars LazyFrame."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from . import _native, _shapes
from ._relation import Relation

if TYPE_CHECKING:
    import polars as pl


def lazy_frame(relation: Relation, described: _native.Stream) -> pl.LazyFrame:
    """Each collect reads the relation anew. `described` has its columns."""
    reader = _shapes.POLARS.prepare()
    from polars.io.plugins import register_io_source

    from ._polars_filter import PolarsFilter, balanced, tree_of

    schema = _shapes.POLARS.convert(described.empty(reader)).schema
    # SQL would compare another value than the one that Polars sees in these.
    unlike = described.adapted_columns(reader)
    comparable = {name: dtype for name, dtype in schema.items() if name not in unlike}

    def read(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        names = columns or schema.names()
        if predicate is None:
            yield from relation.select(names, limit=limit).iter_polars()
            return
        tree, pushed = tree_of(predicate), PolarsFilter(comparable, relation.params)
        # Polars' limit comes before its predicate.
        where = pushed.implied(tree if limit is None else None)
        predicate = balanced(predicate, tree)
        for frame in relation.select(names, where, pushed.params, limit).iter_polars():
            yield frame.filter(predicate)

    return register_io_source(read, schema=schema)
