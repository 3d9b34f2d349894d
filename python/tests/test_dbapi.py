import datetime
import subprocess
import sys
import warnings

import adbc_driver_manager.dbapi
import pytest

from arrowhouse import dbapi


def test_a_connection_follows_db_api(url):
    assert (dbapi.apilevel, dbapi.paramstyle) == ("2.0", "qmark")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        connection = dbapi.connect(url)
    with connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE t (id UInt64, day Date, name Nullable(String)) ORDER BY id")
        cursor.executemany("INSERT INTO t VALUES (?, ?, ?)", [(n, dbapi.Date(2026, 1, n), None) for n in (1, 2)])
        assert cursor.rowcount == 2
        connection.commit()
        cursor.execute("SELECT * FROM t WHERE id > ?", [1])
        assert [column[1] for column in cursor.description] == [dbapi.NUMBER, dbapi.DATETIME, dbapi.STRING]
        assert cursor.fetchall() == [(2, datetime.date(2026, 1, 2), None)]
        with pytest.raises(dbapi.ProgrammingError) as raised:
            cursor.execute("SELECT * FROM missing")
        assert raised.value.vendor_code == 60


def test_a_login_outranks_the_url(url):
    with pytest.raises(dbapi.ProgrammingError, match="UNAUTHENTICATED") as raised:
        dbapi.connect(url, user="default", password="hunter2")
    assert "hunter2" not in str(raised.value)


def test_the_manifest_lets_a_driver_manager_find_the_driver(url, tmp_path, monkeypatch):
    command = [sys.executable, "-m", "arrowhouse.dbapi", "install", "--to", tmp_path]
    assert subprocess.check_output(command, text=True).strip() == str(tmp_path / "arrowhouse.toml")
    monkeypatch.setenv("ADBC_DRIVER_PATH", str(tmp_path))
    with adbc_driver_manager.dbapi.connect("arrowhouse", url, autocommit=True) as connection:
        assert connection.execute("SELECT 1").fetchall() == [(1,)]
    with pytest.raises(OSError, match="arrowhouse.toml"):
        dbapi.install(tmp_path / "arrowhouse.toml")


def test_the_environment_fills_in_the_login(url, monkeypatch):
    monkeypatch.setenv("CLICKHOUSE_USER", "nobody")
    with pytest.raises(dbapi.ProgrammingError, match="nobody"):
        dbapi.connect(f"clickhouse://{url.split('://')[1].split('@')[-1]}")
    with dbapi.connect(url, user="default") as connection:
        assert connection.execute("SELECT currentUser()").fetchall() == [("default",)]
    monkeypatch.setenv("CLICKHOUSE_PASSWORD", "hunter2")
    with pytest.raises(dbapi.ProgrammingError, match="UNAUTHENTICATED"):
        dbapi.connect(url, user="default")
