//! Random rows come back equal from each text format, and damaged text is never a panic.

use std::io::Cursor;
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{cast, concat_batches};
use fastrand::Rng;
use futures::TryStreamExt;

use crate::Result;
use crate::store::{FileOptions, Format, Reader, Writer};

const FORMATS: [Format; 3] = [Format::Csv, Format::Tsv, Format::JsonLines];
const PIECES: [&str; 26] = [
    ",",
    ";",
    "|",
    "\t",
    "\n",
    "\r",
    "\r\n",
    "\"",
    "'",
    "\\",
    "\\N",
    "\0",
    " ",
    "[",
    "}",
    "{",
    "null",
    "007",
    "1.5",
    "a",
    "C:",
    "1,5",
    "é",
    "\u{feff}",
    "😀",
    "2026-07-01",
];

fn text(random: &mut Rng) -> String {
    (0..random.usize(..5)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
}

/// A fifth are NULL.
fn values<T>(random: &mut Rng, rows: usize, value: impl Fn(&mut Rng) -> T) -> Vec<Option<T>> {
    (0..rows).map(|_| (random.u8(..5) > 0).then(|| value(random))).collect()
}

/// Some columns in any order, and their types. `id` keeps a row from being blank.
fn table(random: &mut Rng, rows: usize) -> (RecordBatch, FileOptions) {
    let (mut lists, mut maps) =
        (ListBuilder::new(StringBuilder::new()), MapBuilder::new(None, StringBuilder::new(), Int8Builder::new()));
    for _ in 0..rows {
        let len = random.usize(..3);
        lists.append_value(values(random, len, text));
        (0..len).for_each(|_| maps.keys().append_value(text(random)));
        maps.values().extend(values(random, len, |random| random.i8(..)));
        maps.append(true).unwrap();
    }
    let float = |random: &mut Rng| match random.u8(..3) {
        0 => Some(f64::from_bits(random.u64(..))).filter(|float| !float.is_nan()).unwrap_or(f64::NAN),
        1 => f64::from(random.i32(..)) / 1000.0,
        _ => [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0][random.usize(..4)],
    };
    let decimals = Decimal128Array::from(values(random, rows, |random| random.i128(..) >> random.u32(2..128)));
    let times = TimestampMicrosecondArray::from(values(random, rows, |random| random.i64(-1 << 52..1 << 52)));
    let mut columns: Vec<(&str, &str, ArrayRef)> = vec![
        ("text", "Nullable(String)", Arc::new(StringArray::from(values(random, rows, text)))),
        ("a; \"b\"", "Nullable(String)", Arc::new(StringArray::from(values(random, rows, text)))),
        (
            "whole",
            "Nullable(Int64)",
            Arc::new(Int64Array::from(values(random, rows, |random| random.i64(..) >> random.u32(..64)))),
        ),
        ("float", "Nullable(Float64)", Arc::new(Float64Array::from(values(random, rows, float)))),
        ("decimal", "Nullable(Decimal(38, 4))", Arc::new(decimals.with_precision_and_scale(38, 4).unwrap())),
        ("flag", "Nullable(Bool)", Arc::new(BooleanArray::from(values(random, rows, Rng::bool)))),
        (
            "day",
            "Nullable(Date32)",
            Arc::new(Date32Array::from(values(random, rows, |random| random.i32(-25_000..100_000)))),
        ),
        ("time", "Nullable(DateTime64(6, 'Europe/Berlin'))", Arc::new(times.with_timezone("Europe/Berlin"))),
        ("list", "Array(Nullable(String))", Arc::new(lists.finish())),
        ("map", "Map(String, Nullable(Int8))", Arc::new(maps.finish())),
    ];
    columns.retain(|_| random.bool());
    columns.push(("id", "UInt64", Arc::new(UInt64Array::from_iter_values(0..rows as u64))));
    random.shuffle(&mut columns);
    let options = columns.iter().fold(FileOptions::default(), |options, (name, ty, _)| options.column_type(*name, *ty));
    (RecordBatch::try_from_iter(columns.into_iter().map(|(name, _, array)| (name, array))).unwrap(), options)
}

fn written(batch: &RecordBatch, format: Format) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(format, batch.schema(), &mut bytes).unwrap();
    writer.write(batch).unwrap();
    writer.finish().unwrap();
    bytes
}

async fn read(bytes: &[u8], format: Format, options: FileOptions) -> Result<RecordBatch> {
    let reader = Reader::open("text", Cursor::new(bytes.to_vec()), options.input_format(format)).await?;
    Ok(concat_batches(&reader.schema(), &reader.try_collect::<Vec<_>>().await?)?)
}

#[tokio::test]
async fn random_rows_come_back_equal() {
    for seed in 0..200 {
        // The first table fills several chunks.
        let (batch, options) = table(&mut Rng::with_seed(seed), if seed == 0 { 30_000 } else { seed as usize % 9 + 1 });
        for format in FORMATS {
            let bytes = written(&batch, format);
            let case = format!("seed {seed}, {format}:\n{:.2000}", String::from_utf8_lossy(&bytes));
            let back = read(&bytes, format, options.clone()).await.unwrap_or_else(|error| panic!("{error}\n{case}"));
            assert_eq!(back.num_columns(), batch.num_columns(), "{case}");
            for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
                assert_eq!(&cast(&back[field.name()], field.data_type()).unwrap(), column, "{case}");
            }
        }
    }
}

#[tokio::test]
async fn damaged_text_gives_valid_arrays_or_an_error_that_names_it() {
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        let ((batch, typed), format) = (table(random, 3), FORMATS[seed as usize % 3]);
        let mut bytes = written(&batch, format);
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..=bytes.len());
            bytes.splice(at..bytes.len().min(at + random.usize(..9)), text(random).into_bytes());
        }
        match read(&bytes, format, if random.bool() { typed } else { FileOptions::default() }).await {
            Ok(batch) => batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap()),
            // The reader turns a panic into this message.
            Err(error) => assert!(
                error.to_string().starts_with("text: ") && !error.to_string().contains("contradict"),
                "seed {seed}: {error}"
            ),
        }
    }
}
