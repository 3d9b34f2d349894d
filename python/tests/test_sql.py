import datetime as dt
import operator
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pytest
from polars import col
from polars.testing import assert_frame_equal

import arrowhouse

TOKYO = ZoneInfo("Asia/Tokyo")
EVENTS = """
CREATE TABLE events ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 16 AS
SELECT toInt32(number) AS id, if(number % 5 = 0, NULL, toString(number % 7) || '''%') AS `a "s"`,
       toLowCardinality(toString(number % 3)) AS c, CAST(number % 2 + 1 AS Enum8('z' = 1, 'a' = 2)) AS e,
       [0., -0., nan, -nan, 1.5, -inf, NULL][number % 7 + 1] AS f, toDecimal64(number, 2) / 4 AS m,
       toDateTime(1767225600 + number * 40000, 'Asia/Tokyo') AS t, toDate(t) AS d, toBool(number % 2) AS b,
       toInt128(number) AS wide, reinterpretAsUUID(toString(number)) AS u
FROM numbers(1000)
"""
TEXT = col('a "s"')


def last_scan(db):
    """The rows that the server read and sent, and the columns that it read, in the last query of the table."""
    db.execute("SYSTEM FLUSH LOGS")
    sql = """SELECT read_rows, result_rows, length(columns) FROM system.query_log
             WHERE type = 'QueryFinish' AND has(tables, currentDatabase() || '.events') AND query_kind = 'Select'
             ORDER BY event_time_microseconds DESC LIMIT 1"""
    return db.query(sql).rows()[0]


def test_a_join_with_a_frame_a_file_or_a_table_runs_on_the_server(each_db, tmp_path):
    db = each_db
    db.execute(EVENTS)
    users = pd.DataFrame({"id": [1, 2, 4], "plan": ["a", "b", "a"]})
    users.to_parquet(tmp_path / "users.parquet")
    db.insert("kept", users, create=True)
    for table in (users, pl.from_pandas(users), tmp_path / "users.parquet", db.table("kept")):
        sql = "SELECT plan, sum(m) FROM events JOIN users USING (id) GROUP BY plan ORDER BY plan"
        assert db.sql(sql, tables={"users": table}).rows() == [("a", Decimal("1.25")), ("b", Decimal("0.5"))]
        assert last_scan(db)[1] == 2


def test_a_frames_uuids_join_with_the_servers(db):
    db.execute(EVENTS)
    some = db.query("SELECT u FROM events WHERE id < 3").to_pandas()
    assert db.sql("SELECT count(*) FROM events JOIN known USING (u)", tables={"known": some}).rows() == [(3,)]


def test_parameters_and_the_servers_functions(db):
    db.execute(EVENTS)
    sql = "SELECT uniqExact(c) FROM events WHERE d >= $day AND m < $m AND t < $t AND array_has($ids, id) AND u <> $u"
    params = {"day": dt.date(2026, 1, 1), "m": Decimal("1.01"), "t": dt.datetime(2027, 1, 1, tzinfo=TOKYO)}
    assert db.sql(sql, params | {"ids": [1, 2, 6], "u": uuid.uuid4()}).rows() == [(2,)]


def test_a_timedelta_is_a_length_of_time(db):
    sql = """SELECT $d AS d, TIMESTAMP '2024-01-01 12:00:00' + $d AS later,
             TIMESTAMP '2024-01-03 00:00:00' - TIMESTAMP '2024-01-01 00:00:00' > $d AS longer"""
    assert db.sql(sql, {"d": dt.timedelta(1)}).rows() == [(dt.timedelta(1), dt.datetime(2024, 1, 2, 12), True)]


def test_datafusions_own_types_reach_each_library(db):
    sql = """SELECT arrow_cast('a', 'Dictionary(Int8, Utf8)') AS c, interval '1 month 2 days' AS i,
             arrow_cast(1.5, 'Decimal256(50, 1)') AS w, time '01:02:03' AS t"""
    assert db.sql(sql).rows() == [("a", (1, dt.timedelta(2)), Decimal("1.5"), dt.time(1, 2, 3))]
    assert db.sql(sql).to_polars().row(0)[::2] == ("a", "1.5")
    assert db.sql(sql).to_pandas().iloc[0].tolist()[::2] == ["a", Decimal("1.5")]


