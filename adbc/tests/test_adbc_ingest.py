"""Bulk ingest, alone and under pandas and Polars."""

import datetime
import decimal

import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest

COMMON = pa.table(
    {
        "id": [1, 2, 3],
        "small": pa.array([-128, None, 127], pa.int8()),
        "large": pa.array([0, None, 2**64 - 1], pa.uint64()),
        "real": [0.1, None, float("inf")],
        "flag": [True, None, False],
        "odd `name": ["", None, "例'\\"],
        "price": pa.array([decimal.Decimal("1.50"), None, decimal.Decimal("-0.01")], pa.decimal128(10, 2)),
        "day": [datetime.date(1969, 12, 31), None, datetime.date(2026, 1, 2)],
        "moment": pa.array([-42, None, 1_700_000_000_000_001], pa.timestamp("us", "Europe/Berlin")),
        "tags": [["a", None], [], ["b"]],
    }
)


def numbers(*values):
    return pa.table({"n": pa.array(values, pa.int64())})


def breaking():
    def batches():
        yield from numbers(8).to_batches() * 3
        raise OSError("the source broke")

    return pa.RecordBatchReader.from_batches(numbers().schema, batches())


@pytest.mark.parametrize("temporary", [False, True])
def test_the_four_modes(cursor, rows, fails, temporary):
    def ingest(data, mode):
        return cursor.adbc_ingest("a.b`c", data, mode, temporary=temporary)

    with fails("NOT_FOUND", 60):
        ingest(numbers(0), "append")
    assert ingest(numbers(1, None), "create") == 2
    with fails("ALREADY_EXISTS", 57):
        ingest(numbers(0), "create")
    assert (ingest(numbers(2), "append"), ingest(numbers(3), "create_append")) == (1, 1)
    for mode in "append", "create_append":
        with fails("ALREADY_EXISTS", 16):
            ingest(pa.table({"other": [1]}), mode)
        with fails("ALREADY_EXISTS"):
            ingest(pa.table({"n": [[1]]}), mode)
    with fails("IO", match="the source broke"):
        ingest(breaking(), "replace")
    assert rows('SELECT * FROM "a.b`c" ORDER BY n') == [(1,), (2,), (3,), (None,)]
    assert ingest(pa.table({"s": ["new"]}), "replace") == 1
    assert rows('SELECT * FROM "a.b`c"') == [("new",)]
    assert rows("SHOW TABLES") == ([] if temporary else [("a.b`c",)])


def test_a_failed_append_stores_nothing_and_keeps_the_session(cursor, rows, fails):
    rows("CREATE TEMPORARY TABLE kept AS SELECT 1")
    cursor.adbc_ingest("t", numbers())
    with fails("IO"):
        cursor.adbc_ingest("t", breaking(), "append")
    assert rows("SELECT (SELECT count() FROM t), * FROM kept") == [(0, 1)]


@pytest.mark.parametrize("mode", ["create", "create_append"])
def test_a_failed_load_takes_back_its_new_table(cursor, rows, fails, mode):
    with fails("IO", match="the source broke"):
        cursor.adbc_ingest("t", breaking(), mode)
    assert rows("SHOW TABLES") == []


def test_a_load_can_be_cancelled(cursor, rows, fails):
    def batches():
        yield from numbers(8).to_batches() * 3
        cursor.adbc_cancel()
        while True:
            yield from numbers(8).to_batches()

    cursor.adbc_ingest("t", numbers(1))
    with fails("CANCELLED"):
        cursor.adbc_ingest("t", pa.RecordBatchReader.from_batches(numbers().schema, batches()), "replace")
    assert (rows("SELECT * FROM t"), rows("SHOW TABLES")) == ([(1,)], [("t",)])


def test_the_target_and_its_keys(connect, connection, url, rows, fails):
    options = {"arrowhouse.engine": "ReplacingMergeTree", "arrowhouse.order_by": "n"}
    server, database = url.rsplit("/", 1)
    cursor = connect(server).cursor(adbc_stmt_kwargs=options)
    cursor.adbc_ingest("t", numbers(1, 1), db_schema_name=database)
    assert rows("SELECT * FROM t FINAL") == [(1,)]
    with fails("INVALID_STATE"):
        cursor.adbc_ingest("t", numbers(1), temporary=True)
    with fails("NOT_FOUND"):
        cursor.adbc_ingest("t", numbers(1), catalog_name="other")
    with connection.cursor() as source, connection.cursor() as target:
        assert target.adbc_ingest("copy", source.execute("SELECT * FROM t FINAL").fetch_record_batch()) == 1


