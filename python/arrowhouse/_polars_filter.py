"""What the nodes of a Polars predicate mean in SQL."""

from __future__ import annotations

import io
import json
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from . import _deep_json
from ._filter import MIRRORED, Filter, StaysLocal, Word, as_text, quoted

Node = Any
"""An expression as Polars serializes it. That form is not stable, so whatever is unknown stays with Polars."""

_OPERATORS = {"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_BOUNDS = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
_TEXT_TESTS = {"StartsWith": "starts_with", "EndsWith": "ends_with"}
_WORDS: dict[str, Word] = {"And": "AND", "LogicalAnd": "AND", "Or": "OR", "LogicalOr": "OR"}


def tree_of(predicate: pl.Expr) -> Node:
    """`None` if Polars cannot serialize it."""
    try:
        return _deep_json.loads(predicate.meta.serialize(format="json"))
    except pl.exceptions.PolarsError:
        return None


def balanced(predicate: pl.Expr, tree: Node, levels: int = 4) -> pl.Expr:
    """The same predicate with shallow chains. Polars takes seconds to plan a deep one, and would for each block."""
    match tree:
        case {"BinaryExpr": {"op": "And" | "Or" as op}} if levels:
            terms, pending = [], [(predicate, tree)]
        case _:
            return predicate
    # Polars does not say in which order it gives the two sides.
    step = 1 if (pl.col("left") | pl.col("right")).meta.pop()[0].meta.output_name() == "left" else -1
    while pending:
        match pending.pop():
            case term, {"BinaryExpr": {"left": left, "op": own, "right": right}} if own == op:
                first, second = term.meta.pop()[::step]
                pending += [(second, right), (first, left)]
            case term, node:
                terms.append(balanced(term, node, levels - 1))
    join = operator.and_ if op == "And" else operator.or_
    while len(terms) > 1:
        terms = [*map(join, terms[::2], terms[1::2]), *terms[len(terms) // 2 * 2 :]]
    return terms[0]


class PolarsFilter(Filter[Node]):
    nan_is_greatest = True

    def __init__(self, columns: Mapping[str, pl.DataType], taken: Iterable[str]) -> None:
        super().__init__(taken)
        self._columns = columns

    def connective(self, node: Node) -> tuple[Word, list[Node]] | None:
        match node:
            case {"BinaryExpr": {"left": left, "op": op, "right": right}} if op in _WORDS:
                return _WORDS[op], [left, right]
            case {"Function": {"function": {"Boolean": "AllHorizontal" | "AnyHorizontal" as name}, "input": terms}}:
                return "AND" if name == "AllHorizontal" else "OR", terms
        return None

    def negated(self, node: Node) -> Node:
        match node:
            case {"Function": {"function": {"Boolean": "Not"}, "input": [inner]}}:
                return inner
        return None

    def exact(self, node: Node) -> str:
        match node:
            case {"Column": name} if self._columns.get(name) == pl.Boolean:
                return quoted(name)
            case {"BinaryExpr": {"left": {"Literal": _} as left, "op": op, "right": right}} if op in _OPERATORS:
                return self._comparison(right, MIRRORED[_OPERATORS[op]], left)
            case {"BinaryExpr": {"left": left, "op": op, "right": right}} if op in _OPERATORS:
                return self._comparison(left, _OPERATORS[op], right)
            case {"Function": {"function": function, "input": inputs}}:
                return self._call(function, inputs)
        raise StaysLocal

    def _call(self, function: Node, inputs: list[Node]) -> str:
        match function, inputs:
            case {"Boolean": "IsNull" | "IsNotNull" as test}, [inner]:
                return f"({self._operand(inner)[0]} IS {'NOT ' * (test == 'IsNotNull')}NULL)"
            case {"Boolean": {"IsBetween": {"closed": closed}}}, [inner, low, high] if closed in _BOUNDS:
                above, below = _BOUNDS[closed]
                return f"({self._comparison(inner, above, low)} AND {self._comparison(inner, below, high)})"
            case {"Boolean": {"IsIn": {"nulls_equal": False}}}, [inner, items]:
                operand, dtype = self._operand(inner)
                listed = _literal(items)
                if isinstance(listed.dtype, pl.List) and listed.count() == 1:
                    return self.listed(operand, _values(listed[0], dtype))
            case {"StringExpr": str(test)}, [inner, part] if test in _TEXT_TESTS:
                return self._text_test(_TEXT_TESTS[test], inner, part)
            case {"StringExpr": {"Contains": {"literal": True}}}, [inner, part]:
                return self._text_test("contains", inner, part)
        raise StaysLocal

    def _operand(self, node: Node) -> tuple[str, pl.DataType]:
        match node:
            case {"Column": name} if name in self._columns:
                return (as_text if self._columns[name] == pl.String else quoted)(name), self._columns[name]
            case {"Function": {"function": {"TemporalExpr": "Year" | "Month" | "Day" as part}, "input": [inner]}}:
                return f"date_part('{part}', {self._operand(inner)[0]})", pl.Int32()
            case {"Function": {"function": {"TemporalExpr": "Date"}, "input": [inner]}}:
                return f"CAST({self._operand(inner)[0]} AS DATE)", pl.Date()
        raise StaysLocal

    def _comparison(self, left: Node, sign: str, right: Node) -> str:
        operand, dtype = self._operand(left)
        has_nanoseconds = isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns"
        return self.compared(operand, sign, _only(_values(_literal(right), dtype)), has_nanoseconds)

    def _text_test(self, function: str, inner: Node, part: Node) -> str:
        operand, dtype = self._operand(inner)
        return f"{function}({operand}, {self.param(_only(_values(_literal(part), dtype)))})"


def _literal(node: Node) -> pl.Series:
    match node:
        case {"Literal": _}:
            try:
                return pl.select(pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")).to_series()
            except pl.exceptions.PolarsError:  # JSON has no infinity or NaN.
                pass
    raise StaysLocal


def _values(literals: pl.Series, dtype: pl.DataType) -> list[object]:
    """Python's values, if both engines compare them with a column of `dtype` as they are."""
    own = literals.dtype
    if isinstance(own, pl.Datetime):
        is_alike = own == dtype and bool((literals.dt.nanosecond() % 1000 == 0).all())
        is_alike = is_alike and bool(literals.dt.year().is_between(2, 9998).all())
    elif own == pl.Date:
        is_alike = own == dtype and bool(literals.dt.year().is_between(1, 9999).all())
    elif own.is_integer() or own.is_decimal():
        is_alike = dtype.is_decimal() or (dtype.is_integer() and own.is_integer())
    elif own in (pl.String, pl.Categorical):
        is_alike = dtype in (pl.String, pl.Categorical)
    else:
        is_alike = own == dtype and (own.is_float() or own == pl.Boolean)
    if not is_alike or literals.has_nulls():
        raise StaysLocal
    return literals.to_list()


def _only(values: list[object]) -> object:
    if len(values) != 1:
        raise StaysLocal
    return values[0]
