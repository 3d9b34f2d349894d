import asyncio
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import arrowhouse

NO_ROWS_YET = "SELECT sum(number) FROM system.numbers"
STALLS = "SELECT number FROM system.numbers WHERE sleep(0.01) OR number < 2 SETTINGS max_block_size = 1"


def start(url, code):
    prelude = f"import arrowhouse, contextlib, os, time, pyarrow as pa\ndb = arrowhouse.connect({url!r})\n"
    return subprocess.Popen([sys.executable, "-c", prelude + code], stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    "call",
    [
        f"db.query({NO_ROWS_YET!r}, query_id='stopped')",
        f"db.query({STALLS!r}, query_id='stopped').to_arrow()",
        f"list(db.query({STALLS!r}, query_id='stopped'))",
        # Another library raises its own error first.
        f"with contextlib.suppress(pa.ArrowInvalid): pa.ipc.RecordBatchReader.from_stream("
        f"db.query({STALLS!r}, query_id='stopped')).read_all()",
        f"db.insert('t', db.query({STALLS!r}), create=True, query_id='stopped')",
    ],
)
def test_ctrl_c_stops_the_query_while_the_process_lives_on(url, running, call):
    code = f"""
try:
    {call}
except KeyboardInterrupt:
    print(db.query("SELECT 1").rows(), flush=True)
    time.sleep(99)
"""
    with start(url, code) as child:
        try:
            running("stopped", True)
            threading.Timer(0.5, child.send_signal, [signal.SIGINT]).start()
            assert child.stdout.readline() == "[(1,)]\n"
            running("stopped", False)
        finally:
            child.kill()


def test_an_interrupted_replace_leaves_no_staging_table(db, url):
    db.insert("t", pl.DataFrame({"number": [7]}), create=True)
    with start(url, f"db.insert('t', db.query({STALLS!r}), replace='table')") as child:
        while len(db.query("SHOW TABLES").rows()) < 2:
            assert child.poll() is None
        child.send_signal(signal.SIGINT)
    assert (db.query("SHOW TABLES").rows(), db.query("SELECT * FROM t").rows()) == ([("t",)], [(7,)])


def test_threads_share_a_client(url):
    with arrowhouse.connect(url, pool_size=3) as db, ThreadPoolExecutor(12) as threads:
        db.execute("CREATE TABLE t (n Int64) ENGINE = Memory")

        def work(n):
            db.insert("t", pl.DataFrame({"n": [n]}))
            return db.query("SELECT max(n) FROM t WHERE n <= {n:Int64}", {"n": n}).to_polars().item()

        assert list(threads.map(work, range(60))) == list(range(60))


@pytest.mark.parametrize("read", [arrowhouse.Result.to_arrow, pl.DataFrame])
def test_another_thread_runs_during_a_wait_and_can_end_it(db, read):
    result = db.query(STALLS)
    threading.Timer(0.5, result.close).start()
    with pytest.raises(Exception, match="closed"):
        read(result)


def test_a_child_reconnects_and_leaves_its_parents_work_alone(url):
    code = """
session, result = db.session(), db.query("SELECT number FROM numbers(10000000)")
if os.fork() == 0:
    print(db.query("SELECT 1").rows(), db.sql("SELECT 2").rows())
    for call in (session.ping, result.rows):
        try:
            call()
        except arrowhouse.UsageError as error:
            print("fork" in str(error))
    raise SystemExit
os.wait()
print(result.to_arrow().num_rows, session.query("SELECT 3").rows())
"""
    with start(url, code) as parent:
        assert parent.communicate(timeout=120)[0] == "[(1,)] [(2,)]\nTrue\nTrue\n10000000 [(3,)]\n"


def test_the_async_client(url, tmp_path):
    async def main():
        async with await arrowhouse.connect_async(url) as db:
            await db.insert("t", pl.DataFrame({"n": [1, 2]}), create=True)
            assert (await db.execute("INSERT INTO t SELECT 3")).written_rows == 1
            results = await asyncio.gather(*(db.query("SELECT {n:UInt8}", {"n": n}) for n in range(100)))
            assert [await result.rows() for result in results] == [[(n,)] for n in range(100)]
            assert sum([batch.num_rows async for batch in await db.query("SELECT * FROM numbers(200000)")]) == 200_000
            joined = await db.sql("SELECT n FROM t JOIN k USING (n)", tables={"k": pl.DataFrame({"n": [2]})})
            assert (await joined.to_pandas()).n.tolist() == [2]
            assert (await db.copy("t", db, to_table="u", create=True)).rows == 3
            assert (await db.table("u").export(tmp_path / "u.csv")).rows == 3
            with pytest.raises(arrowhouse.ServerError):
                await (await db.session()).query("SELECT * FROM missing")

    asyncio.run(main())


@pytest.mark.parametrize("sql", [NO_ROWS_YET, STALLS])
def test_cancelling_a_task_stops_its_query(url, running, sql):
    async def main():
        db = await arrowhouse.connect_async(url)

        async def read():
            await (await db.query(sql, query_id="cancelled")).to_arrow()

        task = asyncio.create_task(read())
        await asyncio.to_thread(running, "cancelled", True)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await asyncio.to_thread(running, "cancelled", False)
        await db.ping()

    asyncio.run(main())
