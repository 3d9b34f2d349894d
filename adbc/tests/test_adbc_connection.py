"""Options, sessions and errors."""

import os
import socket

import pyarrow as pa
import pytest


def test_the_login_and_other_options(connect, url, fails):
    with fails("UNAUTHENTICATED", 516):
        connect(db_kwargs={"username": "nobody", "password": "hunter2"})
    options = {"username": "default", "password": "", "arrowhouse.setting.max_threads": "3"}
    connection = connect(url.replace("://", "://nobody:hunter2@"), db_kwargs=options)
    assert connection.execute("SELECT currentUser(), getSetting('max_threads')").fetchall() == [("default", 3)]
    assert "nobody:***@" in connection.adbc_database.get_option("uri")
    assert connection.adbc_database.get_option("username") == "default"
    with fails("NOT_FOUND"):
        connection.adbc_database.get_option("password")
    with fails("NOT_IMPLEMENTED"):
        connect(db_kwargs={"unknown": "1"})
    with fails("INVALID_ARGUMENT"):
        connect("http://127.0.0.1")
    with socket.socket() as closed, fails("IO"):
        closed.bind(("127.0.0.1", 0))
        connect(f"clickhouse://127.0.0.1:{closed.getsockname()[1]}")


def test_autocommit_stays_on(connection, fails):
    raw = connection.adbc_connection
    raw.set_autocommit(True)
    assert raw.get_option("adbc.connection.autocommit") == "true"
    with fails("NOT_IMPLEMENTED"):
        raw.set_autocommit(False)
    with fails("INVALID_ARGUMENT"):
        raw.set_options(**{"adbc.connection.autocommit": "maybe"})
    for end in raw.commit, raw.rollback:
        with fails("INVALID_STATE"):
            end()


def test_a_connection_is_one_session(connect, rows, fails):
    rows("SET max_threads = 7")
    rows("CREATE TEMPORARY TABLE t AS SELECT 5")
    with fails("INVALID_ARGUMENT", 62):
        rows("SELECT (")
    assert rows("SELECT *, getSetting('max_threads') FROM t") == [(5, 7)]
    with fails("NOT_FOUND", 60):
        connect().execute("SELECT * FROM t")


def test_the_current_database(connect, connection, rows, fails):
    own = connection.adbc_current_db_schema
    connection.adbc_current_db_schema = "system"
    assert rows("SELECT currentDatabase()") == [("system",)]
    with fails("NOT_FOUND", 81):
        connection.adbc_current_db_schema = "a`; b"
    rows(f"USE {own}")
    assert (connection.adbc_current_catalog, connection.adbc_current_db_schema) == ("", own)
    assert connect(conn_kwargs={"adbc.connection.db_schema": "system"}).adbc_current_db_schema == "system"


def test_a_read_only_connection(connect, fails):
    with connect(conn_kwargs={"adbc.connection.readonly": "true"}).cursor() as cursor:
        assert cursor.execute("SELECT 1").fetchall() == [(1,)]
        with fails("UNAUTHORIZED"):
            cursor.execute("CREATE TABLE t (a Int8) ENGINE = Memory")
        with fails("UNAUTHORIZED"):
            cursor.adbc_ingest("t", pa.table({"a": [1]}))


def test_errors_have_a_status_and_the_servers_code(rows, fails):
    rows("CREATE TABLE t (a Int8, CONSTRAINT small CHECK a < 5) ENGINE = Memory")
    for sql, status, code in [
        ("SELECT * FROM missing.t", "NOT_FOUND", 81),
        ("CREATE TABLE t (a Int8) ENGINE = Memory", "ALREADY_EXISTS", 57),
        ("SELECT nothing FROM t", "INVALID_ARGUMENT", 47),
        ("SELECT intDiv(1, number) FROM numbers(1)", "INVALID_DATA", 153),
        ("INSERT INTO t SELECT 9", "INTEGRITY", 469),
        ("SELECT sum(number) FROM system.numbers SETTINGS max_execution_time = 0.1", "TIMEOUT", 159),
        ("SELECT throwIf(1, 'a\\0b')", "INVALID_DATA", 395),
    ]:
        with fails(status, code):
            rows(sql)
    rows("SET readonly = 1")
    with fails("UNAUTHORIZED", 164):
        rows("DROP TABLE t")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_of_fork_is_refused_and_leaves_the_session_alone(connection, cursor, rows, fails):
    child = os.fork()
    if child == 0:
        try:
            with fails("INVALID_STATE", match="fork"):
                cursor.execute("SELECT 1")
            connection.close()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert rows("SELECT 1") == [(1,)]
