import asyncio
import subprocess
import sys

import pytest

import arrowhouse

WIDE_ROWS = "clickhouse('SELECT concat(toString(intHash64(number)), space(1000)) AS s FROM numbers({})')"
UNDER_A_CAP = """
import resource, sys, arrowhouse, pyarrow
db = arrowhouse.connect(sys.argv[1])
db.sql("SELECT 1").to_arrow()
used = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmData")) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (512 << 20),) * 2)
try:
    db.sql(sys.argv[2], pushdown=False).to_arrow()
except arrowhouse.Error as error:
    print(error)
"""


def test_an_insert_runs_though_nobody_reads_its_result(db, url):
    async def insert():
        async with await arrowhouse.connect_async(url) as client:
            await client.sql("INSERT INTO t VALUES (10)")

    db.execute("CREATE TABLE t (n Int64) ENGINE = Memory")
    db.sql("INSERT INTO t VALUES (1)")
    asyncio.run(insert())
    assert db.sql("INSERT INTO t VALUES (100)").rows() == [(1,)]
    assert db.query("SELECT sum(n) FROM t").rows() == [(111,)]


def test_a_sort_spills_at_the_memory_limit(db):
    sql = f"SELECT s FROM {WIDE_ROWS.format(200_000)} ORDER BY s"
    values = db.sql(sql, pushdown=False, memory_limit=100 << 20).to_arrow()["s"].to_pylist()
    assert len(values) == 200_000
    assert values == sorted(values)


@pytest.mark.parametrize("columns", ["s", "s, count(*) OVER ()", "cardinality(array_agg(s))"])
def test_rows_beyond_a_cap_are_an_error_and_no_abort(url, columns):
    sql = f"SELECT {columns} FROM {WIDE_ROWS.format(2_000_000)}"
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP, url, sql], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert "memory" in done.stdout
