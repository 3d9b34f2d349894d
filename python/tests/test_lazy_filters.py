"""Seeded random filters over awkward values. The witness is the same library, over rows that `query` has fetched."""

import datetime as dt
import functools
import math
import operator
import os
import random
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest

SEED, RUNS = int(os.environ.get("ARROWHOUSE_SEED", 0)), int(os.environ.get("ARROWHOUSE_RUNS", 120))
UTC, ZONES = dt.timezone.utc, {"t": "Europe/Berlin"}
TEXTS = ["", "a", "A", "ab", "a ", "it's", 'a"b', "a\\", "%", "_", "$p0", "{x:String}", "é", "z\0", "') OR true --"]
FLOATS = [0.0, -0.0, math.nan, -math.nan, math.inf, -math.inf, 1.5, -1.5, 2.0, 2.0**24]
UUIDS = ["00000000-0000-0000-ffff-000000000001", "a0000000-0000-0000-0000-00000000000b"]
# The clocks of Berlin go back at the first of these.
SECONDS = [dt.datetime(2026, 10, 25, 1, tzinfo=UTC) + dt.timedelta(seconds=n) for n in (0, -1, 1, -1800, 1800)]
FRACTIONS = [SECONDS[0] + dt.timedelta(milliseconds=n) for n in (1, -1, 500)]
EARLY = [dt.datetime(1969, 12, 31, 23, 59, 59, n, tzinfo=UTC) for n in (0, 500_000)]
OTHER_TIMES = [SECONDS[0] + dt.timedelta(microseconds=1), dt.datetime(2200, 1, 1, tzinfo=UTC), *FRACTIONS, *EARLY]
CENTS = [Decimal(text) for text in ("0.00", "0.01", "-0.01", "1.00", "1.01", "9999999.99")]

# The type of each column, its values, and further values to compare it with.
COLUMNS = {
    "i": ("Nullable(Int8)", [None, -128, -1, 0, 1, 127], [128, -129, 1000, 0.5]),
    "I": ("UInt64", [0, 1, 2**53 + 1, 2**63 - 1], [-1, 2**53, 2.0**53]),
    "f": ("Nullable(Float64)", [None, 0.1, *FLOATS], [0, 2, 2**24 + 1]),
    "g.h": ("Float32", [*FLOATS, 0.10000000149011612], [0.1, 0, 2**24 + 1, 1e300]),
    "m": ("Nullable(Decimal(9, 2))", [None, *CENTS], [Decimal("1.005"), Decimal("1.010"), Decimal("1e12"), 1, 1.01]),
    "wide m": ("Decimal(38, 2)", [*CENTS, Decimal("9" * 35)], [Decimal("0.005"), 0]),
    "a \"s'": ("Nullable(String)", [None, *TEXTS], []),
    "$p0": ("LowCardinality(Nullable(String))", [None, *TEXTS], []),
    "e": ("Nullable(Enum8('z' = 1, 'a' = 2, '1' = 3))", [None, "z", "a", "1"], ["m", "2", ""]),
    "u": ("Nullable(UUID)", [None, *UUIDS], [UUIDS[1].upper(), UUIDS[1].replace("-", ""), "a", "-"]),
    "ip": ("IPv4", ["9.0.0.1", "10.0.0.1"], ["010.0.0.1", "9"]),
    "w": ("Int128", [2, 10, -3], ["2", "02"]),
    "ww": ("Int256", [2, 10, -3], ["2", "02", "10"]),
    "fs": ("FixedString(2)", [b"a\0", b"ab", b"\xff\0"], [b"a", b"", b"a\0\0"]),
    "t": ("Nullable(DateTime('Europe/Berlin'))", [None, *SECONDS], OTHER_TIMES),
    "ms": ("DateTime64(3, 'Fixed/UTC+05:45:00')", [*SECONDS, *FRACTIONS, *EARLY], OTHER_TIMES),
    "ns": ("DateTime64(9, 'UTC')", [*SECONDS, *FRACTIONS, *EARLY], OTHER_TIMES),
    "d": ("Nullable(Date)", [None, dt.date(1970, 1, 1), dt.date(2026, 10, 25)], [dt.date(1900, 1, 1), dt.date.max]),
    "select": ("Nullable(Bool)", [None, True, False], []),
}
COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
FETCH = "SELECT * REPLACE (toString(u) AS u) FROM awkward"


@pytest.fixture
def table(db):
    rng = random.Random(SEED)
    columns = ", ".join(f"`{name}` {kind}" for name, (kind, _, _) in COLUMNS.items())
    db.execute(f"CREATE TABLE awkward (row Int32, {columns}) ENGINE = MergeTree ORDER BY row")
    rows = [(row, *(rng.choice(values) for _, values, _ in COLUMNS.values())) for row in range(200)]
    db.insert("awkward", rows, cast=["u", "ip"])
    return db.table("awkward")


def draw(rng, leaf, joins, negate, depth=2):
    """A random tree of one library's conditions."""
    if depth and rng.random() < 0.3:
        node = rng.choice(joins)(*(draw(rng, leaf, joins, negate, depth - 1) for _ in range(2)))
    else:
        # The engines differ most on floats.
        name = rng.choice([*COLUMNS, *["f", "g.h"] * 3])
        node = leaf(rng, name, COLUMNS[name][1] + COLUMNS[name][2])
    return negate(node) if rng.random() < 0.5 else node


