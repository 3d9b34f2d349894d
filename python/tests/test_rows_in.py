import asyncio
import collections
import dataclasses
import datetime as dt
import enum
import io
import itertools
import json
import math
import sqlite3
import subprocess
import sys
import time
from decimal import Decimal
from ipaddress import ip_address
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import arrowhouse

ID = UUID("00112233-4455-6677-8899-aabbccddeeff")
TOKYO = ZoneInfo("Asia/Tokyo")
# More than one part of an insert.
MANY = 70_000
Pair = collections.namedtuple("Pair", "s n")
Record = dataclasses.make_dataclass("Record", ["s", "n"])
Colour = enum.Enum("Colour", {"RED": "red"})


def create(db, columns, rest=""):
    db.execute(f"CREATE TABLE t ({columns}) ENGINE = MergeTree ORDER BY () {rest}")


def printed(db, sql="SELECT * FROM t"):
    """The rows as the server writes them."""
    return "".join(line for (line,) in db.query(f"SELECT formatRow('TSV', *) FROM ({sql})").rows()).splitlines()


def types(db):
    return dict(db.query("SELECT name, type FROM system.columns WHERE database = currentDatabase()").rows())


class OnlyArray:
    def __arrow_c_array__(self, requested_schema=None):
        return pa.record_batch({"s": ["a", "b"], "n": [1, 2]}).__arrow_c_array__()


def cursor():
    """It refuses to be read on another thread."""
    return sqlite3.connect(":memory:").execute("SELECT 1, 'a' UNION ALL SELECT 2, 'b'")


@pytest.mark.parametrize(
    ("make", "columns"),
    [
        (lambda: [(1, "a"), [2, "b"]], None),
        (lambda: (("a", 1), ("b", 2)), ["s", "n"]),
        (lambda: [{"n": 1, "s": "a"}, {"s": "b", "n": 2}], None),
        (lambda: [{"n": 1, "s": "a", "other": object()}, {"s": "b", "n": 2}], ["s", "n"]),
        (lambda: [Pair("a", 1), Record("b", 2)], None),
        (lambda: zip([1, 2], "ab", strict=True), None),
        (cursor, None),
        (lambda: {"s": ["a", "b"], "n": np.arange(1, 3)}, None),
        (lambda: np.array([("a", 1), ("b", 2)], [("s", "U1"), ("n", "i2")]), None),
        (lambda: np.array([[1, "a"], [2, "b"]], object), None),
        (lambda: iter([pd.DataFrame({"n": [1], "s": ["a"]}), pl.DataFrame({"s": ["b"], "n": [2.0]})]), None),
        (lambda: pd.DataFrame({"s": ["a", "b"], "other": 0, "n": [1, 2]}), ["n", "s"]),
        (OnlyArray, None),
    ],
)
def test_each_form_of_input(db, make, columns):
    create(db, "n UInt8, twice UInt8 MATERIALIZED n * 2, s String")
    assert db.insert("t", make(), columns).rows == 2
    assert printed(db) == ["1\ta", "2\tb"]


