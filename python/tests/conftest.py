import time

import pytest

import arrowhouse


@pytest.fixture
def url(database_on):
    return database_on(None)


@pytest.fixture
def db(url):
    with arrowhouse.connect(url) as db:
        yield db


@pytest.fixture
def each_db(each_url):
    """A client for each release in turn."""
    with arrowhouse.connect(each_url) as db:
        yield db


@pytest.fixture
def running(db):
    """Waits until a query does or does not run on the server."""

    def wait(query_id, expected):
        deadline = time.monotonic() + 30
        sql = "SELECT count() > 0 FROM system.processes WHERE query_id = {id:String}"
        while db.query(sql, {"id": query_id}).rows() != [(expected,)]:
            assert time.monotonic() < deadline, f"{query_id} running: {not expected}"
            time.sleep(0.02)

    return wait