def test_errors_of_sql(db):
    for sql, cause in [("SELEC 1", "SELEC"), ("SELECT * FROM missing", "missing"), ("CREATE SCHEMA s", "query")]:
        with pytest.raises(arrowhouse.UsageError, match=cause):
            db.sql(sql)
    with pytest.raises(arrowhouse.ServerError) as failed:
        db.sql("SELECT * FROM clickhouse('SELECT throwIf(number = 1) FROM numbers(2)')").rows()
    assert failed.value.code == 395
    with pytest.raises(arrowhouse.UsageError) as wrong:
        db.sql("SELECT 1 a 'clickhouse://ann:hunter2@host'")
    assert "ann:***@" in str(wrong.value)


START = dt.datetime(2026, 1, 1, 9, tzinfo=TOKYO)
COMPARISONS = [operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt]
PUSHED = [
    col("id") == 7,
    (col("id") > 990) | (col("id") <= 3),
    col("id").is_between(10, 20, closed="left"),
    ~col("id").is_in([1, 2]),
    TEXT == "1'%",
    ~TEXT.str.starts_with("1") & TEXT.str.contains("'%", literal=True),
    TEXT.is_null() | TEXT.str.ends_with("2'%"),
    col("c").is_in(["0", "x"]),
    col("e") < "m",
    col("m") >= Decimal("10.125"),
    col("m") < 3,
    *[test(col("t"), at) for test in COMPARISONS for at in (START, START.replace(microsecond=500_000))],
    col("t").dt.year() == 2027,
    col("t").dt.date() == dt.date(2026, 1, 2),
    col("d") > dt.date(2026, 6, 1),
    col("b"),
    *[test(col("f"), n) for test in COMPARISONS for n in (0.0, 1.5)],
]
LOCAL = [
    col("wide") < "2",
    col("f") == float("nan"),
    col("id").is_in([]),
    ~((col("id") > 5) & (col("id") % 2 == 0)),
    (col("id") < 5) | (col("id").hash() % 9 == 0),
    (col("id") & 2) == 2,
    TEXT.is_in(["1'%", None], nulls_equal=True),
]


def test_polars_filters_give_polars_own_rows(each_db):
    each_db.execute(EVENTS)
    lazy, whole = each_db.table("events").to_polars_lazy(), each_db.query("SELECT * FROM events").to_polars()
    for at, predicate in enumerate(PUSHED + LOCAL):
        expected = whole.filter(predicate).select("id")
        assert_frame_equal(lazy.filter(predicate).select("id").collect(), expected, check_row_order=False)
        if at < len(PUSHED):
            assert last_scan(each_db)[1] == len(expected), str(predicate)
    assert_frame_equal(lazy.collect().sort("id"), whole.sort("id"))


def test_polars_columns_keys_and_limits_reach_the_server(db):
    db.execute(EVENTS)
    lazy = db.table("events").to_polars_lazy()
    assert lazy.filter(col("id") == 100, col("m").sqrt() > 1).select("c").collect().rows() == [("1",)]
    assert last_scan(db) == (16, 1, 3)
    assert lazy.select("id").head(3).collect().height == last_scan(db)[1] == 3
    assert lazy.head(3).filter(col("id") > 500).collect().height == 0
    assert lazy.select(pl.len()).collect().item() == 1000


def test_a_table_is_read_anew_each_time(db):
    db.execute("CREATE TABLE t (n UInt8) ENGINE = ReplacingMergeTree ORDER BY n")
    merged = db.table("t", final=True)
    assert merged.rows() == []
    for _ in range(2):
        db.execute("INSERT INTO t VALUES (1)")
    assert merged.rows() == pl.DataFrame(merged).rows() == [(1,)]
