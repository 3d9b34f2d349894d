"""Times arrowhouse beside clickhouse-connect at its fastest settings, and prints a Markdown table of ratios."""

import argparse
import gc
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import clickhouse_connect
import pyarrow as pa
from drain import drain

import arrowhouse
import arrowhouse.dbapi

Job = Callable[[], object]
WORKLOADS = Path(__file__).parents[2] / "benches" / "speed" / "workloads.rs"
PEAK_MEMORY = """
import sys, pyarrow, arrowhouse
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
before = peak()
for batch in arrowhouse.connect(sys.argv[1]).query(sys.argv[2]): pass
print((peak() - before) / 1024)
"""
IMPORT_TIME = "import time; start = time.perf_counter(); import arrowhouse; print(1000 * (time.perf_counter() - start))"


def workloads(scale: float) -> Iterator[tuple[str, int, str, bool]]:
    """Those of the Rust benchmark: a name, the rows, the query that computes them, and whether they are stored."""
    pattern = r'name: "(\w+)",\s*rows: ([\d_]+),\s*columns: "(.*?)",\s*stored: (\w+)'
    for name, count, columns, stored in re.findall(pattern, WORKLOADS.read_text(), re.DOTALL):
        rows = int(int(count) * scale)
        yield name, rows, f"WITH intHash64(number) AS noise SELECT {columns} FROM numbers({rows})", stored == "true"


def medians(rounds: int, *jobs: Job) -> list[float]:
    """The jobs take turns, after a round that is not timed. Freeing a result is not timed either."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, taken in zip(jobs, times, strict=True):
            gc.collect()
            start = time.perf_counter()
            result = job()
            taken.append(time.perf_counter() - start)
            del result
    return [statistics.median(taken[1:]) for taken in times]


def measured(code: str, *args: str) -> float:
    return float(subprocess.check_output([sys.executable, "-c", code, *args]))


class Contest:
    def __init__(self, url: str, rounds: int) -> None:
        self.url, self.rounds, self.db = url, rounds, arrowhouse.connect(url)
        [(self.port, http_port)] = self.db.query("SELECT getServerPort('tcp_port'), getServerPort('http_port')").rows()
        settings = {"output_format_arrow_compression_method": "none"}
        self.peer: Any = clickhouse_connect.get_client(
            host="127.0.0.1", port=http_port, compress=False, settings=settings
        )
        self.adbc = arrowhouse.dbapi.connect(url)

    def ratio(self, ours: Job, theirs: Job) -> str:
        own, other = medians(self.rounds, ours, theirs)
        return f"{own / other:.2f} ({own * 1000:.0f} ms)"

    def to_arrow(self, sql: str) -> pa.Table:
        return self.db.query(sql).to_arrow()

    def stream(self, sql: str) -> int:
        return sum(batch.num_rows for batch in self.db.query(sql))

    def peer_stream(self, sql: str, keep: Callable[[Any], object]) -> list[object]:
        with self.peer.query_arrow_stream(sql) as batches:
            return list(map(keep, batches))

    def through_adbc(self, sql: str) -> pa.Table:
        with self.adbc.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetch_arrow_table()

    def reads(self, sql: str) -> dict[str, str]:
        db, frame = self.db, partial(self.peer.query_df_arrow, sql)
        return {
            "Stream of batches": self.ratio(partial(self.stream, sql), partial(self.peer_stream, sql, len)),
            "Into Arrow": self.ratio(partial(self.to_arrow, sql), partial(self.peer_stream, sql, lambda it: it)),
            "Into pandas, on Arrow": self.ratio(
                lambda: db.query(sql).to_pandas("pyarrow"), partial(frame, dataframe_library="pandas")
            ),
            "Into Polars": self.ratio(lambda: db.query(sql).to_polars(), partial(frame, dataframe_library="polars")),
            "ADBC, against `to_arrow`": self.ratio(partial(self.through_adbc, sql), partial(self.to_arrow, sql)),
            "Memory of a stream": f"{measured(PEAK_MEMORY, self.url, sql):.0f} MiB",
        }

    def inserts(self, sql: str) -> dict[str, str]:
        """Each client inserts the frame that it reads itself."""
        db, peer, figures = self.db, self.peer, {}
        db.execute(f"CREATE OR REPLACE TABLE sink ENGINE = Null AS {sql} LIMIT 0")
        ours, theirs = self.to_arrow(sql), peer.query_arrow(sql)
        figures["From Arrow"] = self.ratio(partial(db.insert, "sink", ours), partial(peer.insert_arrow, "sink", theirs))
        for library in ("pandas", "Polars"):
            ours = db.query(sql).to_pandas("pyarrow") if library == "pandas" else db.query(sql).to_polars()
            theirs = peer.query_df_arrow(sql, dataframe_library=library.lower())
            jobs = partial(db.insert, "sink", ours), partial(peer.insert_df_arrow, "sink", theirs)
            figures[f"From {library}"] = self.ratio(*jobs)
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", help="24.8 or 25.8, instead of the newest")
    parser.add_argument("--scale", type=float, default=0.25, help="the share of each workload's rows")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", metavar="WORKLOAD")
    args = parser.parse_args()
    print(f"import arrowhouse: {statistics.median(measured(IMPORT_TIME) for _ in range(9)):.0f} ms")
    columns = {}
    with arrowhouse.local_server(args.release) as url:
        contest = Contest(url, args.rounds)
        for name, rows, sql, is_stored in workloads(args.scale):
            if args.only and name not in args.only:
                continue
            if is_stored:
                contest.db.execute(f"CREATE OR REPLACE TABLE stored ENGINE = Memory AS {sql}")
                sql = "SELECT * FROM stored"
            else:
                floor = partial(drain, contest.port, sql, rows * 8)
                for label, job in [("stream", contest.stream), ("into Arrow", contest.to_arrow)]:
                    print(f"{name}, {label}, against the drain: {contest.ratio(partial(job, sql), floor)}")
            columns[name] = contest.reads(sql) | contest.inserts(sql)
    print(f"| | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(column[row] for column in columns.values())} |")


if __name__ == "__main__":
    main()
