import pickle
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import arrowhouse

ENDLESS = "SELECT number FROM system.numbers"
BREAKS = "SELECT throwIf(number = 500000, 'broke') AS n FROM numbers(1000000)"


def python(code, *args):
    return subprocess.run([sys.executable, "-c", code, *args], capture_output=True, text=True, timeout=120)


def test_the_readmes_example_runs_without_any_other_library():
    example = (Path(__file__).parents[2] / "README.md").read_text().split("```python\n")[1].split("```")[0]
    done = python(f"import sys; sys.modules.update(pyarrow=None, pandas=None, polars=None, numpy=None)\n{example}")
    assert (done.stderr, done.stdout) == ("", "[(datetime.date(2026, 1, 1), 500)]\n[(1000,)]\n")


def test_libraries_are_imported_when_they_are_used(url):
    code = """
import sys, arrowhouse
assert not {"pyarrow", "pandas", "polars", "numpy", "asyncio"} & set(sys.modules)
sys.modules["pyarrow"] = None
result = arrowhouse.connect(sys.argv[1]).query("SELECT 1")
try:
    result.to_arrow()
except ImportError as error:
    print(error, result.to_polars().rows())
"""
    done = python(code, url)
    assert done.stdout == "this needs pyarrow: pip install pyarrow [(1,)]\n", done.stderr


def test_keywords_outrank_the_url_and_no_password_shows(url, monkeypatch):
    monkeypatch.setenv("CLICKHOUSE_URL", f"{url}?setting.max_block_size=7")
    with arrowhouse.connect(database="system", settings={"max_block_size": 5}, secure=False, pool_size=2) as db:
        sql = "SELECT currentDatabase(), getSetting('max_block_size'), toString(getSetting('max_threads'))"
        assert db.query(sql, settings={"max_threads": 3}).rows() == [("system", 5, "3")]
        assert repr(db) == f"<arrowhouse.Client default@{url.split('/')[2]}/system>"
    with pytest.raises(arrowhouse.UsageError, match="closed"):
        db.ping()
    with pytest.raises(arrowhouse.ServerError) as refused:
        arrowhouse.connect(user="nobody", password="hunter2")
    assert "hunter2" not in repr(refused.value)
    with pytest.raises(arrowhouse.UsageError, match="pasword"):
        arrowhouse.connect(pasword="hunter2")
    monkeypatch.delenv("CLICKHOUSE_URL")
    with pytest.raises(arrowhouse.UsageError, match="CLICKHOUSE_URL"):
        arrowhouse.connect()


def test_errors_have_classes_and_codes(db, url):
    with pytest.raises(arrowhouse.ServerError) as missing:
        db.query("SELECT * FROM missing")
    again = pickle.loads(pickle.dumps(missing.value))
    assert (type(again), again.code, again.may_have_taken_effect) == (arrowhouse.ServerError, 60, False)
    with pytest.raises(arrowhouse.TimeoutError):
        arrowhouse.connect(url, receive_timeout=0.1).execute("SELECT sleep(1)", settings={"interactive_delay": 10**7})
    with pytest.raises(TypeError, match="'setting'"):
        db.query("SELECT 1", setting={})


def test_a_server_that_is_gone_is_a_connection_error():
    with arrowhouse.local_server() as url:
        db = arrowhouse.connect(url)
        result = db.query(ENDLESS)
    for call in (lambda: sum(1 for _ in result), db.ping):
        with pytest.raises(arrowhouse.ConnectionError):
            call()


@pytest.mark.parametrize("read", ["to_arrow", "to_pandas", "to_polars", "rows", "__iter__", "iter_polars"])
def test_an_error_after_rows_reaches_the_reader(db, read):
    result = db.query(BREAKS)
    with pytest.raises(arrowhouse.ServerError, match="broke"):
        list(getattr(result, read)())


@pytest.mark.parametrize("read", [pa.table, pl.DataFrame, lambda result: duckdb.from_arrow(result).fetchall()])
def test_an_error_after_rows_reaches_another_library(db, read):
    result = db.query(BREAKS)
    with pytest.raises(Exception, match="broke"):
        read(result)


