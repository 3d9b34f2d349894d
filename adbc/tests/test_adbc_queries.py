"""Results, parameters, cancelling and partitions."""

import datetime
import decimal
import time
import uuid
import zoneinfo
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

ENDLESS = "SELECT number FROM system.numbers"


def test_a_result_streams_and_can_be_left(cursor):
    assert cursor.execute(ENDLESS).fetchmany(3) == [(0,), (1,), (2,)]
    assert cursor.execute("SELECT 'a';;;").fetchall() == [("a",)]
    assert cursor.execute("SELECT 1 AS n WHERE 0").fetch_arrow_table().schema.names == ["n"]


def test_an_error_in_the_middle_keeps_its_status_and_code(cursor, fails):
    cursor.execute("SELECT throwIf(number = 300000) FROM system.numbers")
    with fails("INVALID_DATA", 395):
        cursor.fetch_arrow_table()
    with pytest.raises(pa.ArrowInvalid, match="NUL"):
        cursor.execute("SELECT 1 AS `a\\0b`").fetchall()
    assert cursor.execute("SELECT 1").fetchall() == [(1,)]


def test_an_open_result_makes_room_if_it_is_small(connection, cursor, rows, fails):
    first = cursor.execute("SELECT number FROM numbers(200000)").fetchone()
    assert rows("SELECT 1") == [(1,)]
    assert [first, *cursor.fetchall()] == [(n,) for n in range(200000)]
    reader = cursor.execute(ENDLESS).fetch_record_batch()
    with fails("INVALID_STATE", match="earlier result"):
        rows("SELECT 1")
    assert reader.read_next_batch()[0][0].as_py() == 0


def test_running_again_ends_the_earlier_result(cursor):
    statement = cursor.adbc_statement
    statement.set_sql_query(ENDLESS)
    earlier, _ = statement.execute_query()
    statement.set_sql_query("SELECT 1 AS n")
    assert pa.table(statement.execute_query()[0]).to_pydict() == {"n": [1]}
    with pytest.raises(pa.ArrowInvalid, match="used again"):
        pa.table(earlier)


def test_cancel_from_another_thread(connect, connection, rows, fails):
    watcher = connect().cursor()
    running = "SELECT count() FROM system.processes WHERE query_id = ?"
    rows("CREATE TEMPORARY TABLE kept AS SELECT 1")
    for whole_connection in False, True:
        query_id = str(uuid.uuid4())
        cursor = connection.cursor(adbc_stmt_kwargs={"arrowhouse.query_id": query_id})
        with ThreadPoolExecutor() as threads:
            run = threads.submit(cursor.execute, "SELECT sum(sleepEachRow(1e-6)) FROM numbers(30000000)")
            # Options can be read while the statement runs.
            while not run.done() and cursor.adbc_statement.get_option_float("adbc.statement.exec.progress") == 0:
                time.sleep(0.01)
            assert connection.adbc_current_db_schema
            (connection if whole_connection else cursor).adbc_cancel()
            with fails("CANCELLED"):
                run.result()
        assert rows("SELECT * FROM kept") == [(1,)]
        while watcher.execute(running, [query_id]).fetchall() != [(0,)]:
            time.sleep(0.01)
    with fails("INVALID_STATE"):
        cursor.adbc_cancel()
    cursor.execute(ENDLESS).adbc_cancel()
    with fails("CANCELLED"):
        cursor.fetchall()


def test_row_counts(cursor):
    for sql, count in [
        ("CREATE TABLE t (n UInt64) ORDER BY n", -1),
        ("INSERT INTO t VALUES (1), (2), (3)", 3),
        ("INSERT INTO t SELECT * FROM numbers(5)", 5),
        ("CREATE MATERIALIZED VIEW v ENGINE = Memory AS SELECT * FROM t", -1),
        ("INSERT INTO t VALUES (1)", 1),
        ("INSERT INTO t SELECT 1", -1),
        ("DELETE FROM t WHERE n = 1", -1),
    ]:
        assert cursor.execute(sql).rowcount == count, sql


def test_schemas_without_running(cursor, fails):
    sql = "SELECT throwIf(number = 0) AS a, 'b' AS b FROM numbers(1)"
    assert cursor.adbc_execute_schema(sql).types == [pa.uint8(), pa.string()]
    assert cursor.adbc_execute_schema("SELECT ? AS a", [1.5]).types == [pa.float64()]
    assert cursor.adbc_execute_schema("SELECT {a:Date} AS a, {b:Array(Int8)} AS b").names == ["a", "b"]
    assert cursor.adbc_execute_schema("CREATE TABLE t (a Int8) ENGINE = Memory").names == []
    assert cursor.execute("EXISTS t").fetchall() == [(0,)]
    assert cursor.adbc_prepare("SELECT ?, a ? 1 : 2, '?', ?") == pa.schema([("", pa.null())] * 2)
    assert cursor.adbc_prepare("SELECT {a:Int8} + {a:Int8}") == pa.schema([pa.field("a", pa.int8(), False)])
    with fails("INVALID_STATE"):
        cursor.execute("SELECT ?")
    with fails("INVALID_ARGUMENT"):
        cursor.execute("SELECT ?", [1, 2])


