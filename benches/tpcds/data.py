"""The tables and queries of TPC-DS, from DuckDB's extension."""

from importlib.resources import files
from pathlib import Path

import duckdb


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    folder = files("duckdb_extension_tpcds") / "extensions" / f"v{duckdb.__version__}"
    connection.load_extension(str(folder / "tpcds.duckdb_extension"))
    return connection


def queries() -> dict[int, str]:
    with connect() as connection:
        rows = connection.sql("SELECT query_nr, query FROM tpcds_queries()").fetchall()
    return {number: sql.strip().removesuffix(";") for number, sql in rows}


def write_tables(folder: Path, scale: float) -> dict[str, Path]:
    """Writes one Parquet file for each table."""
    with connect() as connection:
        connection.execute("CALL dsdgen(sf = ?)", [scale])
        tables = {name: folder / f"{name}.parquet" for (name,) in connection.sql("SHOW TABLES").fetchall()}
        for name, path in tables.items():
            connection.table(name).write_parquet(str(path))
    return tables
