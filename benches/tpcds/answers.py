"""Whether an answer is one that DataFusion could have given."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

Row = tuple[object, ...]

# The order of a sum moves a float's last digits. Decimals must be equal.
FLOAT_TOLERANCE = 1e-9


@dataclass
class Answer:
    columns: list[str]
    """The name and type of each."""
    rows: list[Row]


def difference(sql: str, actual: Answer, expected: Answer, ask_datafusion: Callable[[str], Answer]) -> str | None:
    """How the answers to `sql` differ, other than in the order of rows that tie or in which of them LIMIT keeps."""
    if actual.columns != expected.columns:
        return f"the columns are {actual.columns}, not {expected.columns}"
    if len(actual.rows) != len(expected.rows):
        return f"{len(actual.rows)} rows, not {len(expected.rows)}"
    if all(map(same_row, actual.rows, expected.rows)):
        return None
    up, down = (
        ask_datafusion(break_ties(sql, len(expected.columns), direction)).rows
        for direction in ("ASC NULLS FIRST", "DESC NULLS LAST")
    )
    at = 0
    for group in tied_groups(up, down):
        for row in actual.rows[at : at + len(group)]:
            if not take(group, row):
                return f"row {at + 1} is {row}, not {expected.rows[at]}"
            at += 1
        if at == len(actual.rows):
            return None
    return f"DataFusion's own answer is not stable from row {at + 1}"


def break_ties(sql: str, width: int, direction: str) -> str:
    """The query without its LIMIT, and with every column as a further sort key."""
    sql = re.sub(r"\bLIMIT\s+\d+\s*$", "", sql, flags=re.IGNORECASE)
    _, found, keys = sql.upper().rpartition("ORDER BY")
    is_sorted = found and keys.count("(") == keys.count(")")
    further = ", ".join(f"{column + 1} {direction}" for column in range(width))
    return f"{sql}\n{',' if is_sorted else 'ORDER BY'} {further}"


def tied_groups(up: list[Row], down: list[Row]) -> Iterator[list[Row]]:
    """The runs of rows that tie. Each is reversed in `down`, so it ends where both lists have had the same rows."""
    start = 0
    only_up: list[Row] = []
    only_down: list[Row] = []
    for end, (rising, falling) in enumerate(zip(up, down, strict=True), 1):
        if not take(only_down, rising):
            only_up.append(rising)
        if not take(only_up, falling):
            only_down.append(falling)
        if not only_up:
            yield up[start:end]
            start = end


def take(rows: list[Row], wanted: Row) -> bool:
    """Removes one such row, if there is one."""
    for at, row in enumerate(rows):
        if same_row(row, wanted):
            del rows[at]
            return True
    return False


def same_row(left: Row, right: Row) -> bool:
    return all(map(same_value, left, right))


def same_value(left: object, right: object) -> bool:
    if isinstance(left, float) and isinstance(right, float):
        return math.isclose(left, right, rel_tol=FLOAT_TOLERANCE) or (math.isnan(left) and math.isnan(right))
    return left == right
