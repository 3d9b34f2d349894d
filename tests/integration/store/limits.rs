//! Small files that claim much memory or stack.

use std::sync::Arc;

use arrowhouse::Limits;
use arrowhouse::arrow::array::{ArrayRef, AsArray, DictionaryArray, Int32Array, RecordBatch, StringArray};
use arrowhouse::store::{FileOptions, Files};
use futures::TryStreamExt;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;

use super::{assert_says, put, read};

#[tokio::test]
async fn a_repeated_value_comes_in_bounded_batches() {
    let (folder, value) = (tempfile::tempdir().unwrap(), "x".repeat(500_000));
    let column = DictionaryArray::new(Int32Array::from(vec![0; 400]), Arc::new(StringArray::from(vec![&*value])));
    let batch = RecordBatch::try_from_iter([("v", Arc::new(column) as ArrayRef)]).unwrap();
    let options = ArrowWriterOptions::new().with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    let file = put(folder.path().join("a.parquet"), writer.into_inner().unwrap());
    let (mut reader, mut rows) = (Files::open([file]).await.unwrap().read().unwrap(), 0);
    while let Some(batch) = reader.try_next().await.unwrap() {
        assert!(batch.num_rows() * value.len() <= 32 << 20, "{} rows", batch.num_rows());
        assert!(batch.column(0).as_string::<i32>().value(0) == value);
        rows += batch.num_rows();
    }
    assert_eq!(rows, 400);
}

#[tokio::test]
async fn deep_nesting_is_refused() {
    const LEVELS: usize = 16_000;
    let folder = tempfile::tempdir().unwrap();
    // In Thrift: a version, and a schema of groups named `a` with one child each.
    let footer =
        [&[0x15, 2, 0x19, 0xfc, 0x80, (LEVELS >> 7) as u8][..], &b"\x35\0\x18\x01a\x15\x02\0".repeat(LEVELS), &[0]]
            .concat();
    let parquet = [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    let json = format!("{{\"a\":{}{}}}\n", "[".repeat(LEVELS), "]".repeat(LEVELS));
    for (name, bytes) in [("a.parquet", parquet), ("a.jsonl", json.into())] {
        assert_says(read(put(folder.path().join(name), bytes)).await, &[name, "max_type_depth"]);
    }
}

#[tokio::test]
async fn a_row_of_text_has_a_limit() {
    let (folder, mut limits, long) = (tempfile::tempdir().unwrap(), Limits::default(), "x".repeat(3 << 20));
    limits.max_row_bytes = 2 << 20;
    for (name, text) in
        [("a.csv", format!("a\nb\n\"{long}\"\n")), ("a.jsonl", format!("{{}}\n{{}}\n{{\"a\":\"{long}\"}}\n"))]
    {
        let file = put(folder.path().join(name), text);
        assert_says(Files::open_as([&file], FileOptions::default().limits(limits)).await, &["line 3", "max_row_bytes"]);
        assert!(read(&file).await.is_ok());
    }
}

/// A megabyte of `filler` takes a few bytes here, and a compressed file may have any number of members.
#[cfg(all(feature = "cli-lite", target_os = "linux"))]
#[test]
fn a_row_that_never_ends_is_refused_within_a_gibibyte() {
    use std::os::unix::process::CommandExt;

    use crate::command::{Outcome, input, offline};

    let folder = tempfile::tempdir().unwrap();
    let packed = |text: &str| zstd::encode_all(text.as_bytes(), 0).unwrap();
    for (format, is_piped, start, filler, cause) in [
        ("csv", true, "", ",", "cells"),
        ("csv", false, "a,b\n1,\"", "x", "max_row_bytes"),
        ("tsv", false, "a\tb\n", "\t", "cells"),
        ("jsonl", true, "{\"a\":\"", "x", "max_row_bytes"),
    ] {
        let bytes = [packed(start), packed(&filler.repeat(1 << 20)).repeat(2000)].concat();
        let file = put(folder.path().join(format!("a.{format}.zst")), &bytes);
        let source = if is_piped { "-" } else { file.to_str().unwrap() };
        let mut command = offline(&["convert", source, "--input-format", format, "--format=null"]);
        let limit = libc::rlimit { rlim_cur: 1 << 30, rlim_max: 1 << 30 };
        let confine = move || {
            // SAFETY: the pointer is to a live value.
            let status = unsafe { libc::setrlimit(libc::RLIMIT_DATA, &limit) };
            if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
        };
        // SAFETY: between fork and exec it makes one system call, and neither allocates nor locks.
        unsafe { command.pre_exec(confine) };
        command.stdin(input(&bytes)).fails_with(cause);
    }
}
