import datetime as dt
import math
import pickle
from decimal import Decimal
from ipaddress import IPv4Address, IPv6Address
from uuid import UUID
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import arrowhouse

UTC = dt.timezone.utc
ID = UUID("00112233-4455-6677-8899-aabbccddeeff")
BERLIN = dt.datetime(2026, 10, 25, 2, 30, 0, 123000, ZoneInfo("Europe/Berlin"), fold=1)
NEPAL = dt.datetime(2026, 1, 1, 5, 45, tzinfo=dt.timezone(dt.timedelta(hours=5, minutes=45)))
WIDE = Decimal("1" * 50 + ".25")
ANY_TYPE = {
    "allow_suspicious_low_cardinality_types": 1,
    "allow_experimental_dynamic_type": 1,
    "allow_experimental_variant_type": 1,
}
SAME = object()

# A type, its value in SQL, and that value in rows(), in pandas, in Polars and as DuckDB's text.
CASES = [
    ("Nullable(Int64)", "9007199254740993", 2**53 + 1, SAME, SAME, "9007199254740993"),
    ("UInt64", "18446744073709551615", 2**64 - 1, SAME, SAME, str(2**64 - 1)),
    ("Nullable(Bool)", "true", True, SAME, SAME, "true"),
    ("Float32", "-inf", -math.inf, SAME, SAME, "-inf"),
    ("Nullable(Int128)", f"'{-(2**127)}'", -(2**127), SAME, str(-(2**127)), str(-(2**127))),
    ("UInt256", f"'{2**256 - 1}'", 2**256 - 1, str(2**256 - 1), str(2**256 - 1), str(2**256 - 1)),
    ("Nullable(Decimal(18, 4))", "'-0.0001'", Decimal("-0.0001"), SAME, SAME, "-0.0001"),
    ("Decimal(76, 2)", f"'{WIDE}'", WIDE, SAME, str(WIDE), str(WIDE)),
    ("Nullable(String)", "'é\\0'", "é\0", SAME, SAME, "é\0"),
    ("FixedString(2)", "'a'", b"a\0", SAME, SAME, "a\\x00"),
    ("LowCardinality(Nullable(String))", "'a'", "a", SAME, SAME, "a"),
    ("LowCardinality(Nullable(UUID))", f"'{ID}'", ID, SAME, str(ID), str(ID)),
    ("LowCardinality(UInt8)", "7", 7, SAME, SAME, "7"),
    ("Enum8('a' = 1, 'b' = 2)", "'b'", "b", SAME, SAME, "b"),
    ("Nullable(UUID)", f"'{ID}'", ID, SAME, str(ID), str(ID)),
    ("IPv4", "'1.2.3.4'", IPv4Address("1.2.3.4"), "1.2.3.4", "1.2.3.4", "1.2.3.4"),
    ("Nullable(IPv6)", "'2001:db8::1'", IPv6Address("2001:db8::1"), "2001:db8::1", "2001:db8::1", "2001:db8::1"),
    ("Date32", "'1900-01-01'", dt.date(1900, 1, 1), SAME, SAME, "1900-01-01"),
    ("DateTime64(3, 'Europe/Berlin')", "'1792891800.123'", BERLIN, SAME, SAME, "2026-10-25 01:30:00.123+00"),
    ("DateTime('Fixed/UTC+05:45:00')", "1767225600", NEPAL, SAME, SAME, "2026-01-01 00:00:00+00"),
    ("Array(Nullable(UUID))", f"['{ID}', NULL]", [ID, None], SAME, [str(ID), None], f"[{ID}, NULL]"),
    ("Array(LowCardinality(String))", "['a', 'a']", ["a", "a"], SAME, SAME, "[a, a]"),
    ("Map(String, Int8)", "map('a', 1)", {"a": 1}, [("a", 1)], SAME, "{a=1}"),
    ("Tuple(b IPv4)", "tuple('1.2.3.4')", {"b": IPv4Address("1.2.3.4")}, *[{"b": "1.2.3.4"}] * 2, "{'b': 1.2.3.4}"),
    ("Tuple(Int8, String)", "(1, 'x')", (1, "x"), *[{"1": 1, "2": "x"}] * 2, "{'1': 1, '2': x}"),
    ("Variant(Int64, String)", "toInt64(5)", 5, "5", "5", "5"),
    ("Dynamic", "'five'", "five", '"five"', '"five"', '"five"'),
]


def comparable(value):
    """Python never takes a repeated hour's time for equal to one of another zone."""
    return value.timestamp() if isinstance(value, dt.datetime) else value


