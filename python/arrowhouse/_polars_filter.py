"""A Polars predicate as a condition in DataFusion's SQL, which the library then pushes to the server."""

from __future__ import annotations

import datetime as dt
import io
import json
import math
from collections.abc import Mapping
from typing import Any, TypeGuard

import polars as pl

Node = Any
"""An expression as Polars serializes it. That form is not stable, so whatever is unknown stays with Polars."""

_OPERATORS = {"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_BOUNDS = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
_TEXT_TESTS = {"StartsWith": "starts_with", "EndsWith": "ends_with"}
_MOST_LISTED = 1000


class _StaysLocal(Exception):
    pass


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Filter:
    """Values go into `params`, and never into the text."""

    def __init__(self, columns: Mapping[str, pl.DataType]) -> None:
        self._columns = columns
        self.params: dict[str, object] = {}

    def condition(self, predicate: pl.Expr) -> str:
        """A condition that holds for every row which `predicate` keeps."""
        try:
            return self._implied(json.loads(predicate.meta.serialize(format="json")))
        except (pl.exceptions.PolarsError, RecursionError):
            return "true"

    def _implied(self, node: Node) -> str:
        if joined := _connective(node):
            left, word, right = joined
            return f"({self._implied(left)} {word} {self._implied(right)})"
        try:
            return self._exact(node)
        except _StaysLocal:
            return "true"

    def _exact(self, node: Node) -> str:
        """True, false and NULL for the same rows as in Polars."""
        if joined := _connective(node):
            left, word, right = joined
            return f"({self._exact(left)} {word} {self._exact(right)})"
        match node:
            case {"Column": name} if self._columns.get(name) == pl.Boolean:
                return quoted(name)
            case {"BinaryExpr": {"left": {"Literal": _} as left, "op": op, "right": right}} if op in _OPERATORS:
                return self._comparison(right, _MIRRORED.get(_OPERATORS[op], _OPERATORS[op]), left)
            case {"BinaryExpr": {"left": left, "op": op, "right": right}} if op in _OPERATORS:
                return self._comparison(left, _OPERATORS[op], right)
            case {"Function": {"function": function, "input": inputs}}:
                return self._call(function, inputs)
        raise _StaysLocal

    def _call(self, function: Node, inputs: list[Node]) -> str:
        match function, inputs:
            case {"Boolean": "Not"}, [inner]:
                return f"(NOT {self._exact(inner)})"
            case {"Boolean": "IsNull" | "IsNotNull" as test}, [inner]:
                return f"({self._operand(inner)[0]} IS {'NOT ' * (test == 'IsNotNull')}NULL)"
            case {"Boolean": {"IsBetween": {"closed": closed}}}, [inner, low, high] if closed in _BOUNDS:
                above, below = _BOUNDS[closed]
                return f"({self._comparison(inner, above, low)} AND {self._comparison(inner, below, high)})"
            case {"Boolean": {"IsIn": {"nulls_equal": False}}}, [inner, items]:
                operand, dtype = self._operand(inner)
                listed = _literal(items)
                values = _values(listed[0], dtype) if isinstance(listed.dtype, pl.List) and listed.count() == 1 else []
                if 0 < len(values) <= _MOST_LISTED and not dtype.is_float() and not any(map(_has_fraction, values)):
                    return f"({operand} IN ({', '.join(map(self._param, values))}))"
            case {"StringExpr": str(test)}, [inner, part] if test in _TEXT_TESTS:
                return self._text_test(_TEXT_TESTS[test], inner, part)
            case {"StringExpr": {"Contains": {"literal": True}}}, [inner, part]:
                return self._text_test("contains", inner, part)
        raise _StaysLocal

    def _operand(self, node: Node) -> tuple[str, pl.DataType]:
        match node:
            # Without the cast, SQL would compare the text of a 512-bit number by its value.
            case {"Column": name} if self._columns.get(name) == pl.String:
                return f"CAST({quoted(name)} AS TEXT)", self._columns[name]
            case {"Column": name} if name in self._columns:
                return quoted(name), self._columns[name]
            case {"Function": {"function": {"TemporalExpr": "Year" | "Month" | "Day" as part}, "input": [inner]}}:
                return f"date_part('{part}', {self._operand(inner)[0]})", pl.Int32()
            case {"Function": {"function": {"TemporalExpr": "Date"}, "input": [inner]}}:
                return f"CAST({self._operand(inner)[0]} AS DATE)", pl.Date()
        raise _StaysLocal

    def _comparison(self, left: Node, operator: str, right: Node) -> str:
        operand, dtype = self._operand(left)
        value = _only(_values(_literal(right), dtype))
        if isinstance(value, float):
            return self._float_comparison(operand, operator, value)
        if _has_fraction(value) and not (isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns"):
            return self._time_comparison(operand, operator, value)
        return f"({operand} {operator} {self._param(value)})"

    def _time_comparison(self, operand: str, operator: str, value: dt.datetime) -> str:
        """DataFusion cuts a time down to the unit of the column, which only `>` and `<=` survive."""
        value = value.astimezone(dt.timezone.utc)
        if value.year < 1970:
            raise _StaysLocal
        before, at = self._param(value - dt.timedelta(microseconds=1)), self._param(value)
        if operator in ("=", "<>"):
            return f"({'NOT ' * (operator == '<>')}({operand} > {before} AND {operand} <= {at}))"
        return f"({operand} {'>' if '>' in operator else '<='} {before if operator in ('<', '>=') else at})"

    def _float_comparison(self, operand: str, operator: str, value: float) -> str:
        if math.isnan(value):
            raise _StaysLocal
        # In Polars the two zeros are equal, and a NaN of either sign is greater than any number.
        low, high = map(self._param, (value, value) if value else (-0.0, 0.0))
        if operator in ("=", "<>"):
            return f"({operand} {'NOT ' * (operator == '<>')}IN ({low}, {high}))"
        compared = f"{operand} {operator} {low if operator in ('<', '>=') else high}"
        return f"({compared} {'OR' if '>' in operator else 'AND NOT'} isnan({operand}))"

    def _text_test(self, function: str, inner: Node, part: Node) -> str:
        operand, dtype = self._operand(inner)
        return f"{function}({operand}, {self._param(_only(_values(_literal(part), dtype)))})"

    def _param(self, value: object) -> str:
        name = f"p{len(self.params)}"
        self.params[name] = value
        return f"${name}"


def _connective(node: Node) -> tuple[Node, str, Node] | None:
    match node:
        case {"BinaryExpr": {"left": left, "op": "And" | "LogicalAnd" | "Or" | "LogicalOr" as op, "right": right}}:
            return left, op.removeprefix("Logical").upper(), right
    return None


def _literal(node: Node) -> pl.Series:
    match node:
        case {"Literal": _}:
            return pl.select(pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")).to_series()
    raise _StaysLocal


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
        raise _StaysLocal
    return literals.to_list()


def _has_fraction(value: object) -> TypeGuard[dt.datetime]:
    return isinstance(value, dt.datetime) and value.microsecond > 0


def _only(values: list[object]) -> object:
    if len(values) != 1:
        raise _StaysLocal
    return values[0]
