import asyncio
import datetime as dt
import time
from decimal import Decimal
from urllib.parse import urlsplit
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import arrowhouse

ID = UUID("00112233-4455-6677-8899-aabbccddeeff")
NO_ROWS_YET = "SELECT sum(number) FROM system.numbers"
ENDLESS = "SELECT number FROM system.numbers"
STALLS = f"{ENDLESS} WHERE sleep(0.01) OR number < 2 SETTINGS max_block_size = 1"


def test_small_results(db):
    assert (db.query("SELECT 7").scalar(), db.query("SELECT NULL").scalar()) == (7, None)
    assert db.query("SELECT number AS a, 'x' AS b FROM numbers(2)").dicts() == [{"a": 0, "b": "x"}, {"a": 1, "b": "x"}]
    for sql, cause in [("SELECT 1 WHERE 0", "has none"), (ENDLESS, "has more"), ("SELECT 1, 2", "one column")]:
        with pytest.raises(arrowhouse.DataError, match=cause):
            db.query(sql).scalar()
    with pytest.raises(arrowhouse.DataError, match="two columns called `a`"):
        db.query("SELECT 1 AS a, a").dicts()


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("toInt8(n)", np.array([0, 1, 2], "i1")),
        ("toBool(n)", np.array([False, True, True])),
        ("[toFloat32(n), 0.5]::Array(Float32)", np.array([[0, 0.5], [1, 0.5], [2, 0.5]], "f4")),
        ("n, n * 2", np.array([[0, 0], [1, 2], [2, 4]], "u8")),
        ("toDate(n)", np.array([0, 1, 2], "M8[D]")),
        ("toDateTime(n, 'UTC')", np.array([0, 1, 2], "M8[s]")),
        ("nullIf(n, 1)", np.array([0, None, 2])),
        ("range(n)", np.array([[], [0], [0, 1]], object)),
        ("n, [n] AS v", np.array([(0, [0]), (1, [1]), (2, [2])], [("n", "u8"), ("v", "u8", (1,))])),
    ],
)
def test_numpy_arrays(db, columns, expected):
    sql = f"SELECT {columns} FROM (SELECT number AS n FROM numbers(3)) SETTINGS max_block_size = 2"
    found = db.query(sql).to_numpy()
    np.testing.assert_array_equal(found, expected, strict=True)
    assert found.flags.writeable and len(db.query(f"SELECT * FROM ({sql}) WHERE 0").to_numpy()) == 0


def test_a_default_frame_has_pandas_own_types(db, tmp_path):
    sql = f"""SELECT toInt32(number) AS n, nullIf(number + 9007199254740992, 9007199254740992) AS big, toBool(n) AS b,
              toDateTime64(n * 86400, 3, 'Asia/Tokyo') AS at, toDate(n) AS day, toString(n) AS s,
              toLowCardinality(['b', 'c', 'a'][n + 1]) AS c, toUUID('{ID}') AS id, toDecimal32(n, 2) AS m,
              [big] AS list, [toFloat32(n)] AS vector FROM numbers(3) SETTINGS max_block_size = 2"""
    frame = db.query(sql).to_pandas()
    expected = {
        "n": np.array([0, 1, 2], "i4"),
        "big": pd.array([None, 2**53 + 1, 2**53 + 2], "UInt64"),
        "b": [False, True, True],
        "at": pd.date_range("1970-01-01 09:00", periods=3, tz="Asia/Tokyo", unit="ms"),
        "day": np.array([0, 1, 2], "M8[D]").astype("M8[ms]"),
        "s": ["0", "1", "2"],
        "c": pd.Categorical(["b", "c", "a"]),
        "id": [ID] * 3,
        "m": list(map(Decimal, range(3))),
        "list": [[None], [2**53 + 1], [2**53 + 2]],
        "vector": list(np.arange(3, dtype="f4").reshape(3, 1)),
    }
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected), check_exact=True)
    assert ((frame["at"] > "1970-01-02").sum(), frame.groupby("id").size().to_dict()) == (2, {ID: 3})
    assert [part.dtypes.astype(str).tolist() for part in db.query(sql).iter_pandas()] == [
        frame.dtypes.astype(str).tolist()
    ] * 2
    frame.drop(columns="id").to_parquet(tmp_path / "a.parquet")
    assert pd.read_parquet(tmp_path / "a.parquet").big.equals(frame.big)


@pytest.mark.parametrize("value", ["1", "toNullable(1)", "now('UTC')", "today()", "toLowCardinality('a')", "[1]"])
def test_a_default_frame_can_be_changed(db, value):
    frame = db.query(f"SELECT {value} AS v FROM numbers(2)").to_pandas()
    frame.at[0, "v"] = frame.at[1, "v"]
    assert frame.shape == (2, 1)


def test_a_dynamic_column_of_a_default_frame_has_its_values(db):
    frame = db.query("SELECT arrayJoin(['7'::String::Dynamic, toDate(0)::Dynamic, NULL]) AS v").to_pandas()
    assert frame.v.tolist() == ["7", dt.date(1970, 1, 1), None]


def test_a_host_and_a_port_stand_for_a_url(url, monkeypatch):
    monkeypatch.setenv("CLICKHOUSE_URL", "not a URL")
    place = urlsplit(url)
    with arrowhouse.connect(host=place.hostname, port=place.port, database="system") as db:
        assert db.query("SELECT currentDatabase()").scalar() == "system"
    with pytest.raises(arrowhouse.UsageError, match="either a URL"):
        arrowhouse.connect(url, port=place.port)


@pytest.mark.parametrize(
    "call",
    [
        lambda db, **how: db.query(NO_ROWS_YET, **how),
        lambda db, **how: db.execute(ENDLESS, **how),
        lambda db, **how: sum(1 for _ in db.query(ENDLESS, **how)),
        lambda db, **how: db.insert("t", db.query(STALLS), create=True, **how),
    ],
)
def test_a_timeout_stops_the_work_on_the_server(db, running, call):
    started = time.monotonic()
    with pytest.raises(arrowhouse.TimeoutError, match="timeout of 0.5 s"):
        call(db, timeout=0.5, query_id="slow")
    assert 0.5 <= time.monotonic() - started < 20
    running("slow", False)


def test_a_timeout_stops_a_query_that_nobody_reads_and_spares_one_that_has_ended(db, running):
    idle, ended = db.query(ENDLESS, timeout=2, query_id="idle"), db.query("SELECT 1", timeout=1)
    running("idle", False)
    assert ended.scalar() == 1
    with pytest.raises(arrowhouse.TimeoutError):
        idle.to_arrow()
    with pytest.raises(arrowhouse.UsageError, match="timeout"):
        db.query("SELECT 1", timeout=0)


def test_the_async_client_has_the_same_forms(url, running):
    async def main():
        db = await arrowhouse.connect_async(url)
        assert await (await db.query("SELECT 7")).scalar() == 7
        assert await (await db.query("SELECT 7 AS a")).dicts() == [{"a": 7}]
        assert (await (await db.query("SELECT [7]")).to_numpy()).tolist() == [[7]]
        for sql in (NO_ROWS_YET, ENDLESS):
            with pytest.raises(arrowhouse.TimeoutError):
                await db.execute(sql, timeout=0.3, query_id="slow")
            running("slow", False)

    asyncio.run(main())
