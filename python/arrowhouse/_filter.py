"""Another library's filter as a condition in DataFusion's SQL, which the library then pushes to the server.

The reader applies its whole filter again, so the condition may keep more rows, and never fewer.
"""

from __future__ import annotations

import abc
import datetime as dt
import math
from collections.abc import Iterable, Sequence
from typing import Generic, Literal, TypeGuard, TypeVar

N = TypeVar("N")
Word = Literal["AND", "OR"]

ALWAYS = "true"
MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

_MOST_VALUES = 10_000
"""More would not fit into one query of the server."""

_MOST_LEVELS = 12
"""Of brackets around AND and OR. Each can cost the parser two of its 50 levels."""

_LONGEST_CHAIN = 32
"""A chain is as deep as it is long, so a longer one is cut into groups."""


class StaysLocal(Exception):
    """SQL has no condition that is known to mean the same."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def as_text(name: str) -> str:
    """Without the cast, SQL would compare the text of a 512-bit number by its value."""
    return f"CAST({quoted(name)} AS TEXT)"


def has_fraction(value: object) -> TypeGuard[dt.datetime]:
    return isinstance(value, dt.datetime) and value.microsecond > 0


class Filter(abc.ABC, Generic[N]):
    """Translates a tree of a library's nodes. Values go into `params`, and never into the text."""

    nan_is_greatest: bool
    """Otherwise a NaN is neither above nor below any number."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        """`taken` are the names of the statement's own parameters."""
        self.params: dict[str, object] = {}
        self._prefix = "p" * (1 + max(map(len, taken), default=0))

    @abc.abstractmethod
    def connective(self, node: N) -> tuple[Word, Sequence[N]] | None:
        """The terms of an AND or an OR."""

    @abc.abstractmethod
    def negated(self, node: N) -> N | None:
        """The operand of a NOT."""

    @abc.abstractmethod
    def exact(self, node: N) -> str:
        """For any other node, a condition that is true, false and NULL for the same rows, or else `StaysLocal`."""

    def implied(self, node: N, wanted: bool = True, level: int = 0) -> str:
        """A condition that holds for every row where `node` is `wanted`."""
        word, parts = self._chain(node, wanted)
        if word is None:
            return self._leaf(*parts[0])
        level += 1 + int(math.log(len(parts) or 1, _LONGEST_CHAIN))
        if level > _MOST_LEVELS:
            return ALWAYS
        known, terms = len(self.params), []
        for part in parts:
            if (term := self.implied(*part, level)) != ALWAYS:
                terms.append(term)
            elif word == "OR":
                self._forget(known)
                return ALWAYS
        return _joined(word, terms)

    def _chain(self, node: N, wanted: bool) -> tuple[Word | None, list[tuple[N, bool]]]:
        """The terms that one word joins, with each NOT moved onto them. A chain can be too deep for recursion."""
        word: Word | None = None
        parts, pending = [], [(node, wanted)]
        while pending:
            node, wanted = pending.pop()
            if (inner := self.negated(node)) is not None:
                pending.append((inner, not wanted))
                continue
            if joined := self.connective(node):
                own: Word = "AND" if (joined[0] == "AND") == wanted else "OR"
                if (word := word or own) == own:
                    pending += [(term, wanted) for term in reversed(joined[1])]
                    continue
            parts.append((node, wanted))
        return word, parts

    def _leaf(self, node: N, wanted: bool) -> str:
        known = len(self.params)
        try:
            return self.exact(node) if wanted else f"(NOT {self.exact(node)})"
        except StaysLocal:
            self._forget(known)
            return ALWAYS

    def _forget(self, known: int) -> None:
        while len(self.params) > known:
            self.params.popitem()

    def param(self, value: object) -> str:
        if len(self.params) >= _MOST_VALUES:
            raise StaysLocal
        name = f"{self._prefix}{len(self.params)}"
        self.params[name] = value
        return f"${name}"

    def compared(self, operand: str, operator: str, value: object, has_nanoseconds: bool = False) -> str:
        if isinstance(value, float):
            return self._float_comparison(operand, operator, value)
        if has_fraction(value) and not has_nanoseconds:
            return self._time_comparison(operand, operator, value)
        return f"({operand} {operator} {self.param(value)})"

    def listed(self, operand: str, values: Sequence[object]) -> str:
        """NULL where the operand is."""
        # The libraries differ on whether a list with one zero or NaN holds the others.
        has_odd_float = any(isinstance(value, float) and not abs(value) > 0 for value in values)
        if not values or has_odd_float or any(map(has_fraction, values)):
            raise StaysLocal
        return f"({operand} IN ({', '.join(map(self.param, values))}))"

    def _time_comparison(self, operand: str, operator: str, value: dt.datetime) -> str:
        """DataFusion cuts a time down to the unit of the column, which only `>` and `<=` survive."""
        value = value.astimezone(dt.timezone.utc) if value.tzinfo else value
        if value.year < 1970:
            raise StaysLocal
        before, at = self.param(value - dt.timedelta(microseconds=1)), self.param(value)
        if operator in ("=", "<>"):
            return f"({'NOT ' * (operator == '<>')}({operand} > {before} AND {operand} <= {at}))"
        return f"({operand} {'>' if '>' in operator else '<='} {before if operator in ('<', '>=') else at})"

    def _float_comparison(self, operand: str, operator: str, value: float) -> str:
        """The two zeros are equal, and the sign of a NaN plays no part."""
        if math.isnan(value):
            raise StaysLocal
        low, high = map(self.param, (value, value) if value else (-0.0, 0.0))
        if operator in ("=", "<>"):
            return f"({operand} {'NOT ' * (operator == '<>')}IN ({low}, {high}))"
        compared = f"{operand} {operator} {low if operator in ('<', '>=') else high}"
        return f"({compared} {'OR' if self.nan_is_greatest and '>' in operator else 'AND NOT'} isnan({operand}))"


def _joined(word: str, terms: list[str]) -> str:
    while len(terms) > 1:
        groups = (terms[at : at + _LONGEST_CHAIN] for at in range(0, len(terms), _LONGEST_CHAIN))
        terms = [f"({f' {word} '.join(group)})" for group in groups]
    return terms[0] if terms else ALWAYS
