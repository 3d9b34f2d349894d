"""Values that DuckDB and pyarrow write or read, and JSON as a struct in frames."""

import datetime as dt
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import arrowhouse

# A value in DuckDB's SQL, with its type and text in ClickHouse.
VARIANTS = [
    ("42", "Int64", "42"),
    ("-9007199254740993", "Int64", "-9007199254740993"),
    ("true", "Bool", "true"),
    ("'nan'::DOUBLE", "Float64", "nan"),
    ("-1.5::FLOAT", "Float32", "-1.5"),
    ("-12345678901234567.1234567891", "Decimal(38, 10)", "-12345678901234567.1234567891"),
    ("'2026-01-02'", "String", "2026-01-02"),
    ("DATE '1960-01-02'", "Date32", "1960-01-02"),
    ("TIMESTAMPTZ '2026-01-02 03:04:05.5+01'", "DateTime64(6, 'UTC')", "2026-01-02 02:04:05.500000"),
    ("TIME '12:30:00.5'", "Time64(6)", "12:30:00.500000"),
    ("UUID '00112233-4455-6677-8899-aabbccddeeff'", "UUID", "00112233-4455-6677-8899-aabbccddeeff"),
    ("[1, NULL, 300]", "Array(Nullable(Int64))", "[1,NULL,300]"),
    ("[1::VARIANT, 'a'::VARIANT]", "Array(Dynamic)", "[1,'a']"),
    ("{'a': {'b': 1}, 'c': [{'d': 'x'}]}", "JSON", '{"a":{"b":1},"c":[{"d":"x"}]}'),
    ("NULL", "None", ""),
]


def variants(values):
    return duckdb.sql(" UNION ALL ".join(f"SELECT {at} AS id, ({it})::VARIANT AS v" for at, it in enumerate(values)))


def sources(values, folder):
    """The same values through Arrow and through Parquet, which DuckDB shreds."""
    variants(values).write_parquet(str(folder / "v.parquet"))
    return [variants(values), folder / "v.parquet"]


def test_a_variant_loads_as_its_values(db, tmp_path):
    for at, source in enumerate(sources([value for value, *_ in VARIANTS], tmp_path)):
        db.insert(f"t{at}", source, create=True)
        rows = db.query(f"SELECT dynamicType(v)::String, ifNull(toString(v), '') FROM t{at} ORDER BY id").rows()
        assert rows == [(kind, text) for _, kind, text in VARIANTS]


def test_a_variant_goes_into_json_and_into_members(db, tmp_path):
    db.execute("CREATE TABLE docs (id Int32, v JSON(n UInt8, SKIP x)) ENGINE = Memory")
    for source in sources(["{'n': 1, 's': '7', 'x': 1}", "{'n': 2, 'a': {'day': DATE '2026-01-02'}}"], tmp_path):
        db.insert("docs", source)
    assert db.query("SELECT DISTINCT toString(v), toString(JSONAllPathsWithTypes(v)) FROM docs ORDER BY 1").rows() == [
        ('{"a":{"day":"2026-01-02"},"n":2}', "{'a.day':'Date32','n':'UInt8'}"),
        ('{"n":1,"s":"7"}', "{'n':'UInt8','s':'String'}"),
    ]
    with pytest.raises(arrowhouse.Error, match="row 1: a value of Int64 is not an object"):
        db.insert("docs", variants(["{'n': 1}", "5"]))

    db.execute("CREATE TABLE members (id Int32, v Variant(Date, String, UInt16)) ENGINE = Memory")
    for source in sources(["19000", "DATE '2026-01-02'", "'2026-01-02'"], tmp_path):
        db.insert("members", source)
    kinds = db.query("SELECT DISTINCT id, variantType(v)::String FROM members ORDER BY id").rows()
    assert kinds == [(0, "UInt16"), (1, "Date"), (2, "String")]