def fill(db):
    """A table with each case in its first row, and defaults or NULLs in its second."""
    columns = ", ".join(f"c{at} {case[0]}" for at, case in enumerate(CASES))
    db.execute(f"CREATE TABLE t (id UInt8, {columns}) ENGINE = MergeTree ORDER BY id", settings=ANY_TYPE)
    values = ", ".join(f"CAST({case[1]} AS {case[0]})" for case in CASES)
    db.execute(f"INSERT INTO t SELECT 0, {values}", settings=ANY_TYPE)
    db.execute("INSERT INTO t (id) SELECT 1")
    return lambda: db.query("SELECT * EXCEPT id FROM t ORDER BY id")


def test_every_type_has_its_value_in_every_library(each_db):
    read = fill(each_db)
    rows, pandas, polars = read().rows(), read().to_pandas("pyarrow"), read().to_polars()
    duck = duckdb.connect()
    duck.execute("SET TimeZone = 'UTC'")
    duck.register("result", read())
    texts = duck.sql("SELECT COLUMNS(*)::VARCHAR FROM result").fetchall()
    for at, (name, _, own, in_pandas, in_polars, in_duckdb) in enumerate(CASES):
        found = [rows[0][at], pandas.iloc[:, at].tolist()[0], polars.rows()[0][at], texts[0][at]]
        expected = [own if it is SAME else it for it in (own, in_pandas, in_polars, in_duckdb)]
        assert list(map(comparable, found)) == list(map(comparable, expected)), name
        assert type(rows[0][at]) is type(own), name
        if name.startswith(("Nullable", "LowCardinality(Nullable", "Variant", "Dynamic")):
            assert rows[1][at] is polars.rows()[1][at] is texts[1][at] is None and pd.isna(pandas.iloc[1, at]), name


@pytest.mark.parametrize(
    "read",
    [
        lambda result: result,
        arrowhouse.Result.to_arrow,
        arrowhouse.Result.to_pandas,
        lambda result: result.to_pandas("numpy_nullable"),
        lambda result: result.to_pandas("pyarrow"),
        arrowhouse.Result.rows,
        arrowhouse.Result.dicts,
        arrowhouse.Result.to_numpy,
        arrowhouse.Result.to_polars,
        pa.table,
    ],
)
def test_a_frame_that_was_read_inserts_back_equal(each_db, read):
    fill(each_db)
    each_db.execute("CREATE TABLE same AS t", settings=ANY_TYPE)
    assert each_db.insert("same", read(each_db.query("SELECT * FROM t"))).rows == 2
    rows = [repr(each_db.query(f"SELECT * FROM {name} ORDER BY id").rows()) for name in ("t", "same")]
    assert rows[0] == rows[1]


@pytest.mark.parametrize("read", [lambda result: result.to_pandas("pyarrow"), arrowhouse.Result.to_polars])
def test_a_table_made_from_a_frame_reads_as_that_frame(db, read):
    fill(db)
    # Polars has no bytes of a fixed length, so those would come back as text.
    fixed = [case[0] for case in CASES].index("FixedString(2)")
    frame = read(db.query(f"SELECT * EXCEPT c{fixed} FROM t ORDER BY id"))
    db.insert("made", frame, create=True, order_by="id")
    again = read(db.query("SELECT * FROM made ORDER BY id"))
    assert pa.table(again).to_pylist() == pa.table(frame).to_pylist()


def test_categories_zones_and_integers_keep_their_dtypes(db):
    sql = """SELECT toLowCardinality(toString(number % 3)) AS c, if(number = 1, NULL, number) AS n,
             toDateTime(number, 'Asia/Tokyo') AS t, if(number = 1, NULL, nan) AS f
             FROM numbers(5) SETTINGS max_block_size = 2"""
    for backend, integer in [("pyarrow", "uint64[pyarrow]"), ("numpy_nullable", "UInt64"), ("numpy", "UInt64")]:
        frame = db.query(sql).to_pandas(backend)
        assert (str(frame.n.dtype), str(frame.t.dt.tz), list(frame.c)) == (integer, "Asia/Tokyo", list("01201"))
        assert list(frame.c.cat.categories) == list("012")
        assert frame.f.isna().tolist() == [False, True, False, False, False]
    assert db.query(sql).to_polars().dtypes == [pl.Categorical, pl.UInt64, pl.Datetime("ms", "Asia/Tokyo"), pl.Float64]