@pytest.mark.parametrize(
    ("kind", "values", "texts"),
    [
        ("Float64", [1, 1.5, Decimal("0.1"), np.float32(0.5), np.int8(2)], ["1", "1.5", "0.1", "0.5", "2"]),
        ("Nullable(UInt64)", [2**64 - 1, None, True, 2.0, pd.NA], [str(2**64 - 1), "\\N", "1", "2", "\\N"]),
        (
            "Decimal(18, 4)",
            [Decimal("1.5"), Decimal("1E+3"), Decimal("1.23450"), 0.1],
            ["1.5", "1000", "1.2345", "0.1"],
        ),
        ("UInt256", [2**256 - 1, 1], [str(2**256 - 1), "1"]),
        ("String", ["é", b"b", ID, ip_address("::1"), Colour.RED], ["é", "b", str(ID), "::1", "red"]),
        ("UUID", [ID, str(ID), ID.bytes], [str(ID)] * 3),
        ("IPv6", [ip_address("1.2.3.4"), ip_address("::1"), "::2"], ["::ffff:1.2.3.4", "::1", "::2"]),
        ("Date", [dt.datetime(2026, 1, 2, tzinfo=TOKYO), np.datetime64("2026-01-03")], ["2026-01-02", "2026-01-03"]),
        (
            "DateTime64(9, 'Asia/Tokyo')",
            [dt.date(2026, 1, 1), dt.datetime(2026, 1, 1, 12), pd.Timestamp(1, tz="UTC")],
            ["2026-01-01 00:00:00.000000000", "2026-01-01 12:00:00.000000000", "1970-01-01 09:00:00.000000001"],
        ),
        ("Time64(3)", [dt.time(1, 2, 3), -dt.timedelta(seconds=1.5)], ["01:02:03.000", "-00:00:01.500"]),
        ("Array(Float32)", [np.array([0.1], "f4"), (1, 0.5), range(2), []], ["[0.1]", "[1,0.5]", "[0,1]", "[]"]),
        ("Array(Nullable(Int8))", [np.ma.array([1, 2], mask=[0, 1])], ["[1,NULL]"]),
        ("Map(String, UInt8)", [{"a": 1}, [("a", 1), ("a", 2)]], ["{'a':1}", "{'a':1,'a':2}"]),
        (
            "Tuple(a UInt8, b Nullable(String))",
            [{"b": "x", "a": 1}, (2, "y"), {"a": 3}],
            ["(1,'x')", "(2,'y')", "(3,NULL)"],
        ),
        ("JSON", [{"a": {"b": 1.0, "c": ID}}, '{"a": 1}'], [f'{{"a":{{"b":1,"c":"{ID}"}}}}', '{"a":1}']),
    ],
)
@pytest.mark.parametrize("form", ["rows", "pandas", "polars"])
def test_each_value_is_converted_by_itself(db, kind, values, texts, form):
    create(db, f"v {kind}")
    if form == "pandas":
        db.insert("t", pd.DataFrame({"v": pd.Series(values, dtype=object)}))
    elif form == "polars":
        db.insert("t", pl.DataFrame([pl.Series("v", values, pl.Object)]))
    else:
        db.insert("t", [(value,) for value in values])
    assert printed(db) == texts


def test_a_value_goes_to_the_nearest_member_that_holds_it(db):
    db.execute(
        "CREATE TABLE t (v Variant(Array(Date), Array(UInt8), Date, Float64, Int8, String, UInt16)) ENGINE = Memory",
        settings={"allow_suspicious_variant_types": 1},
    )
    db.insert("t", [(it,) for it in [1, 300, 70000, 1.0, "2026-01-01", [1], None]])
    assert printed(db, "SELECT variantType(v) FROM t") == [
        "Int8",
        "UInt16",
        "Float64",
        "Float64",
        "String",
        "Array(UInt8)",
        "None",
    ]


def endless():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("kind", "good", "bad", "cause"),
    [
        ("Int64", 1, 1.5, "lose digits"),
        ("UInt8", 1, 256, "range"),
        ("UInt8", 1, None, "NULL"),
        ("UInt8", 1, "1", "a string does not fit UInt8; the option cast=True"),
        ("Int256", 1, 10**200, "range"),
        ("Float64", 1.5, 2**53 + 1, "lose digits"),
        ("Float32", 0.5, 0.1, "lose digits"),
        ("Decimal(9, 2)", 1, Decimal("0.125"), "lose digits"),
        ("Decimal(9, 2)", Decimal(1), Decimal("1E-100"), "lose digits"),
        ("Decimal(9, 2)", 1, Decimal("NaN"), "range"),
        ("Date", dt.date(2026, 1, 1), dt.datetime(2026, 1, 1, 1), "time of day"),
        ("DateTime('Europe/Berlin')", 1, dt.datetime(2026, 10, 25, 2, 30), "skip or repeat"),
        ("String", "a", 1, "an integer does not fit"),
        ("String", "a", object(), "an object of class object does not fit"),
        ("String", "a", "\ud800", "surrogates"),
        ("FixedString(16)", "a", ID, "36 bytes"),
        ("Int128", 1, ID, "not a value of"),
        ("Array(Array(UInt8))", [[1], [2]], [[], [3, "x"]], "a string"),
        ("Array(UInt8)", [1], endless(), "nested more than"),
        ("Tuple(a UInt8)", (1,), (1, 2), "2 elements"),
        ("Tuple(a UInt8)", {"a": 1}, {"b": 1}, 'no element "b"'),
        ("Variant(Date, String)", "a", 5, "an integer"),
        ("Dynamic", 1, [1, object()], "no type for an object"),
        ("JSON", {}, [1], "a list"),
        ("JSON", {}, {"a": b"\xff"}, "UTF-8"),
    ],
)
def test_a_value_that_would_change_is_refused_with_its_place(db, kind, good, bad, cause):
    create(db, f"v {kind}")
    with pytest.raises(arrowhouse.DataError, match=f"column `v`, row 2: .*{cause}") as refused:
        db.insert("t", [(good,), (good,), (bad,), (good,)])
    assert (refused.value.row, printed(db)) == (2, [])