def test_a_variant_is_known_by_sparks_own_marks(db, tmp_path):
    def table(**marks):
        parts = pa.struct([pa.field("value", pa.binary()), pa.field("metadata", pa.binary(), metadata=marks)])
        return pa.table({"v": pa.array([{"value": b"\x0c\x2a", "metadata": b"\x01\x00\x00"}], parts)})

    schema = '{"type":"struct","fields":[{"name":"v","type":"variant","nullable":true,"metadata":{}}]}'
    marked = table().replace_schema_metadata({"org.apache.spark.sql.parquet.row.metadata": schema})
    pq.write_table(marked, tmp_path / "spark.parquet")
    for name, source in [("a", table(variant="true")), ("b", tmp_path / "spark.parquet")]:
        db.insert(name, source, create=True)
        assert db.query(f"SELECT toTypeName(v), v FROM {name}").rows() == [("Dynamic", 42)]


def nested_lists(depth):
    """Each list holds the next, with offsets of four bytes."""
    sizes = range(10 * (depth - 1) + 1, 0, -10)
    return b"".join(b"\x0f\x01" + bytes(4) + size.to_bytes(4, "little") for size in sizes) + b"\x00"


@pytest.mark.parametrize("value", [b"", b"\x14\x01", b"\x03\x05\x00", nested_lists(100_000)], ids=len)
def test_a_damaged_variant_is_refused(db, value):
    db.execute("CREATE TABLE t (v Dynamic) ENGINE = Memory")
    array = pa.array([{"metadata": b"\x01\x00\x00", "value": value}])
    field = pa.field("v", array.type, metadata={"ARROW:extension:name": "arrow.parquet.variant"})
    with pytest.raises(arrowhouse.Error, match=r"Variant is damaged|max_type_depth"):
        db.insert("t", pa.table([array], schema=pa.schema([field])))


def test_a_time_of_day_is_one_to_other_readers_and_a_longer_time_is_not(db, tmp_path):
    path = tmp_path / "times.parquet"
    columns = "'12:30:01'::Time AS s, ['23:59:59.5'::Time64(3)] AS ms, '-100:00:00.5'::Time64(3) AS far"
    db.execute(f"CREATE TABLE t ENGINE = Memory AS SELECT {columns}, '00:00:00.000000001'::Time64(9) AS ns")
    db.query("SELECT * FROM t").export(path)
    assert duckdb.sql(f"SELECT s, ms, ns::VARCHAR FROM '{path}'").fetchall() == [
        (dt.time(12, 30, 1), [dt.time(23, 59, 59, 500_000)], "00:00:00.000000001")
    ]
    assert pq.read_table(path, columns=["s", "far"]).to_pylist() == [
        {"s": dt.time(12, 30, 1), "far": -dt.timedelta(hours=100, seconds=0.5)}
    ]
    # A file of durations without any mark loads too.
    pq.write_table(db.query("SELECT * FROM t").to_arrow(), tmp_path / "plain.parquet")
    shown = "SELECT toString(tuple(*)), toTypeName(tuple(*)) FROM "
    for name in ("times", "plain"):
        db.insert(name, tmp_path / f"{name}.parquet", create=True)
        assert db.query(shown + name).rows() == db.query(shown + "t").rows()


@pytest.mark.parametrize("frame", ["to_arrow", "to_polars", "to_pandas"])
def test_json_as_a_struct_goes_back_from_a_frame(db, frame):
    db.execute("CREATE TABLE a (doc JSON(price Decimal(38, 10))) ENGINE = Memory")
    db.execute("CREATE TABLE b AS a")
    text = '{"price": 12345678901234567.1234567891, "day": "2026-01-02", "s": "2026-01-0\\u0032", "n": [1], "id": 7}'
    db.insert("a", pa.table({"doc": [text, '{"id": "x"}']}))
    table = db.query("SELECT * FROM a", json_paths="id Int64").to_arrow()
    assert table["doc"][0]["price"].as_py() == Decimal("12345678901234567.1234567891")
    assert [row["id"].as_py() for row in table["doc"]] == [7, None]
    assert db.query("SELECT * FROM a", json_paths="id Int64").rows()[1] == ({"price": 0, "id": "x"},)

    db.insert("b", getattr(db.query("SELECT * FROM a", json="struct"), frame)())
    shown = "SELECT toString(doc), toString(JSONAllPathsWithTypes(doc)) FROM "
    assert db.query(shown + "b").rows() == db.query(shown + "a").rows()