def test_odd_results_have_a_shape_in_every_library(db):
    empty = "SELECT toLowCardinality('a') AS c, 1 AS n WHERE 0"
    assert db.query(empty).to_pandas().shape == db.query(empty).to_polars().shape == (0, 2)
    none = "DROP TABLE IF EXISTS missing"
    assert db.query(none).to_arrow().shape == db.query(none).to_pandas().shape == db.query(none).to_polars().shape
    odd = "SELECT NULL, [], tuple(), toIntervalYear(2) AS d, CAST(NULL AS LowCardinality(Nullable(String)))"
    assert db.query(odd).rows() == [(None, [], (), 2, None)]
    assert db.query(odd).to_polars().rows() == [(None, [], "[]", 2, None)]
    assert db.query(odd).to_pandas().d.tolist() == [2]
    assert db.query("SELECT 1 AS a, a").to_pandas().values.tolist() == [[1, 1]]
    with pytest.raises(arrowhouse.DataError, match="two columns called `a`"):
        db.query("SELECT 1 AS a, a").to_polars()


@pytest.mark.parametrize(
    ("sql", "value"),
    [
        ("map(1, 'a', 1, 'b')", [(1, "a"), (1, "b")]),
        ("map([1], 2)", [([1], 2)]),
        ("toDate('2026-01-02')::Dynamic", dt.date(2026, 1, 2)),
        (f"[toUUID('{ID}')]::Dynamic", [ID]),
        ("""'{"a": {"b": 1}}'::JSON""", {"a": {"b": 1}}),
        (
            f"""'{{"a": {{"d": "{WIDE}"}}, "e": [1], "f": 0.1}}'::JSON(a.d Decimal(76, 2), e Array(Decimal(9, 1)))""",
            {"a": {"d": WIDE}, "e": [Decimal(1)], "f": 0.1},
        ),
        ("""'{"f": "-inf", "s": "inf"}'::JSON(f Float64)""", {"f": -math.inf, "s": "inf"}),
        ("(1.5, 2)::Point", (1.5, 2)),
        ("toIntervalHour(25)", dt.timedelta(1, 3600)),
        ("'-25:00:01.5'::Time64(3)", -dt.timedelta(1, 3601.5)),
    ],
)
def test_rows_lose_nothing(db, sql, value):
    assert db.query(f"SELECT {sql}").rows() == [(value,)]


def test_times_that_a_datetime_cannot_hold(db):
    [(fine,)] = pickle.loads(pickle.dumps(db.query("SELECT fromUnixTimestamp64Nano(-1000000001, 'UTC')").rows()))
    assert (fine.year, fine.microsecond, fine.nanosecond) == (1969, 999_999, 999)
    assert db.query("SELECT toUnixTimestamp64Nano({t:DateTime64(9)})", {"t": fine}).rows() == [(-1_000_000_001,)]
    with pytest.raises(arrowhouse.DataError, match="column `far`"):
        db.query("SELECT reinterpret(toInt64(-62160000000), 'DateTime64(0)') AS far").rows()