@pytest.mark.parametrize(
    ("bad", "cause"), [(("x",), "a string"), ((1, 2), "has 2 values"), (5, "no tuple or dict"), ({"n": 1}, "unlike")]
)
def test_a_late_row_is_counted_from_the_first(db, bad, cause):
    create(db, "n UInt8")
    with pytest.raises(arrowhouse.DataError, match=f"row {MANY}.*{cause}") as refused:
        db.insert("t", [(1,)] * MANY + [bad])
    assert (refused.value.row, printed(db)) == (MANY, [])


def test_mistakes_in_the_shape_of_the_input(db):
    create(db, "n UInt8, s String")
    for data, columns, cause in [
        ([(1,)], None, "1 values for 2 columns; the option columns"),
        ([{str(n): 1} for n in range(2002)], None, "row 2001 brings the keys"),
        ([(1,)], ["m"], "No such column m"),
        ({"n": [1], "s": ["a", "b"]}, None, "has 2 rows"),
        (pa.table({"n": [1]}), ["s"], "no column `s`"),
        (pa.chunked_array([[{"n": 1}, None]]), None, "whole row is NULL"),
    ]:
        with pytest.raises(arrowhouse.Error, match=cause):
            db.insert("t", data, columns)
    with pytest.raises(TypeError, match="single row in a list"):
        db.insert("t", {"n": 1, "s": "a"})
    assert db.insert("t", []).rows == db.insert("t", iter([])).rows == len(printed(db)) == 0


@pytest.mark.parametrize("form", [list, iter])
def test_a_key_that_a_dict_lacks_takes_its_default(each_db, form):
    create(
        each_db,
        "n UInt32, d UInt32 DEFAULT n + 1, e Enum8('x' = 3), a Array(String), late Nullable(String) DEFAULT '-'",
    )
    last = {"n": 7, "d": 0, "e": "x", "a": ["b"], "late": None}
    each_db.insert("t", form([{"n": 1}] * MANY + [last, {"n": 2, "late": "z"}]))
    expected = ["1\t2\tx\t[]\t-", "2\t3\tx\t[]\tz", "7\t0\tx\t['b']\t\\N"]
    assert printed(each_db, "SELECT DISTINCT * FROM t ORDER BY n") == expected


def test_rows_fill_a_nested_column(db):
    create(db, "n UInt8, items Nested(id UInt8, day Date)")
    db.insert("t", iter([{"n": 1, "items": [{"id": 2, "day": dt.date(2026, 1, 1)}]}, {"n": 2, "items": []}]))
    assert printed(db) == ["1\t[2]\t['2026-01-01']", "2\t[]\t[]"]


def test_rows_take_the_options_of_an_insert(each_db):
    db = each_db
    create(
        db,
        "n UInt8 DEFAULT 9, t DateTime('UTC'), m Map(String, UInt8)",
        "SETTINGS non_replicated_deduplication_window = 9",
    )
    row = {"n": None, "t": dt.datetime(2026, 1, 1, microsecond=1), "m": {"a": 1}, "other": object()}
    lenient = {"null_as_default": True, "truncate_time": True, "skip_unknown_columns": True}
    for _ in range(2):
        db.insert("t", iter([row]), deduplication_token="once", **lenient)
    assert printed(db) == ["9\t2026-01-01 00:00:00\t{'a':1}"]
    db.insert("t", iter([(1, 0, {"b": 2})]), atomic=True)
    assert db.insert("t", [(2,)], ["n"], replace="table").removed_rows == 2
    with db.session() as session:
        session.insert("t", iter([pa.table({"n": [3]}), pd.DataFrame({"n": [Decimal(4)]})]))
    assert printed(db, "SELECT n FROM t ORDER BY n") == ["2", "3", "4"]


