"""Tables, datasets and lazy frames: the right rows, of which few travel."""

import asyncio
import datetime as dt
import functools
import json
import operator
import pickle
import subprocess
import sys
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest
from polars import col
from polars.testing import assert_frame_equal
from pyarrow.compute import field

import arrowhouse
from arrowhouse import _deep_json

EVENTS = """
CREATE TABLE events ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 16 AS
SELECT toInt64(number) AS id, id % 7 AS k, if(id % 5 = 0, NULL, toString(k) || '''') AS s,
       toLowCardinality(toString(id % 3)) AS c, [0., -0., nan, 1.5, NULL][id % 5 + 1] AS f, toDecimal64(id, 2) / 4 AS m,
       toDateTime(1767225600 + id, 'Asia/Tokyo') AS t, [toString(id)] AS tags, map('a', s) AS notes,
       CAST((k, s) AS Tuple(k Int64, s Nullable(String))) AS pair
FROM numbers(3000)
"""
START = dt.datetime(2026, 1, 1, 9, tzinfo=ZoneInfo("Asia/Tokyo"))


@pytest.fixture
def events(db):
    db.execute(EVENTS)
    return db.table("events")


@pytest.fixture
def dataset(events):
    return events.to_dataset()


@pytest.fixture
def whole(db, dataset):
    """The witness: pyarrow's own dataset, of rows that have not been through DataFusion."""
    return ds.dataset(db.query("SELECT * FROM events ORDER BY id").to_arrow().cast(dataset.schema))


@pytest.fixture
def last_scan(db):
    """The rows that the last whole query of the table read and sent, and the columns that it read."""

    def look():
        db.execute("SYSTEM FLUSH LOGS")
        sql = """SELECT read_rows, result_rows, length(columns) FROM system.query_log
                 WHERE type = 'QueryFinish' AND has(tables, currentDatabase() || '.events') AND query_kind = 'Select'
                 ORDER BY event_time_microseconds DESC LIMIT 1"""
        return db.query(sql).rows()[0]

    return look


def ids(table):
    return sorted(table["id"].to_pylist())


def test_a_table_answers_small_questions_on_the_server(db, events, last_scan):
    assert (events.count(), last_scan()[1]) == (3000, 1)
    assert (len(events.head().rows()), last_scan()[1]) == (5, 5)
    assert events.head(0).rows() == []
    assert events.schema == events.head(1).to_arrow().schema
    assert pa.schema(events).names == events.schema.names == db.query("SELECT * FROM events LIMIT 0").column_names
    with pytest.raises(arrowhouse.UsageError, match="head"):
        events.head(-1)
    with pytest.raises(TypeError):
        events.head("1; SELECT 2")


def test_counts_are_of_merged_rows_under_final(db):
    db.execute("CREATE TABLE t (n UInt8) ENGINE = ReplacingMergeTree ORDER BY n")
    db.execute("SYSTEM STOP MERGES t")
    for _ in range(2):
        db.execute("INSERT INTO t VALUES (1)")
    merged = db.table("t", final=True)
    assert (db.table("t").count(), merged.count(), merged.to_dataset().count_rows()) == (2, 1, 1)


def test_the_asyncio_client_has_the_same(url, events):
    async def main():
        async with await arrowhouse.connect_async(url) as db:
            table = db.table("events")
            assert (await table.count(), len(await (await table.head(3)).rows())) == (3000, 3)
            assert table.schema == events.schema
            assert ids(table.to_dataset().to_table(filter=field("id") == 7)) == [7]
            read = await (await db.sql("SELECT id FROM events")).to_polars_lazy()
            written = await (await db.sql("INSERT INTO events SELECT * FROM events WHERE id = 7")).to_polars_lazy()
            for _ in range(2):
                assert (written.collect().item(), read.filter(col("id") == 7).collect().height) == (1, 2)

    asyncio.run(main())


def test_duckdb_sends_its_filters_and_columns(dataset, whole, last_scan):
    assert duckdb.sql("SELECT s FROM dataset WHERE id = 7").fetchall() == [("0'",)]
    assert last_scan() == (16, 1, 2)
    duck = duckdb.connect()
    duck.execute("CREATE TABLE copied AS FROM whole")
    for where in [
        "id IN (1, 7, 9) OR k = 3",
        "s NOT IN ('1''', '2''', 'x')",
        "s IS NULL AND c = '1'",
        "m BETWEEN 1 AND 2.25",
        "t < '2026-01-01 09:00:03.5+09'",
        "f = 0",
    ]:
        expected = duck.sql(f"SELECT id, tags, notes, pair FROM copied WHERE {where} ORDER BY id").fetchall()
        assert duck.sql(f"SELECT id, tags, notes, pair FROM dataset WHERE {where} ORDER BY id").fetchall() == expected
        assert last_scan()[1] == len(expected) > 0, where
    assert duck.sql("SELECT count(*) FROM dataset a JOIN dataset b USING (id)").fetchall() == [(3000,)]


