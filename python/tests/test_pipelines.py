import datetime as dt

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import arrowhouse

COLUMNS = {"n": [1, 2, 3], "s": ["a", None, "c"]}
ROWS = [(1, "a"), (2, None), (3, "c")]


def stored(db, table="t"):
    return db.query(f"SELECT * FROM {table} ORDER BY n").rows()


def failing_reader():
    def batches():
        yield pa.record_batch(COLUMNS)
        raise RuntimeError("the source broke")

    return pa.RecordBatchReader.from_batches(pa.table(COLUMNS).schema, batches())


@pytest.mark.parametrize(
    "make",
    [
        pa.table,
        pa.record_batch,
        pl.DataFrame,
        pl.LazyFrame,
        lambda columns: pl.DataFrame(columns, {"n": pl.Int128, "s": pl.Categorical}),
        lambda columns: pd.DataFrame(columns).iloc[[2, 0, 1]],
        lambda columns: pd.DataFrame(columns).set_index("n"),
        lambda columns: pd.DataFrame(columns).set_index("n", drop=False),
        lambda columns: duckdb.from_arrow(pa.table(columns)),
    ],
)
def test_any_frame_makes_a_table(each_db, make):
    assert each_db.insert("t", make(COLUMNS), create=True, order_by="n").rows == 3
    assert stored(each_db) == ROWS


def test_large_and_empty_frames(db):
    db.insert("t", pa.table(COLUMNS).slice(0, 0), create=True)
    assert stored(db) == []
    seen = []
    db.insert("t", pl.select(n=pl.int_range(300_000), s=pl.int_range(300_000).cast(str)), progress=seen.append)
    assert db.query("SELECT uniqExact(n), countIf(s = toString(n)) FROM t").rows() == [(300_000, 300_000)]
    assert seen[-1].fraction == 1


def test_slices_and_columns_of_nulls(db):
    frame = pl.DataFrame({"n": [0, 1, 2], "none": None, "pair": [{"a": n, "b": [n]} for n in range(3)]})
    for part in (frame[1:2], frame.to_arrow()[2:]):
        db.insert("t", part, create=True)
    assert stored(db) == frame[1:].rows()


def test_a_refusal_names_the_row_and_what_may_be_stored(db):
    db.execute("CREATE TABLE t (n UInt16) ENGINE = MergeTree ORDER BY n")
    with pytest.raises(arrowhouse.DataError, match="column `n`, row 199999") as refused:
        db.insert("t", pa.table({"n": [0] * 199_999 + [-1]}))
    assert (refused.value.row, refused.value.may_have_taken_effect) == (199_999, True)
    with pytest.raises(TypeError, match="cannot be inserted"):
        db.insert("t", 1)
    with pytest.raises(arrowhouse.UsageError, match="create=True"):
        db.insert("t", pa.table({"n": [1]}), order_by="n")


def test_a_failed_load_takes_back_its_new_table(db):
    with pytest.raises(arrowhouse.DataError, match="the source broke"):
        db.insert("t", failing_reader(), create=True)
    with pytest.raises(arrowhouse.DataError, match="column `n`"):
        db.insert("t", pa.table({"n": [[1], None]}), create=True)
    assert db.query("SHOW TABLES").rows() == []


def test_a_replace_keeps_the_rows_if_its_source_fails(db):
    db.insert("t", pa.table(COLUMNS), create=True)
    with pytest.raises(arrowhouse.DataError, match="the source broke"):
        db.insert("t", failing_reader(), replace="table")
    with pytest.raises(arrowhouse.ServerError) as failed:
        db.insert("t", db.query("SELECT throwIf(number = 200000) AS n FROM numbers(300000)"), replace="table")
    assert (failed.value.code, failed.value.may_have_taken_effect, stored(db)) == (395, False, ROWS)
    db.insert("t", pa.table({"n": [9]}), replace="table")
    assert stored(db) == [(9, None)]


@pytest.mark.parametrize("name", ["a.parquet", "a.csv.gz", "a.jsonl", "a.native"])
def test_an_export_loads_back(db, tmp_path, name):
    db.insert("t", pa.table(COLUMNS), create=True)
    assert db.query("SELECT * FROM t").export(tmp_path / name).rows == 3
    assert len(db.insert("back", tmp_path / name, create=True).files) == 1
    assert stored(db, "back") == ROWS


def test_a_keyword_says_what_a_backslash_is(db, tmp_path):
    (tmp_path / "a.tsv").write_text("n\tpath\n1\tD:\\tools\n")
    with pytest.raises(arrowhouse.Error, match="literal_backslashes"):
        db.insert("t", tmp_path / "a.tsv", create=True)
    db.insert("t", tmp_path / "a.tsv", create=True, literal_backslashes=True)
    assert db.query("SELECT path FROM t").rows() == [("D:\\tools",)]


def test_an_export_says_what_it_removed(db, tmp_path):
    def export(rows, **how):
        return db.query(f"SELECT 1 AS k, number FROM numbers({rows})").export(tmp_path, partition_by="k", **how)

    assert export(3).removed_rows == 0
    with pytest.raises(arrowhouse.Error, match="k=1 holds files"):
        export(2)
    assert export(2, append=True).removed_files == []
    assert export(1, replace="partitions", format="csv").removed_rows == 5
    assert export(1, replace="partitions").removed_rows is None


def test_options_for_files(db, tmp_path):
    (tmp_path / "a.txt").write_text("1,5;01/07/2026\n")
    text = {"input_format": "csv", "header": False, "delimiter": ";", "decimal_comma": True, "date_format": "%d/%m/%Y"}
    db.insert("t", [tmp_path / "a.txt"], create=True, column_types={"c1": "Float32"}, **text)
    assert db.query("SELECT * FROM t").rows() == [(1.5, dt.date(2026, 7, 1))]
    db.table("t").export(tmp_path / "lake", partition_by="c2")
    assert [path.name for path in (tmp_path / "lake").iterdir()] == ["c2=2026-07-01"]
    with pytest.raises(arrowhouse.Error, match="missing.csv"):
        db.insert("t", tmp_path / "missing.csv")


def test_a_copy_can_be_repeated(db):
    db.insert("t", pa.table(COLUMNS), create=True, partition_by="n")
    assert db.copy("t", db, to_table="u", create=True, where="n > 1").rows == 2
    again = db.copy("t", db, to_table="u")
    assert (again.rows, again.skipped_partitions, stored(db, "u")) == (1, 2, ROWS)


def test_advice_names_keywords(db, tmp_path):
    db.execute("CREATE TABLE t (n UInt8, s String) ENGINE = Memory")
    path = tmp_path / "rows.csv"
    path.write_text("7,x\n")
    with pytest.raises(arrowhouse.DataError, match="use the option header=False"):
        db.insert("t", path)
    db.insert("t", path, header=False)
    assert stored(db) == [(7, "x")]
    with pytest.raises(arrowhouse.DataError, match="the option null_as_default=True"):
        db.insert("t", pa.table({"n": [1, None]}))
    path.write_text("7,8\n9,10\n")
    with pytest.raises(arrowhouse.Error, match=r"use OPTIONS \(has_header false\)"):
        db.sql(f"CREATE EXTERNAL TABLE e STORED AS CSV LOCATION '{path}'; SELECT * FROM e")