@pytest.mark.parametrize("layout", ["text", "struct"])
def test_values_keep_their_types_in_json(db, layout):
    create(db, "v JSON(t DateTime('Asia/Tokyo'), d Date)")
    time, digits = dt.datetime(2026, 1, 2, 9, tzinfo=TOKYO), Decimal("0.10000000000000001")
    document = {"d": "2026-01-02", "t": time, "u": {"day": time.date(), "m": digits, "s": "2026-01-02", "time": time}}
    db.insert("t", [(document,)], settings={"session_timezone": "UTC"})
    db.insert("t", db.query("SELECT * FROM t", json=layout).rows())
    values = "toUnixTimestamp(v.t), toUnixTimestamp(v.u.time.:DateTime), mapValues(JSONAllPathsWithTypes(v))"
    kinds = ["Date", "DateTime('Asia/Tokyo')", "Date", "Decimal(38, 17)", "String", "DateTime"]
    assert db.query(f"SELECT {values} FROM t").rows() == [(time.timestamp(), time.timestamp(), kinds)] * 2


def test_rows_that_do_not_fit_are_kept_aside_and_new_keys_become_columns(db, tmp_path):
    create(db, "n UInt8, a Array(UInt8)")
    rows = [{"n": 1, "new": ID}, {"n": "x"}, {"n": 300}, {"n": 2, "a": [1, object()]}, {"n": 3.0, "a": [1]}]
    summary = db.insert("t", rows, rejects=tmp_path / "bad.jsonl", add_columns=True)
    assert (summary.rejected_rows, printed(db)) == (3, [f"1\t[]\t{ID}", "3\t[1]\t\\N"])
    kept = map(json.loads, (tmp_path / "bad.jsonl").read_text().splitlines())
    assert [(it["row"], it["column"], it["values"]) for it in kept] == [
        (1, "n", {"n": "x"}),
        (2, "n", {"n": 300}),
        (3, "a", {"n": 2, "a": None}),
    ]


@pytest.mark.parametrize("form", [dict, pa.table])
def test_cast_names_its_columns(db, form):
    create(db, "a Float32, b Float32, day Date")
    columns = {"a": [0.1], "b": [0.1], "day": ["2026-01-01"]}
    with pytest.raises(arrowhouse.DataError, match="column `b`"):
        db.insert("t", form(columns), cast=["a", "day"])
    db.insert("t", form(columns | {"b": [0.5]}), cast=["a", "day"])
    assert printed(db) == ["0.1\t0.5\t2026-01-01"]


def test_all_rows_have_a_say_in_the_types_of_a_new_table(db):
    first = {"id": 1, "f": 1, "d": Decimal(1), "t": dt.date(2026, 1, 1), "late": None, "any": 1, "own": 1, "a": []}
    last = {"id": 2, "f": 1.5, "d": Decimal("0.25"), "t": dt.datetime(2026, 1, 1, 1), "late": ID, "any": "x", "a": [1]}
    db.insert("t", [first] * MANY + [last], create=True, order_by="id", column_types={"own": "UInt8"})
    assert types(db) == {
        "id": "Int64",
        "f": "Nullable(Float64)",
        "d": "Nullable(Decimal(38, 2))",
        "t": "Nullable(DateTime64(6, 'UTC'))",
        "late": "Nullable(UUID)",
        "any": "Dynamic",
        "own": "UInt8",
        "a": "Array(Nullable(Int64))",
    }
    assert printed(db, "SELECT * FROM t WHERE id = 2") == [f"2\t1.5\t0.25\t2026-01-01 01:00:00.000000\t{ID}\tx\t0\t[1]"]
    with pytest.raises(arrowhouse.UsageError, match="columns"):
        db.insert("u", [(1,)], create=True)
    with pytest.raises(arrowhouse.UsageError, match="no column `m`"):
        db.insert("u", [(1,)], ["n"], create=True, column_types={"m": "UInt8"})