def test_a_result_is_read_once(db):
    result = db.query("SELECT number FROM numbers(100000)")
    assert duckdb.sql("SELECT count(*) FROM result").fetchall() == [(100_000,)]
    with pytest.raises(arrowhouse.UsageError, match="has been read"):
        result.rows()


def test_a_result_is_a_stream_with_the_servers_types(db):
    result = db.query(ENDLESS, settings={"max_block_size": 10})
    assert (result.column_names, result.schema.field(0).metadata) == (["number"], {b"clickhouse.type": b"UInt64"})
    assert next(iter(result)).column(0).to_pylist() == list(range(10))
    assert next(db.query(ENDLESS).iter_rows()) == (0,)
    assert next(db.query(ENDLESS).iter_pandas()).number[1] == 1


@pytest.mark.parametrize(
    "give_up", [arrowhouse.Result.close, lambda result: next(iter(result)), arrowhouse.Result.__arrow_c_stream__]
)
def test_giving_a_result_up_stops_its_query(db, running, give_up):
    result = db.query(ENDLESS, query_id="given up")
    running("given up", True)
    give_up(result)
    running("given up", False)


def test_dropping_a_result_stops_its_query(db, running):
    db.query(ENDLESS, query_id="dropped")
    running("dropped", False)


def test_summaries(db):
    sql = "SELECT number % 2 AS k, count() FROM numbers(10) GROUP BY k WITH TOTALS ORDER BY k"
    result = db.query(sql, query_id="summed", profile_events=True)
    assert result.rows() == [(0, 5), (1, 5)]
    summary = result.summary
    assert (summary.query_id, summary.read_rows, summary.totals) == ("summed", 10, (0, 10))
    assert summary.profile_events["SelectedRows"] == 10
    db.execute("CREATE TABLE t (n UInt8) ENGINE = Memory")
    assert db.execute("INSERT INTO t SELECT * FROM numbers(3)").written_rows == 3


def test_a_table_is_read_over_several_connections(db):
    db.execute("CREATE TABLE t ENGINE = MergeTree ORDER BY n AS SELECT number AS n FROM numbers(8000000)")
    column = db.query("SELECT n FROM t", connections=4, settings={"log_comment": "ranges"}).to_polars()["n"]
    assert (len(column), column.sum()) == (8_000_000, sum(range(8_000_000)))
    db.execute("SYSTEM FLUSH LOGS")
    sql = "SELECT count() FROM system.query_log WHERE log_comment = 'ranges' AND result_rows > 100000"
    assert db.query(sql).rows()[0][0] > 1


def test_a_session_keeps_its_state(db):
    with db.session() as session:
        session.execute("CREATE TEMPORARY TABLE seen (n UInt8)")
        session.insert("seen", pa.table({"n": [1]}))
        assert session.query("SELECT * FROM seen").rows() == [(1,)]
        with pytest.raises(arrowhouse.ServerError):
            db.query("SELECT * FROM seen")


def test_a_frame_travels_with_a_query(db):
    for keys in ([1, 7], []):
        frame = pl.DataFrame({"k": keys}, {"k": pl.UInt64})
        found = db.query("SELECT count() FROM numbers(5) WHERE number IN keys", tables={"keys": frame}).rows()
        assert found == [(len(keys) // 2,)]


def test_progress_is_shown_on_request(db, capsys):
    sql, seen = "SELECT sleepEachRow(0.1) FROM numbers(8) SETTINGS max_block_size = 1", []
    db.query(sql, progress=seen.append).to_arrow()
    assert seen[0].rows < seen[-1].rows == seen[-1].total_rows == 8 and capsys.readouterr().err == ""
    db.execute(sql, progress=True)
    last = capsys.readouterr().err.split("\r")[-1]
    assert last.startswith(f"[{'#' * 24}] 100%  8 rows") and last.endswith("\n")