def test_pyarrows_filters_reach_the_server(dataset, whole, last_scan):
    for condition in [
        ~((field("id") > 5) | (field("s") == "1'")),
        ~field("s").isin(["1'", "2'"]),
        field("s").isin(["1'", None]),
        pc.ends_with(field("s"), "3'") & (field("c") != "0"),
        ~(field("f") >= 0),
        field("f").is_null(nan_is_null=True),
        field("m") <= Decimal("1.5"),
        field("t") < START + dt.timedelta(seconds=2.5),
    ]:
        expected = ids(whole.to_table(filter=condition))
        assert ids(dataset.to_table(["id"], condition)) == expected
        assert last_scan()[1] == len(expected) > 0, str(condition)
    partly = (field("id") < 20) & (field("k") + 1 == 2)
    assert (ids(dataset.to_table(filter=partly)), last_scan()[1]) == ([1, 8, 15], 20)


def test_every_reader_of_a_dataset_agrees_with_pyarrows(dataset, whole, last_scan):
    some = field("id") < 9
    assert dataset.to_table().sort_by("id").to_pylist()[:2] == whole.head(2).to_pylist()
    for columns in (["s", "id"], [], {"twice": field("id") * 2, "inner": field("pair", "k")}, ["pair.s"], ["k", "k"]):
        for condition in (some, field(0) == 3, some & (field("pair", "k") == 1), pc.scalar(False)):
            ours, theirs = dataset.to_table(columns, condition), whole.to_table(columns, condition)
            assert (ours.num_rows, ours) == (theirs.num_rows, theirs)
    assert [batch.num_rows for batch in dataset.to_batches(filter=some, batch_size=4)] == [4, 4, 1]
    assert (dataset.count_rows(), last_scan()[1]) == (3000, 1)
    assert (dataset.count_rows(some), last_scan()[1:]) == (9, (9, 1))
    assert dataset.to_table([]).num_rows == 3000
    assert (dataset.head(2).num_rows, dataset.head(0).num_rows) == (2, 0)
    assert dataset.head(2, filter=field("id") + 1 > 2995).num_rows == 2
    assert ids(dataset.take([0, 2], filter=some)) == [0, 2]

    narrowed = dataset.filter(some).filter(field("k") == 1)
    assert (narrowed.count_rows(), ids(narrowed.to_table(filter=field("id") > 1))) == (2, [8])
    assert duckdb.sql("SELECT id FROM narrowed WHERE id < 5").fetchall() == [(1,)]
    assert narrowed.sort_by([("id", "descending")]).to_table()["id"].to_pylist() == [8, 1]

    scanner = dataset.scanner(["id"], some)
    for _ in range(2):
        assert ids(scanner.to_table()) == ids(scanner.to_reader().read_all()) == ids(pa.table(scanner)) == [*range(9)]

    lazy = pl.scan_pyarrow_dataset(dataset).filter(col("id").is_in([1, 7])).select("s")
    assert (sorted(lazy.collect()["s"]), last_scan()[1:]) == (["0'", "1'"], (2, 2))


def test_datasets_join(db):
    for name in "ab":
        db.execute(
            f"CREATE TABLE {name} ORDER BY id AS SELECT toInt64(number) AS id, 0 AS g, id AS {name} FROM numbers(3)"
        )
    a, b = db.table("a").to_dataset(), db.table("b").to_dataset()
    assert ids(a.join(b.filter(field("id") > 0), ["id", "g"], join_type="inner").to_table()) == [1, 2]
    assert a.join_asof(b, "id", "g", 0).to_table()["b"].to_pylist() == [0, 1, 2]