@pytest.mark.parametrize("in_file", [False, True])
def test_keys_and_versions_of_a_new_table_hold_no_null(each_db, tmp_path, in_file):
    frame = pd.DataFrame({name: [1] for name in ["id", "part", "version", "open", "given", "abs"]})
    frame.to_parquet(tmp_path / "a.parquet")
    layout = {
        "engine": "ReplacingMergeTree(version)",
        "order_by": "id, ifNull(open, 0), given",
        "partition_by": "abs(part)",
    }
    each_db.insert(
        "t",
        tmp_path / "a.parquet" if in_file else frame,
        create=True,
        column_types={"given": "Nullable(UInt8)"},
        **layout,
    )
    plain, nullable = (
        dict.fromkeys(["id", "part", "version"], "Int64"),
        dict.fromkeys(["open", "abs"], "Nullable(Int64)"),
    )
    assert types(each_db) == plain | nullable | {"given": "Nullable(UInt8)"}
    with pytest.raises(arrowhouse.DataError, match="column `id`, row 0: NULL"):
        each_db.insert("u", pa.table({"id": pa.nulls(1, pa.int8())}), create=True, order_by="id")


def test_nan_in_pandas_is_null_where_a_column_holds_that(db):
    create(db, "f Float32, n Nullable(Float64), i Nullable(Int8), t Nullable(DateTime), o Nullable(UUID)")
    frame = pd.read_csv(io.StringIO("f,n,i,t\n,,,\n1.5,1.5,2,\n")).assign(o=[math.nan, ID])
    db.insert("t", frame)
    db.insert("t", frame[:1], null_as_default=True)
    assert sorted(printed(db)) == ["0\t\\N\t\\N\t\\N\t\\N", f"1.5\t1.5\t2\t\\N\t{ID}", "nan\t\\N\t\\N\t\\N\t\\N"]


def test_a_later_frame_or_a_series_may_be_all_nan(db):
    db.insert("t", pd.read_csv(io.StringIO("n,s\n1,x\n2,\n"), chunksize=1), create=True)
    db.insert("t", {"n": pd.Series([math.nan])})
    assert sorted(printed(db)) == ["1\tx", "2\t\\N", "\\N\t\\N"]


def test_numpy_arrays(db):
    matrix = np.arange(4, dtype="f4").reshape(2, 2)
    create(db, "a Int8, b Int8, v Array(Float32), t Nullable(DateTime64(3, 'UTC'))")
    db.insert("t", matrix.T, ["a", "b"])
    db.insert("t", matrix, ["v"])
    times = np.array(["2026-01-01T00:00:00.5", "NaT"], "M8[ms]")
    db.insert("t", {"a": np.array([5, 6], ">i4"), "v": matrix[::-1], "t": times})
    assert sorted(printed(db)) == [
        *("0\t0\t[0,1]\t\\N", "0\t0\t[2,3]\t\\N", "0\t2\t[]\t\\N", "1\t3\t[]\t\\N"),
        *("5\t0\t[2,3]\t2026-01-01 00:00:00.500", "6\t0\t[0,1]\t\\N"),
    ]


def test_objects_travel_with_a_query_as_their_values(db):
    for frame in (pd.DataFrame({"n": [1], "id": [ID]}), pl.DataFrame([(1, ID)], ["n", "id"], orient="row")):
        assert db.query("SELECT n, toString(id) FROM ids", tables={"ids": frame}).rows() == [(1, str(ID))]


def test_a_generator_that_fails_stores_nothing_and_is_the_cause(db):
    def rows():
        yield from [(1,)] * MANY
        raise KeyError("gone")

    create(db, "n UInt8")
    with pytest.raises(arrowhouse.DataError, match="KeyError: 'gone'") as failed:
        db.insert("t", rows())
    assert isinstance(failed.value.__cause__, KeyError)
    with pytest.raises(arrowhouse.ServerError) as failed:
        db.insert("t", db.query("SELECT throwIf(number = 300000) AS n FROM numbers(400000)").iter_polars())
    assert (failed.value.code, printed(db)) == (395, [])


def test_a_refusal_ends_an_endless_generator(db):
    create(db, "n UInt8")
    with pytest.raises(arrowhouse.DataError, match="row 256"):
        db.insert("t", zip(itertools.count()))


def test_python_exits_cleanly_while_a_stream_is_still_read(db, url):
    create(db, "n Int64, CONSTRAINT small CHECK n < 5")
    code = """
import sys, time, arrowhouse, pyarrow as pa
def batches():
    while True:
        time.sleep(0.02)
        yield pa.record_batch({"n": [9] * 70000})
try:
    arrowhouse.connect(sys.argv[1]).insert("t", pa.RecordBatchReader.from_batches(pa.schema({"n": "int64"}), batches()))
except arrowhouse.ServerError as error:
    print(error.code)
"""
    done = subprocess.run([sys.executable, "-c", code, url], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "469\n", "")


