"""Slices, rejected rows and new columns."""

import json

import pandas as pd
import pyarrow as pa
import pytest

import arrowhouse


def test_a_slice_of_nested_structs(db):
    users = pa.table({"user": [{"address": {"zip": zip}} for zip in range(4)]})
    db.insert("t", users.slice(1, 2), create=True)
    assert db.query("SELECT user.address.zip FROM t").rows() == [(1,), (2,)]


def test_a_frame_and_a_file_keep_their_bad_rows_aside(each_db, tmp_path):
    each_db.query("CREATE TABLE t (n UInt8) ENGINE = MergeTree ORDER BY n").rows()
    frame, path = pd.DataFrame({"n": [1, 300, 2], "s": ["a", "b", None]}), tmp_path / "bad.jsonl"
    with pytest.raises(arrowhouse.Error, match="max_rejects"):
        each_db.insert("t", frame[["n"]], rejects=path, max_rejects=0)
    summary = each_db.insert("t", frame, rejects=path, add_columns=True)
    assert (summary.rows, summary.rejected_rows) == (2, 1)
    (tmp_path / "in.csv").write_text("n,s\n3,c\nx,d\n")
    assert each_db.insert("t", tmp_path / "in.csv", rejects=str(path)).rejected_rows == 1
    assert each_db.query("SELECT * FROM t ORDER BY n").rows() == [(1, "a"), (2, None), (3, "c")]
    first, second = map(json.loads, path.read_text().splitlines())
    assert (first["row"], first["values"], second["text"]) == (1, {"n": 300, "s": "b"}, "x,d")


def test_values_of_every_layout_are_rejected_alone(db, tmp_path):
    db.query("CREATE TABLE t (n UInt8, v Variant(UInt8, String), l Array(UInt8), d Date32) ENGINE = Memory").rows()
    members = [pa.array([1, 300, 2]), pa.array(["a", "b"])]
    union = pa.UnionArray.from_dense(
        pa.array([0, 0, 1, 1, 0], pa.int8()), pa.array([0, 1, 0, 1, 2], pa.int32()), members
    )
    days = pa.array([0, 0, 0, 2**31 - 1, 0], pa.date32())
    rows = pa.table({"n": range(5), "v": union, "l": [[1], [], [2, -1], [], [3]], "d": days})
    db.insert("t", rows, rejects=tmp_path / "bad.jsonl")
    assert db.query("SELECT n FROM t").rows() == [(0,), (4,)]
    rejects = [json.loads(line) for line in (tmp_path / "bad.jsonl").read_text().splitlines()]
    assert [(reject["row"], reject["column"]) for reject in rejects] == [(1, "v"), (2, "l"), (3, "d")]
    assert "2147483647" in rejects[2]["values"]["d"]