def arrow_leaf(rng, name, values):
    field, value = pc.field(name), rng.choice(values)
    if isinstance(value, dt.datetime):
        unit = rng.choice(["us", "ns"] + ["s"] * (not value.microsecond))
        value = pa.scalar(value, pa.timestamp(unit, rng.choice([ZONES.get(name, "UTC"), "Asia/Tokyo"])))
    match rng.randrange(10):
        case 0:
            return rng.choice(
                [field.is_null(), field.is_valid(), field.is_null(nan_is_null=True), field.is_nan(), field]
            )
        case 1 | 2:
            items = pa.array(rng.choices(values, k=rng.randrange(4)))
            return pc.is_in(field, value_set=items, skip_nulls=rng.random() < 0.3)
        case 3 if isinstance(value, str):
            test = rng.choice([pc.starts_with, pc.ends_with, pc.match_substring])
            return test(field, pattern=value, ignore_case=rng.random() < 0.2)
    sides = [field, pc.scalar(value)]
    return rng.choice(list(COMPARISONS.values()))(*rng.sample(sides, 2))


def polars_leaf(rng, name, values):
    column, value = pl.col(name), rng.choice(values)
    if isinstance(value, dt.datetime) and name in ZONES:
        value = value.astimezone(ZoneInfo(ZONES[name]))
    match rng.randrange(10):
        case 0:
            return rng.choice([column.is_null(), column.is_not_null(), column.is_nan()])
        case 1 | 2:
            return column.is_in(pl.Series(rng.choices(values, k=rng.randrange(4)), strict=False).implode())
        case 3 if isinstance(value, str):
            contains = functools.partial(column.str.contains, literal=True)
            return rng.choice([column.str.starts_with, column.str.ends_with, contains])(value)
        # With a NULL bound, Polars' own eager and lazy filters disagree.
        case 4 if None not in (bounds := (value, rng.choice(values))):
            return column.is_between(*map(pl.lit, bounds), rng.choice(["both", "left", "none"]))
    return rng.choice(list(COMPARISONS.values()))(*rng.sample([column, pl.lit(value)], 2))


def duckdb_leaf(rng, name, values):
    def literal():
        match value := rng.choice(values):
            case None:
                return "NULL"
            case int() | Decimal():
                return str(value) if isinstance(value, bool) else format(Decimal(value), "f")
            case float():
                return f"'{value}'::DOUBLE"
            case bytes():
                return f"unhex('{value.hex()}')"
        return "'" + str(value).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"

    column = '"' + ("I_1" if name == "I" else name).replace('"', '""') + '"'
    match rng.randrange(8):
        case 0:
            return f"({column} IS NULL)"
        case 1 | 2:
            return f"({column} IN ({literal()}, {literal()}, {literal()}))"
    return f"({column} {rng.choice(list(COMPARISONS))} ({literal()}))"


def agree(draw_filter, witness, tested, refusals):
    """A filter does not count if the witness refuses it, as `is_nan` of text, or if it has no row to lose."""
    rng, compared = random.Random(SEED), 0
    for _ in range(RUNS * 20):
        try:
            condition = draw_filter(rng)
            expected = sorted(witness(condition))
        except refusals:
            continue
        if not expected:
            continue
        assert sorted(tested(condition)) == expected, str(condition)
        if (compared := compared + 1) == RUNS:
            return
    pytest.fail(f"only {compared} filters were valid")


def test_pyarrow_finds_the_same_rows(db, table):
    dataset = table.to_dataset()
    whole = ds.dataset(pa.table(db.query(FETCH)).cast(dataset.schema))
    joins = [operator.and_, operator.or_, operator.and_, operator.or_, pc.and_, pc.or_, pc.xor]
    agree(
        lambda rng: draw(rng, arrow_leaf, joins, operator.invert),
        lambda condition: whole.to_table(["row"], condition)["row"].to_pylist(),
        lambda condition: dataset.to_table(["row"], condition)["row"].to_pylist(),
        (pa.ArrowException, TypeError, OverflowError),
    )


@pytest.mark.parametrize("source", ["table", "sql"])
def test_polars_finds_the_same_rows(db, table, source):
    lazy = (
        table if source == "table" else db.sql("SELECT * FROM awkward WHERE row >= $p0", {"p0": 0})
    ).to_polars_lazy()
    whole = db.query(FETCH).to_polars()
    agree(
        lambda rng: draw(rng, polars_leaf, [operator.and_, operator.or_], operator.invert),
        lambda condition: whole.filter(condition)["row"],
        lambda condition: lazy.filter(condition).select("row").collect()["row"],
        (pl.exceptions.PolarsError, pl.exceptions.PanicException, TypeError, OverflowError),
    )


def test_duckdb_finds_the_same_rows(db, table):
    dataset, duck = table.to_dataset(), duckdb.connect()
    duck.register("fetched", pa.table(db.query(FETCH)).cast(dataset.schema))
    duck.execute("CREATE TABLE whole AS FROM fetched")
    duck.register("dataset", dataset)
    agree(
        lambda rng: draw(rng, duckdb_leaf, ["({} AND {})".format, "({} OR {})".format], "(NOT {})".format),
        lambda condition: duck.sql(f"SELECT row FROM whole WHERE {condition}").fetchall(),
        lambda condition: duck.sql(f"SELECT row FROM dataset WHERE {condition}").fetchall(),
        duckdb.Error,
    )