def test_the_async_client_takes_rows_and_async_generators(db, url):
    async def rows(count, stalls=False):
        row = {}
        for row["n"] in range(count):
            yield row
        await asyncio.sleep(999 * stalls)

    async def main():
        client = await arrowhouse.connect_async(url)
        await client.insert("t", rows(MANY), create=True)
        await client.insert("t", (await client.query("SELECT number AS n FROM numbers(3)")).iter_pandas())
        await client.insert("t", zip([-1]), ["n"])
        for count in (0, MANY):
            with pytest.raises(arrowhouse.TimeoutError):
                await client.insert("t", rows(count, stalls=True), timeout=1)
        with pytest.raises(arrowhouse.DataError, match="row 0"):
            await client.insert("t", itertools.repeat(("x",)))

    asyncio.run(main())
    assert printed(db, "SELECT count(), uniqExact(n) FROM t") == [f"{MANY + 4}\t{MANY + 1}"]


@pytest.mark.parametrize("frame", [lambda it: pd.DataFrame(it, copy=False), pl.DataFrame, pa.table, pa.record_batch])
def test_a_generator_may_write_to_the_frame_that_it_has_yielded(db, frame):
    def frames():
        buffer = np.zeros(2, np.int64)
        for n in range(3):
            buffer[:] = n
            yield frame({"n": buffer})

    create(db, "n Int64")
    db.insert("t", frames())
    assert db.query("SELECT arraySort(groupArray(n)) FROM t").scalar() == [0, 0, 1, 1, 2, 2]


def test_a_named_tuple_matches_by_name_where_the_column_has_names(db):
    place = collections.namedtuple("Place", "lon lat")(13, 52)
    create(db, "named Tuple(lat Int8, lon Int8), plain Tuple(Int8, Int8)")
    db.insert("t", [(place, place)])
    assert db.query("SELECT named.lat, plain.1 FROM t").rows() == [(52, 13)]
    with pytest.raises(arrowhouse.DataError, match="no element"):
        db.insert("t", [(Pair(1, 2), place)])


def test_the_order_of_keys_has_no_say_in_a_new_type(db):
    db.insert("t", [{"v": {"a": 1, "b": "x"}}, {"v": {"b": "y", "a": 2}}], create=True)
    assert db.query("SELECT v.a, v.b, toTypeName(v.a) FROM t").rows() == [
        (1, "x", "Nullable(Int64)"),
        (2, "y", "Nullable(Int64)"),
    ]


@pytest.mark.parametrize("column", [lambda it: it.array, pd.Categorical, pd.Index, lambda it: it.to_numpy(object)])
def test_what_is_missing_in_an_array_of_pandas_is_null(db, column):
    create(db, "s Nullable(String)")
    db.insert("t", {"s": column(pd.Series(["a", math.nan]))}, cast=True)
    assert db.query("SELECT count(s), count() FROM t").rows() == [(1, 2)]


def test_a_timeout_stops_a_generator_that_never_ends(db):
    def rows():
        while True:
            time.sleep(0.01)
            yield (1,)

    create(db, "n Int8")
    with pytest.raises(arrowhouse.TimeoutError):
        db.insert("t", rows(), timeout=0.2)
    assert db.query("SELECT count() FROM t").scalar() == 0


def test_a_month_is_no_length_of_time(db):
    create(db, "n Time64(3)")
    with pytest.raises(arrowhouse.DataError, match="no fixed length"):
        db.insert("t", [(np.timedelta64(1, "M"),)])


def test_a_json_path_stays_beside_a_longer_one(db):
    create(db, "j JSON(`http.cost` Decimal(9, 2))")
    db.execute("""INSERT INTO t VALUES ('{"http": "x", "http.status": 200, "http.cost": 1.5}')""")
    rows = db.query("SELECT j FROM t").rows()
    assert repr(rows) == repr([({"http": "x", "http.cost": Decimal("1.5"), "http.status": 200},)])
    db.insert("t", rows)
    assert db.query("SELECT count(), uniqExact(toString(j)) FROM t").rows() == [(2, 1)]
