"""What the nodes of a pyarrow filter mean in SQL."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Mapping

import pyarrow as pa
from pyarrow import types

from ._arrow_expression import Call, Column, Node, Value
from ._filter import MIRRORED, Filter, StaysLocal, Word, as_text, quoted

_OPERATORS = {"equal": "=", "not_equal": "<>", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_TEXT_TESTS = {"starts_with": "starts_with", "ends_with": "ends_with", "match_substring": "contains"}
# Where a plain `and` or `or` is not NULL, it is the same as Kleene's.
_WORDS: dict[str, Word] = {"and_kleene": "AND", "and": "AND", "or_kleene": "OR", "or": "OR"}

_NULL_MATCHES, _NULL_IS_SKIPPED = 0, 1
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_EPOCH = dt.datetime(1970, 1, 1)
_EXACT_IN_ANY_FLOAT = 2**24


class ArrowFilter(Filter[Node]):
    nan_is_greatest = False

    def __init__(self, columns: Mapping[str, pa.DataType], taken: Iterable[str]) -> None:
        super().__init__(taken)
        self._columns = columns

    def connective(self, node: Node) -> tuple[Word, list[Node]] | None:
        return (_WORDS[node.function], node.inputs) if isinstance(node, Call) and node.function in _WORDS else None

    def negated(self, node: Node) -> Node | None:
        return node.inputs[0] if isinstance(node, Call) and node.function == "invert" else None

    def exact(self, node: Node) -> str:
        match node:
            case Column(name, ()) if self._columns.get(name) == pa.bool_():
                return quoted(name)
            case Value(scalar) if scalar.type == pa.bool_() and scalar.is_valid:
                return self.param(scalar.as_py())
            case Call(test, [Value(scalar), column]) if test in _OPERATORS:
                return self._comparison(column, MIRRORED[_OPERATORS[test]], scalar)
            case Call(test, [column, Value(scalar)]) if test in _OPERATORS:
                return self._comparison(column, _OPERATORS[test], scalar)
            case Call("is_valid", [column]):
                return f"({self._operand(column)[0]} IS NOT NULL)"
            case Call("is_null", [column], options):
                operand, kind = self._operand(column)
                nan_is_null = types.is_floating(kind) and "nan_is_null" in options and options["nan_is_null"].as_py()
                return f"({operand} IS NULL{f' OR isnan({operand})' if nan_is_null else ''})"
            case Call("is_nan", [column]) if types.is_floating(self._operand(column)[1]):
                return f"isnan({self._operand(column)[0]})"
            case Call("is_in", [column], {"value_set": items, "null_matching_behavior": nulls}):
                if nulls.as_py() in (_NULL_MATCHES, _NULL_IS_SKIPPED):
                    has_null = nulls.as_py() == _NULL_MATCHES and items.values.null_count > 0
                    test = f"{'OR' if has_null else 'AND NOT'} ({self._operand(column)[0]} IS NULL)"
                    return f"({self._among(column, items.values)} {test})"
            # DuckDB writes SQL's IN like this.
            case Call(
                "if_else",
                [Call("is_valid", [Column(name, ())]), Call("is_in", [Column(same, ())]) as test, Value(null)],
            ):
                if name == same and not null.is_valid and "value_set" in test.options:
                    items = test.options["value_set"].values
                    if items.null_count == 0:
                        return self._among(Column(name), items)
            case Call(test, [column], {"pattern": pattern, "ignore_case": ignores_case}) if test in _TEXT_TESTS:
                operand, kind = self._operand(column)
                if _is_text(kind) and not ignores_case.as_py():
                    return f"{_TEXT_TESTS[test]}({operand}, {self.param(_value(pattern, kind))})"
        raise StaysLocal

    def _operand(self, node: Node) -> tuple[str, pa.DataType]:
        match node:
            case Column(name, ()) if name in self._columns:
                kind = self._columns[name]
                return (as_text if _is_text(kind) else quoted)(name), _plain(kind)
        raise StaysLocal

    def _comparison(self, column: Node, operator: str, scalar: pa.Scalar) -> str:
        operand, kind = self._operand(column)
        return self.compared(operand, operator, _value(scalar, kind), types.is_timestamp(kind) and kind.unit == "ns")

    def _among(self, column: Node, items: pa.Array) -> str:
        operand, kind = self._operand(column)
        # pyarrow casts the list to the column's type, which may round a float.
        if types.is_floating(kind) and items.type != kind:
            raise StaysLocal
        return self.listed(operand, [_value(item, kind) for item in items if item.is_valid])


def _plain(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if types.is_dictionary(kind) else kind


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string())


def _is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary())


def _value(scalar: pa.Scalar, kind: pa.DataType) -> object:
    """Python's value, if both engines compare it with a column of `kind` as it is."""
    own = scalar.type
    try:
        if not scalar.is_valid:
            raise StaysLocal
        if types.is_timestamp(kind) and types.is_timestamp(own) and (kind.tz is None) == (own.tz is None):
            return _time(scalar, kind)
        if types.is_decimal(kind) and (types.is_decimal(own) or types.is_integer(own)):
            # With other digits than the column's, the two could need more than a decimal has.
            return pa.scalar(scalar.as_py(), kind).as_py()
        if types.is_floating(kind) and types.is_integer(own) and abs(scalar.as_py()) <= _EXACT_IN_ANY_FLOAT:
            return float(scalar.as_py())
        if any(test(kind) and test(own) for test in _FAMILIES):
            return scalar.as_py()
    except (ValueError, OverflowError):  # Text that is not UTF-8, or a value that Python or the column cannot hold.
        pass
    raise StaysLocal


def _time(scalar: pa.Scalar, kind: pa.DataType) -> dt.datetime:
    microseconds, rest = divmod(scalar.value * _NANOSECONDS[scalar.type.unit], 1000)
    if rest or (kind.unit == "ns" and abs(microseconds) * 1000 >= 2**63):
        raise StaysLocal
    return (_EPOCH + dt.timedelta(microseconds=microseconds)).replace(tzinfo=dt.timezone.utc if kind.tz else None)


def _is_float(kind: pa.DataType) -> bool:
    return kind in (pa.float32(), pa.float64())


_FAMILIES = (types.is_integer, types.is_boolean, types.is_date32, _is_float, _is_text, _is_bytes)
