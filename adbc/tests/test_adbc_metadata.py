"""What a connection tells about the server and its tables."""

import pyarrow as pa
import pytest


@pytest.fixture
def database(connection, rows):
    rows("CREATE TABLE sales (id UInt32 COMMENT 'key', price Nullable(Decimal(9, 2)) DEFAULT 1) ORDER BY id")
    rows("INSERT INTO sales (id) SELECT * FROM numbers(10)")
    rows("CREATE VIEW sales_view AS SELECT id FROM sales")
    return connection.adbc_current_db_schema


def schemas(connection, **filters):
    (catalog,) = connection.adbc_get_objects(**filters).read_all().to_pylist()
    assert catalog["catalog_name"] == ""
    return {schema["db_schema_name"]: schema["db_schema_tables"] for schema in catalog["catalog_db_schemas"]}


def test_info(connection, rows):
    info = connection.adbc_get_info()
    assert (info["vendor_name"], info["driver_name"], info["driver_adbc_version"]) == (
        "ClickHouse",
        "arrowhouse",
        1001000,
    )
    assert rows("SELECT version()")[0][0].startswith(info["vendor_version"])
    assert pa.table(connection.adbc_connection.get_info([0, 9999]))["info_name"].to_pylist() == [0]


def test_each_depth_ends_in_null(connection, database):
    catalogs = connection.adbc_get_objects(depth="catalogs").read_all()
    assert catalogs.to_pylist() == [{"catalog_name": "", "catalog_db_schemas": None}]
    assert schemas(connection, depth="db_schemas")[database] is None
    assert schemas(connection, depth="tables")[database] == [
        {"table_name": name, "table_type": kind, "table_columns": None, "table_constraints": None}
        for name, kind in [("sales", "TABLE"), ("sales_view", "VIEW")]
    ]
    table, view = schemas(connection)[database]
    assert [(key["constraint_type"], key["constraint_column_names"]) for key in table["table_constraints"]] == [
        ("PRIMARY KEY", ["id"])
    ]
    assert view["table_constraints"] == []
    fields = "column_name ordinal_position remarks xdbc_data_type xdbc_column_size xdbc_is_nullable xdbc_column_def"
    assert [[column[field] for field in fields.split()] for column in table["table_columns"]] == [
        ["id", 1, "key", -5, 10, "NO", None],
        ["price", 2, None, 3, 9, "YES", "1"],
    ]


def test_filters(connection, database, rows):
    def names(**filters):
        tables = schemas(connection, db_schema_filter=database, **filters)[database]
        return {table["table_name"]: [it["column_name"] for it in table["table_columns"]] for table in tables}

    assert names(table_name_filter="sale_") == {"sales": ["id", "price"]}
    assert names(column_name_filter="p%", catalog_filter="") == {"sales": ["price"], "sales_view": []}
    assert names(table_types_filter=["VIEW", "other"]) == {"sales_view": ["id"]}
    assert names(table_name_filter="' OR 1 --\\") == names(table_name_filter="") == {}
    assert schemas(connection, db_schema_filter="missing") == schemas(connection, db_schema_filter="") == {}
    assert connection.adbc_get_objects(catalog_filter="other").read_all().num_rows == 0
    assert "system" not in schemas(connection, depth="db_schemas")
    assert len(schemas(connection, db_schema_filter="system", table_name_filter="one")["system"]) == 1
    rows("CREATE TEMPORARY TABLE scrap (a Int8)")
    (scrap,) = schemas(connection, depth="tables")[""]
    assert scrap["table_type"] == "LOCAL TEMPORARY" and scrap["table_type"] in connection.adbc_get_table_types()


def test_a_tables_schema(connection, database, cursor, fails):
    expected = cursor.execute("SELECT * FROM sales").fetch_arrow_table().schema
    assert connection.adbc_get_table_schema("sales").equals(expected, check_metadata=True)
    assert connection.adbc_get_table_schema("one", db_schema_filter="system").names == ["dummy"]
    for name in "missing", "(SELECT 1)", "system.one":
        with fails("NOT_FOUND", 60):
            connection.adbc_get_table_schema(name)


def test_statistics(connection, database, rows):
    def statistics(approximate):
        found = connection.adbc_get_statistics(db_schema_filter=database, approximate=approximate).read_all()
        (schema,) = found.to_pylist()[0]["catalog_db_schemas"]
        return [tuple(statistic.values()) for statistic in schema["db_schema_statistics"]]

    count, size = statistics(True)
    assert count == ("sales", None, 6, 10.0, True) and isinstance(count[3], float)
    assert size[2] == connection.adbc_get_statistic_names().read_all()["statistic_key"][0].as_py() and size[3] > 0
    rows("DELETE FROM sales WHERE id < 3")
    assert statistics(False)[0] == ("sales", None, 6, 7, False)


@pytest.mark.parametrize(
    ("key", "columns"),
    [("(a)", ["a"]), ("((a), `b (`)", ["a", "b ("]), ("tuple(a)", ["a"]), ("tuple()", None), ("(a, abs(a))", None)],
)
def test_a_primary_key_in_parentheses(connection, database, rows, key, columns):
    rows(f"CREATE TABLE keyed (a Int8, `b (` Int8) ENGINE = MergeTree ORDER BY {key}")
    (table,) = schemas(connection, table_name_filter="keyed")[database]
    assert [it["constraint_column_names"] for it in table["table_constraints"]] == ([columns] if columns else [])