def test_the_values_of_rows_are_parameters(each_db):
    for name, _, value, *_ in CASES:
        if not name.startswith(("Variant", "Dynamic", "LowCardinality")):
            result = each_db.query(f"SELECT {{v:{name}}}, {{w:Array({name})}}", {"v": value, "w": [value]})
            [(found, [nested])] = result.rows()
            assert comparable(found) == comparable(nested) == comparable(value), name


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("Nullable(UInt8)", None, None),
        ("Nullable(UInt8)", pd.NA, None),
        ("Nullable(DateTime)", pd.NaT, None),
        ("String", "it's \\N\t\n'); DROP", "it's \\N\t\n'); DROP"),
        ("Array(UInt8)", (1, 2), "[1,2]"),
        ("Array(UInt8)", range(2), "[0,1]"),
        ("Array(UInt8)", {3}, "[3]"),
        ("Array(UInt8)", np.array([1, 2]), "[1,2]"),
        ("Array(Nullable(Int8))", pl.Series([1, None]), "[1,NULL]"),
        ("Array(Nullable(Int8))", pa.array([1, None]), "[1,NULL]"),
        ("Array(String)", pd.Series(["a'"]), "['a\\'']"),
        ("Tuple(Int8, Bool)", [1, np.True_], "(1,true)"),
        ("Decimal(9, 8)", Decimal("1E-8"), "0.00000001"),
        ("DateTime('Asia/Tokyo')", dt.datetime(2026, 1, 1), "2026-01-01 00:00:00"),
        ("DateTime('Asia/Tokyo')", dt.datetime(1970, 1, 1, 0, 0, 5, tzinfo=UTC), "1970-01-01 09:00:05"),
        ("DateTime64(3, 'UTC')", dt.datetime(1969, 12, 31, 23, 59, 58, 5000, UTC), "1969-12-31 23:59:58.005"),
        ("DateTime64(3, 'UTC')", dt.datetime(1900, 1, 1, 0, 0, 1, 5000, UTC), "1900-01-01 00:00:01.005"),
        ("DateTime64(3, 'UTC')", dt.datetime(1970, 1, 1, 0, 0, 1, 5000, UTC), "1970-01-01 00:00:01.005"),
        ("DateTime64(3, 'UTC')", dt.datetime(2299, 1, 1, tzinfo=UTC), "2299-01-01 00:00:00.000"),
        ("DateTime64(3, 'UTC')", dt.datetime(1969, 12, 31, 23, 59, 59, 5000), "1969-12-31 23:59:59.005"),
        ("DateTime64(9, 'UTC')", np.datetime64("2026-01-01T00:00:00.000000001"), "2026-01-01 00:00:00.000000001"),
        ("DateTime64(9, 'UTC')", pd.Timestamp(10**18 + 1, tz="Asia/Tokyo"), "2001-09-09 01:46:40.000000001"),
        ("DateTime('UTC')", dt.date(2026, 1, 1), "2026-01-01 00:00:00"),
        ("Date", pd.Timestamp("2026-01-01"), "2026-01-01"),
        ("String", dt.date(2026, 1, 1), "2026-01-01"),
    ],
)
def test_parameters_as_people_pass_them(each_db, name, value, text):
    assert each_db.query(f"SELECT toString({{v:{name}}})", {"v": value}).rows() == [(text,)]
    nested = each_db.query(f"SELECT toString({{v:Array({name})}}[1])", {"v": [value]})
    assert nested.rows() == [(text,)]


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("DateTime", dt.datetime(2026, 1, 1, microsecond=1), "lose digits"),
        ("Array(DateTime64(3))", [dt.datetime(2026, 1, 1, microsecond=1)], "lose digits"),
        ("Date", dt.datetime(2026, 1, 1, 1), "time of day"),
        ("DateTime", dt.datetime(1969, 1, 1, tzinfo=UTC), "range"),
        ("DateTime64(3)", dt.datetime(1969, 12, 31, 23, 59, 59, 5000, UTC), "last second"),
        ("Tuple(a Int8)", {"a": 1, "b": 2}, "names"),
        ("DateTime", dt.datetime(1960, 1, 1), "range"),
        ("Date", dt.date(2200, 1, 1), "range"),
        ("Array(Date)", [dt.date(1969, 1, 1)], "range"),
        ("UInt8", 256, "range"),
        ("Map(String, Array(UInt64))", {"a": [-1]}, "range"),
        ("Int128", 2**127, "range"),
        ("UInt256", 2**256, "range"),
        ("Decimal(9, 2)", Decimal("0.125"), "digits"),
        ("UInt8", None, "NULL"),
    ],
)
def test_a_parameter_that_would_change_is_refused(db, name, value, cause):
    with pytest.raises(arrowhouse.DataError, match=f"parameter `v`.*{cause}"):
        db.query(f"SELECT {{v:{name}}}", {"v": value})


def test_float_parameters_arrive_exactly(each_db):
    random = np.random.default_rng(1)
    doubles = random.uniform(-1, 1, 1000) * 10.0 ** random.integers(-14, 30, 1000)
    for name, values in [("Float64", doubles), ("Float32", doubles.astype("float32"))]:
        assert each_db.query(f"SELECT {{v:Array({name})}} AS v", {"v": values}).rows() == [(values.tolist(),)]
        for value in values[:40]:
            assert each_db.query(f"SELECT {{v:{name}}}", {"v": value}).rows() == [(value,)]


def test_an_object_is_no_parameter(db):
    with pytest.raises(TypeError, match="parameter `v`"):
        db.query("SELECT {v:String}", {"v": object()})


def test_512_bit_numbers_keep_every_digit() -> None:
    values = (-(2**511), 2**512 - 1, Decimal("9" * 100 + ".25"))
    with arrowhouse.local_server("26.12.0") as url, arrowhouse.connect(url) as db:
        db.execute("CREATE TABLE t (i Int512, u UInt512, d Decimal512(2)) ENGINE = Memory")
        db.insert("t", pa.table({name: [str(value)] for name, value in zip("iud", values, strict=True)}))
        db.insert("t", db.query("SELECT * FROM t").rows())
        assert db.query("SELECT DISTINCT * FROM t").rows() == [values]
        assert db.query("SELECT * FROM t").to_polars().rows() == [tuple(map(str, values))] * 2
        # Polars sees text, and so compares it as text.
        assert db.table("t").to_polars_lazy().filter(pl.col("u") < "2").collect().height == 2