def test_arrow_round_trip(cursor):
    cursor.adbc_ingest("t", COMMON)
    assert cursor.execute("SELECT * FROM t ORDER BY id").fetch_arrow_table().columns == COMMON.columns


def test_pandas_round_trip(connection):
    frame = COMMON.to_pandas(types_mapper=pd.ArrowDtype)
    # The server has a table of this name too.
    name, schema = "events", connection.adbc_current_db_schema
    assert frame.to_sql(name, connection, index=False) == 3
    with pytest.raises(ValueError, match="already exists"):
        frame.to_sql(name, connection, index=False)
    frame.to_sql(name, connection, index=False, if_exists="replace")
    frame.iloc[:0].to_sql(name, connection, index=False, if_exists="append", schema=schema)
    for source in name, f"SELECT * FROM {name} WHERE 'a\\\\' != '%' ORDER BY id":
        pd.testing.assert_frame_equal(pd.read_sql(source, connection, dtype_backend="pyarrow"), frame)

    plain = pd.DataFrame({"n": [1, 2], "x": [0.5, None], "s": ["a", None], "b": [True, False]})
    plain.to_sql("plain", connection, index=False)
    pd.testing.assert_frame_equal(pd.read_sql("SELECT * FROM plain ORDER BY n", connection), plain)


def test_polars_round_trip(connection):
    frame = pl.DataFrame(COMMON)
    assert frame.write_database("t", connection, engine="adbc", if_table_exists="append") == 3
    frame.write_database(f"{connection.adbc_current_db_schema}.t", connection, engine="adbc", if_table_exists="replace")
    polars.testing.assert_frame_equal(pl.read_database("SELECT * FROM t ORDER BY id", connection), frame)


def nested_columns():
    deep = pa.array([{"a": {"b": {"n": n, "s": None if n == 3 else str(n)}}} for n in range(13)])
    inner = deep.slice(1)
    return {
        "struct": inner,
        "struct of a slice": pa.StructArray.from_arrays([inner], ["x"]),
        "list": pa.ListArray.from_arrays([0, 2, 2, 5, 6, 9, 12], inner),
        "fixed list": pa.FixedSizeListArray.from_arrays(inner, 2),
        "map": pa.MapArray.from_arrays([0, 2, 2, 5, 6, 9, 12], pa.array(list("abcdefghijklm")).slice(1), inner),
        "dictionary": pa.DictionaryArray.from_arrays([5, 4, 3, 2, 1, 0], inner),
        "runs": pa.RunEndEncodedArray.from_arrays([1, 3, 6], inner.slice(2, 3)),
        "no strings": pa.ListArray.from_arrays([0] * 7, pa.array(["abc", "d"]).slice(2)),
    }


@pytest.mark.parametrize("kind", nested_columns())
@pytest.mark.parametrize("as_stream", [False, True])
def test_slices_of_nested_arrays(cursor, kind, as_stream):
    batch = pa.record_batch({"v": nested_columns()[kind]}).slice(2, 3)
    cursor.adbc_ingest("t", pa.table(batch) if as_stream else batch)
    stored = cursor.execute("SELECT v FROM t").fetch_arrow_table()
    assert stored["v"].to_pylist() == batch["v"].to_pylist()


def test_a_slice_of_a_sparse_union_of_structs(cursor, rows):
    structs = pa.array([{"a": {"n": n}} for n in range(4)])
    union = pa.UnionArray.from_sparse(pa.array([0, 1, 0, 1], pa.int8()), [structs, pa.array(list("abcd"))])
    rows("SET allow_experimental_variant_type = 1")
    rows("CREATE TABLE t (v Variant(String, Tuple(a Tuple(n Int64)))) ENGINE = Memory")
    cursor.adbc_ingest("t", pa.table({"v": union}).slice(1), "append")
    assert rows("SELECT toString(v) FROM t") == [("b",), ("((2))",), ("d",)]


def test_a_polars_column_of_nulls(cursor, rows):
    cursor.adbc_ingest("t", pl.DataFrame({"id": [1, 2], "note": [None, None], "notes": [[None], []]}))
    assert rows("SELECT * FROM t") == [(1, None, [None]), (2, None, [])]