def test_what_a_dataset_cannot_do_is_an_error(db, dataset, tmp_path):
    other = ds.dataset(pa.table({"id": [1], "other": [2]}))
    for attempt in [
        lambda: dataset.get_fragments(),
        lambda: dataset.replace_schema(dataset.schema),
        lambda: dataset.children,
        lambda: pickle.dumps(dataset),
        lambda: ds.dataset([dataset, dataset]).to_table(),
        lambda: ds.UnionDataset(dataset.schema, [dataset]).to_table(),
        lambda: ds.Scanner.from_dataset(dataset).to_table(),
        lambda: ds.Scanner.from_dataset(dataset).count_rows(),
    ]:
        with pytest.raises((NotImplementedError, AttributeError, TypeError, OSError), match="arrowhouse"):
            attempt()
    with pytest.raises(TypeError, match="Scanner"):
        ds.write_dataset(dataset, tmp_path, format="parquet")
    ds.write_dataset(dataset.scanner(["id"]).to_reader(), tmp_path, format="parquet")
    assert ds.dataset(tmp_path).count_rows() == 3000
    db.execute("CREATE TABLE plain ORDER BY id AS SELECT toInt64(1) AS id")
    with pytest.raises(OSError, match="arrowhouse"):
        other.join(db.table("plain").to_dataset(), "id")
    with pytest.raises(pa.ArrowInvalid, match="missing"):
        dataset.scanner(filter=field("missing") == 1)
    db.execute("ALTER TABLE events MODIFY COLUMN k String")
    with pytest.raises(arrowhouse.DataError, match="changed its type"):
        dataset.to_table(["k"])


def test_a_scan_that_fails_halfway_is_an_error(db):
    db.execute("CREATE VIEW v AS SELECT number + throwIf(number = 200000, 'halfway') AS n FROM numbers(300000)")
    dataset = db.table("v").to_dataset()
    with pytest.raises(arrowhouse.ServerError, match="halfway"):
        dataset.to_table()
    with pytest.raises(duckdb.Error, match="halfway"):
        duckdb.sql("SELECT sum(n) FROM dataset").fetchall()


