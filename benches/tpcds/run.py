"""Runs the 99 TPC-DS queries with all tables in ClickHouse, and counts those that run wholly on the server.

Every answer is compared with DataFusion's own over Parquet files. `docs/performance.md` has the method.

    pip install -r benches/tpcds/requirements.txt
    python benches/tpcds/run.py target/release/arrowhouse
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import duckdb

import data
from answers import Answer, difference
from server import local_server

DATABASE = "tpcds"
TIMEOUT_SECONDS = 120
# Steps that only name the columns of a scan.
NAMING_STEPS = {"ProjectionExec", "CooperativeExec"}


class Failure(Exception):
    """The command failed, or took too long."""


@dataclass
class Command:
    """`arrowhouse`, with the options that say where the tables are."""

    program: str
    options: list[str]
    folder: Path

    def run(self, *arguments: str) -> str:
        environment = {name: value for name, value in os.environ.items() if name != "CLICKHOUSE_URL"}
        words = [self.program, *arguments, *self.options, "--quiet"]
        try:
            done = subprocess.run(
                words, env=environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            raise Failure(f"no answer in {TIMEOUT_SECONDS} s") from None
        if done.returncode:
            raise Failure(" ".join(done.stderr.split())[:400] or f"exit status {done.returncode}")
        return done.stdout

    def answer(self, sql: str) -> Answer:
        path = str(self.folder / "answer.parquet")
        self.run("sql", f"--output={path}", sql)
        table = duckdb.read_parquet(path)
        return Answer(
            [f"{name} {kind}" for name, kind in zip(table.columns, table.types, strict=True)], table.fetchall()
        )

    def plan(self, sql: str) -> str:
        physical = self.run("sql", "--format=jsonl", f"EXPLAIN {sql}").splitlines()[-1]
        return str(json.loads(physical)["plan"])


def local_work(plan: str) -> list[str]:
    """Why the plan is more than one ClickHouse scan. Empty if it is not."""
    reasons = re.findall(r"-- stays local: (.*)", plan)
    if reasons:
        causes = [reason for reason in reasons if not reason.endswith("its input is local")]
        return list(dict.fromkeys(causes or reasons))
    steps = [step for step in re.findall(r"^ *(\w+Exec)\b", plan, re.MULTILINE) if step not in NAMING_STEPS]
    if steps == ["DataSourceExec"] and "DataSourceExec: ClickHouse" in plan:
        return []
    return [f"no reason given, in a plan of {', '.join(dict.fromkeys(steps))}"]


def check(number: int, sql: str, on_server: Command, on_files: Command) -> list[str]:
    """Prints what is amiss with a query, and gives the totals that it counts towards."""
    try:
        expected = on_files.answer(sql)
    except Failure as failure:
        print(f"{number}: DataFusion cannot answer: {failure}")
        return ["unanswered"]
    totals = ["answered"] if expected.rows else ["answered", "empty"]
    try:
        if reasons := local_work(on_server.plan(sql)):
            print(f"{number}: stays local: {' | '.join(reasons)}")
        actual = on_server.answer(sql)
        if not reasons:
            totals.append("whole")
        problem = difference(sql, actual, expected, on_files.answer)
    except Failure as failure:
        problem = str(failure)
    if problem:
        print(f"{number}: DIFFERS: {problem}")
    return [*totals, "different" if problem else "equal"]


def load(program: str, url: str, tables: dict[str, Path], folder: Path) -> Command:
    Command(program, [f"--url={url}"], folder).run("query", f"CREATE DATABASE IF NOT EXISTS {DATABASE}")
    command = Command(program, [f"--url={urlsplit(url)._replace(path=DATABASE).geturl()}"], folder)
    for name, path in tables.items():
        command.run("query", f"DROP TABLE IF EXISTS {name} SYNC")
        command.run("insert", name, str(path), "--create")
    # A query that the client has given up on must not slow the next.
    command.options.append(f"--setting=max_execution_time={TIMEOUT_SECONDS}")
    return command


def report(totals: Counter[str]) -> None:
    answered = totals["answered"]
    print("\n| Queries | Count |\n| --- | ---: |")
    print(f"| DataFusion answers over the files | {answered} of {answered + totals['unanswered']} |")
    print(f"| Of those, with no rows at this scale | {totals['empty']} |")
    print(f"| The answer equals DataFusion's | {totals['equal']} of {answered} |")
    print(f"| Wholly on the server | {totals['whole']} of {answered} ({totals['whole'] / max(answered, 1):.0%}) |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the arrowhouse command")
    parser.add_argument("--url", help=f"a running server, where the TPC-DS tables of `{DATABASE}` are replaced")
    parser.add_argument("--scale", type=float, default=0.1, help="the scale factor (default: %(default)s)")
    parser.add_argument("--only", type=int, nargs="+", choices=range(1, 100), metavar="N", help="run these queries")
    options = parser.parse_args()

    queries = data.queries()
    totals: Counter[str] = Counter()
    with TemporaryDirectory(prefix="arrowhouse-tpcds-") as temporary:
        folder = Path(temporary)
        tables = data.write_tables(folder, options.scale)
        on_files = Command(options.program, [f"--table={name}={path}" for name, path in tables.items()], folder)
        with nullcontext(options.url) if options.url else local_server(folder) as url:
            on_server = load(options.program, url, tables, folder)
            for number in options.only or queries:
                totals.update(check(number, queries[number], on_server, on_files))
                sys.stdout.flush()
    report(totals)
    return 1 if totals["different"] or not totals["answered"] else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError) as error:
        sys.exit(f"error: {error}")