def test_python_values_come_back_as_they_went(rows):
    moment = datetime.datetime(2024, 11, 3, 1, 30, 0, 1, zoneinfo.ZoneInfo("America/New_York"), fold=1)
    for value in [None, True, -(2**63), 0.1, "'; -- \\N ? {a:b}\n", "", decimal.Decimal("1.50"), moment.date()]:
        assert rows("SELECT ?", [value]) == [(value,)]
    assert rows("SELECT toUnixTimestamp64Micro(?) - 1", [moment]) == [(int(moment.timestamp()) * 10**6,)]
    assert rows("SELECT hex(?), ?, ?", [b"\xff\0", [1.5, None], {"a": 1}]) == [("FF00", [1.5, None], {"a": 1})]
    assert rows("SELECT number FROM numbers(9) WHERE number IN ? LIMIT ?", [[2, 4, 6], 2]) == [(2,), (4,)]
    assert rows("SELECT 1 IN ?, has(?, 1), has(?, 'a')", [[], [], []]) == [(0, 0, 0)]
    assert rows("SELECT toString(?)", [datetime.timedelta(hours=1)])[0][0] in ("01:00:00.000000", "3600")
    rows("SET session_timezone = 'Asia/Tokyo'")
    assert rows("SELECT ? = toDateTime('2026-01-01 12:00:00')", [datetime.datetime(2026, 1, 1, 12)]) == [(1,)]


def test_values_by_name(rows, fails):
    sql = "SELECT {day:Date}, {n:UInt8} + {n:UInt8}, {f:Float32} FROM system.{table:Identifier}"
    values = {"n": 2, "table": "one", "f": 0.5, "day": "2026-01-02"}
    assert rows(sql, values) == [(datetime.date(2026, 1, 2), 4, 0.5)]
    with fails("INVALID_ARGUMENT", match="`a`"):
        rows("SELECT {a:Int8}", {"b": 1})
    with fails("INVALID_DATA"):
        rows("SELECT {a:Int8}", {"a": 300})


def test_a_query_runs_for_each_row_of_values(cursor):
    values = pa.table({"n": [42, -42, None], "s": ["", None, "bar"]})
    found = cursor.execute("SELECT ?, ?", pa.concat_tables([values.slice(0, 1), values.slice(1)])).fetch_arrow_table()
    assert found.columns == values.columns
    assert cursor.execute("SELECT ?, ?", values.slice(0, 0)).fetch_arrow_table().schema.types == values.schema.types


def test_values_for_an_insert_are_one_insert(cursor, rows, fails):
    cursor.execute("CREATE TABLE t (n UInt8, day Nullable(Date)) ORDER BY n")
    cursor.execute("SYSTEM STOP MERGES t")
    cursor.executemany("INSERT INTO t VALUES (?, ?)", [(n, None) for n in range(200)])
    assert (cursor.rowcount, rows("SELECT count(), uniq(_part) FROM t")) == (200, [(200, 1)])
    with fails("INVALID_DATA", match="column `n`, row 2"):
        cursor.executemany("INSERT INTO t (n) VALUES (?)", pa.table({"v": pa.chunked_array([[1, 2], [256]])}))
    with fails("INVALID_DATA", match="the option arrowhouse.cast allows that"):
        cursor.executemany("INSERT INTO t (n) VALUES (?)", pa.table({"v": [1.5, 2.0]}))
    cursor.adbc_statement.set_options(**{"arrowhouse.cast": "true"})
    assert cursor.execute("INSERT INTO t VALUES (?, ?)", [1, "2026-01-02"]).rowcount == 1
    assert rows("SELECT count(), max(day) FROM t") == [(201, datetime.date(2026, 1, 2))]


def test_options_of_a_statement(connection, fails):
    options = {"arrowhouse.strings": "binary", "arrowhouse.setting.max_threads": 3}
    with connection.cursor(adbc_stmt_kwargs=options) as cursor:
        assert cursor.execute("SELECT '\\xff', getSetting('max_threads')").fetchall() == [(b"\xff", 3)]
        assert cursor.adbc_statement.get_option_int("arrowhouse.setting.max_threads") == 3
        for key, status in [("arrowhouse.strings", "INVALID_ARGUMENT"), ("unknown", "NOT_IMPLEMENTED")]:
            with fails(status):
                cursor.adbc_statement.set_options(**{key: "odd"})
        with fails("NOT_FOUND"):
            cursor.adbc_statement.get_option("unknown")


def test_partitions(connect, url, cursor, fails):
    cursor.execute("CREATE TABLE t ORDER BY id AS SELECT number AS id FROM numbers(200000)")
    cursor.adbc_statement.set_options(**{"arrowhouse.partitions": 4})
    server, _ = url.rsplit("/", 1)
    reader = connect(server).cursor()
    for sql, values, count, expected in [
        ("SELECT id FROM t WHERE id >= ?", [10], 4, list(range(10, 200000))),
        ("SELECT count() AS id FROM t", None, 1, [200000]),
        ("SELECT id FROM t ORDER BY id LIMIT 2", None, 1, [0, 1]),
    ]:
        partitions, schema = cursor.adbc_execute_partitions(sql, values)
        assert len(partitions) == count and not any(b"127.0.0.1" in partition for partition in partitions)
        found = []
        for partition in partitions:
            reader.adbc_read_partition(partition)
            table = reader.fetch_arrow_table()
            assert table.schema == schema
            found += table["id"].to_pylist()
        assert sorted(found) == expected
    with fails("INVALID_ARGUMENT"):
        reader.adbc_read_partition(b"SELECT 1")
    assert cursor.adbc_execute_partitions("INSERT INTO t VALUES (1)")[0] == []
    cursor.adbc_statement.set_options(**{"arrowhouse.connections": 4})
    assert cursor.execute("SELECT id FROM t").fetch_arrow_table().num_rows == 200001