def test_a_process_ends_well_with_scans_unfinished(db, url):
    db.execute("CREATE VIEW endless AS SELECT number FROM system.numbers")
    program = f"""
import arrowhouse, duckdb
dataset = arrowhouse.connect({url!r}).table("endless").to_dataset()
reader = dataset.scanner().to_reader()
reader.read_next_batch()
duckdb.sql("FROM dataset LIMIT 1").fetchall()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_lazy_query_runs_anew_with_the_frames_columns_filters_and_limit(db, events, last_scan):
    wanted = [1, 2]
    sql = "SELECT id, s, m * 2 AS twice FROM events WHERE array_has($p0, k) ORDER BY id DESC -- the latest first\n;"
    expected = db.sql(sql, {"p0": wanted}).to_polars()
    result = db.sql(sql, {"p0": wanted})
    lazy = result.to_polars_lazy()
    wanted.clear()
    for _ in range(2):
        assert_frame_equal(lazy.collect(), expected)
    assert (lazy.filter(col("id") < 9).select("id").collect()["id"].to_list(), last_scan()[1:]) == ([8, 2, 1], (3, 2))
    assert_frame_equal(lazy.head(3).collect(), expected.head(3))
    assert last_scan()[1] == 3
    assert lazy.head(3).filter(col("id") < 9).collect().height == 0
    assert lazy.join(lazy, on="id").collect().height == expected.height
    db.execute("INSERT INTO events (id, k) VALUES (5000, 1)")
    assert lazy.collect()["id"][0] == 5000
    for again in (result.to_polars_lazy, result.rows):
        with pytest.raises(arrowhouse.UsageError, match="has been read"):
            again()


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id FROM events ORDER BY id DESC LIMIT 20",
        "SELECT id, row_number() OVER (ORDER BY id DESC) FROM events",
        "WITH e AS (SELECT * FROM events) SELECT k AS id, count(*), sum(e.m) FROM e GROUP BY k",
        "SELECT id FROM events WHERE id < 9 UNION ALL SELECT 1 ORDER BY id",
        "CREATE VIEW v AS SELECT id FROM events; SELECT * FROM v",
        "SELECT * FROM clickhouse('SELECT id FROM events')",
    ],
)
def test_a_filter_applies_to_the_result_of_the_statement(db, events, sql):
    expected, lazy = db.sql(sql).to_polars(), db.sql(sql).to_polars_lazy()
    for condition in (col("id") < 5, col("id") > 2990):
        assert_frame_equal(lazy.filter(condition).collect(), expected.filter(condition), check_row_order=False)


def test_a_time_without_a_zone_is_compared_as_it_is(db, events):
    sql = "SELECT id, arrow_cast(to_local_time(t), 'Timestamp(Millisecond, None)') AS at FROM events"
    condition = col("at") < dt.datetime(2026, 1, 1, 9, 0, 2, 500_000)
    assert sorted(db.sql(sql).to_polars_lazy().filter(condition).collect()["id"]) == [0, 1, 2]


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO t VALUES (1)",
        "/* SELECT */ INSERT INTO t SELECT 1",
        "INSERT INTO t VALUES (1); SELECT count(*) FROM t",
        "EXPLAIN ANALYZE INSERT INTO t VALUES (1)",
    ],
)
def test_a_write_runs_once(db, sql):
    db.execute("CREATE TABLE t (n UInt8) ENGINE = Memory")
    lazy = db.sql(sql).to_polars_lazy()
    assert lazy.collect().rows() == lazy.collect().rows() != []
    assert db.query("SELECT count() FROM t").scalar() == 1


def test_a_table_is_created_once(db):
    lazy = db.sql("CREATE TABLE IF NOT EXISTS t AS SELECT 1 AS n").to_polars_lazy()
    db.execute("DROP TABLE t")
    assert (lazy.collect().item(), db.query("EXISTS t").scalar()) == (1, 0)


def test_a_copy_runs_once(db, tmp_path):
    result = db.sql(f"COPY (SELECT 1 AS n) TO '{tmp_path}/n.parquet'")
    (tmp_path / "n.parquet").unlink()
    assert result.to_polars_lazy().collect().item() == 1
    assert not list(tmp_path.iterdir())


def test_what_cannot_run_again_is_kept(db, url, events):
    stream = pa.table({"id": [1, 2]}).to_reader()
    with db.session() as session, arrowhouse.connect(url, pool_size=1) as single:
        for result in (
            lambda: db.sql("SELECT id FROM events JOIN stream USING (id)", tables={"stream": stream}),
            lambda: db.query("SELECT id FROM events WHERE id IN (1, 2)"),
            lambda: session.sql("SELECT id FROM events WHERE id IN (1, 2)"),
            lambda: single.sql("SELECT id FROM events"),
        ):
            lazy = result().to_polars_lazy().filter(col("id").is_between(1, 2))
            assert sorted(lazy.collect()["id"]) == sorted(lazy.collect()["id"]) == [1, 2]


def alternatives(column, count):
    return [(column("id") == at) & (column("k") == at % 5) for at in range(count)]


@pytest.mark.parametrize("count", [60, 2000])
def test_a_long_filter_reaches_the_server(events, dataset, last_scan, count):
    expected = [at for at in range(count) if at % 5 == at % 7]
    assert ids(dataset.to_table(["id"], functools.reduce(operator.or_, alternatives(field, count)))) == expected
    assert last_scan()[1] == len(expected)
    # Polars itself takes most of a minute to plan a chain of 2,000.
    terms = alternatives(col, count)
    condition = pl.any_horizontal(functools.reduce(operator.or_, terms[:500]), *terms[500:])
    assert sorted(events.to_polars_lazy().filter(condition).collect()["id"]) == expected
    assert last_scan()[1] == len(expected)


def test_a_long_list_of_conditions_keeps_its_nulls_under_not(db, events, last_scan):
    fetched, lazy = db.query("SELECT * FROM events").to_polars(), events.to_polars_lazy()
    for condition in (
        ~pl.any_horizontal(col("s") == f"{n}'" for n in range(3, 200)),
        ~pl.all_horizontal(col("id") > 9, *(col("s") != f"{n}'" for n in range(3, 200))),
    ):
        expected = sorted(fetched.filter(condition)["id"])
        assert (sorted(lazy.filter(condition).collect()["id"]), last_scan()[1]) == (expected, len(expected))


def test_a_filter_that_is_too_deep_or_too_long_to_send_still_applies(events, dataset, whole, last_scan):
    def nested(column):
        condition = column("id") == 0
        for at in range(1, 100):
            condition = (column("id") != at // 2) & ((column("id") == at) | ~(column("f") < 2.0) | condition)
        return condition

    expected = ids(whole.to_table(filter=nested(field)))
    assert ids(dataset.to_table(filter=nested(field))) == expected
    assert sorted(events.to_polars_lazy().filter(nested(col)).collect()["id"]) == expected
    many = field("id").isin(range(5, 20_000)) & (field("id") < 8)
    assert (ids(dataset.to_table(filter=many)), last_scan()[1]) == ([5, 6, 7], 8)


def test_deep_json_is_read_as_pythons_parser_would():
    inner = {"a]": [1, -2.5e3, None, True, {}, []], "": '"{,:\\'}
    value = _deep_json.loads('{"x": [' * 20_000 + json.dumps(inner) + "]}" * 20_000)
    for _ in range(20_000):
        [value] = value["x"]
    assert value == inner
