//! Files as tables: the kinds of file that DataFusion's own readers misread.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrowhouse::arrow::array::{ArrayRef, Float64Array, Int32Array, Int64Array, RecordBatch};
use arrowhouse::datafusion::parquet::arrow::ArrowWriter;
use arrowhouse::datafusion::parquet::data_type::{Int96, Int96Type};
use arrowhouse::datafusion::parquet::file::properties::WriterProperties;
use arrowhouse::datafusion::parquet::file::writer::SerializedFileWriter;
use arrowhouse::datafusion::parquet::schema::parser::parse_message_type;
use arrowhouse::datafusion::prelude::{SessionConfig, SessionContext};
use arrowhouse::datafusion::{file_table, file_table_with, set_up};
use arrowhouse::store::FileOptions;

use super::{assert_fails, rows};

async fn with_table(path: &Path) -> SessionContext {
    let ctx = SessionContext::new_with_config(
        SessionConfig::new().with_target_partitions(4).with_repartition_file_min_size(1),
    );
    ctx.register_table("t", file_table(&ctx.state(), path).await.unwrap()).unwrap();
    ctx
}

async fn of_files(files: &[(&str, &str)], sql: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    rows(&with_table(folder.path()).await, sql).await
}

/// Row groups have three rows.
fn write_parquet(path: &Path, columns: Vec<(&str, ArrayRef)>) {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(3)).set_bloom_filter_enabled(true);
    let mut writer =
        ArrowWriter::try_new(fs::File::create(path).unwrap(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
}

#[tokio::test]
async fn statistics_hide_no_nan() {
    let folder = tempfile::tempdir().unwrap();
    for (name, first) in [("a.parquet", 0), ("b.parquet", 6)] {
        let level = Arc::new(Float64Array::from(vec![7.5, f64::NAN, 7.5, 7.5, 7.5, 7.5]));
        let id = Arc::new(Int64Array::from_iter_values(first..first + 6));
        write_parquet(&folder.path().join(name), vec![("id", id), ("level", level)]);
    }
    let ctx = with_table(folder.path()).await;
    for (sql, expected) in [
        ("SELECT id FROM t WHERE level <> 7.5 ORDER BY id", "1;7"),
        ("SELECT level FROM t WHERE level > 100 AND id < 6", "NaN"),
        ("SELECT level FROM t WHERE id = 7", "NaN"),
        ("SELECT count(*) FROM t WHERE level = 7.5", "10"),
        ("SELECT level FROM t ORDER BY level DESC LIMIT 2", "NaN;NaN"),
        ("SELECT count(DISTINCT level), count(*), max(id) FROM t", "2,12,11"),
    ] {
        assert_eq!(rows(&ctx, sql).await, expected, "{sql}");
    }
    let plan = rows(&ctx, "EXPLAIN SELECT level FROM t WHERE id = 7").await;
    assert!(plan.contains("pruning_predicate=id_null_count"), "{plan}");
}

#[tokio::test]
async fn line_breaks_in_quotes_add_no_rows() {
    let text: String = (0..50_000).map(|n| format!("{n},\"first\n{n},second\nthird\"\n")).collect();
    let files = [("a.csv", &*format!("n,note\n{text}"))];
    assert_eq!(of_files(&files, "SELECT count(*), count(DISTINCT note) FROM t").await, "50000,50000");
    assert_eq!(of_files(&files, "SELECT count(*) FROM t").await, "50000");
}

#[tokio::test]
async fn headers_match_by_name_in_each_file() {
    let files = [("a.csv", "sold,returned\n10,1\n"), ("b.csv", "returned,sold\n2,20\n")];
    assert_eq!(of_files(&files, "SELECT sum(sold), sum(returned) FROM t").await, "30,3");
    assert_eq!(of_files(&files, "SELECT returned FROM t ORDER BY 1").await, "1;2");
}

#[tokio::test]
async fn text_keeps_its_values_and_the_usual_types() {
    let files = [("a.csv", "s,zip,x,big\n\"\",00123,1.5,12345678901234567.891\n,10115,2,1\n")];
    let sql = "SELECT s IS NULL, zip, arrow_typeof(x), big FROM t ORDER BY zip";
    assert_eq!(of_files(&files, sql).await, "false,00123,Float64,12345678901234567.891;true,10115,Float64,1.000");
    let files = [("a.jsonl", "{\"n\":1,\"tags\":[\"x\"],\"at\":{\"k\":1.5}}\n")];
    assert_eq!(of_files(&files, "SELECT arrow_typeof(n), tags[1], at['k'] FROM t").await, "Int64,x,1.5");
}

#[tokio::test]
async fn options_settle_what_text_leaves_open() {
    let (folder, ctx) = (tempfile::tempdir().unwrap(), SessionContext::new());
    fs::write(folder.path().join("a.csv"), "day;n\n01/07/2026;1\n").unwrap();
    let table = file_table_with(&ctx.state(), folder.path(), FileOptions::default().date_format("%d/%m/%Y")).await;
    ctx.register_table("t", table.unwrap()).unwrap();
    assert_eq!(rows(&ctx, "SELECT day, n FROM t").await, "2026-07-01,1");
}

#[tokio::test]
async fn parquet_files_may_differ_in_width_and_columns() {
    let folder = tempfile::tempdir().unwrap();
    write_parquet(&folder.path().join("a.parquet"), vec![("n", Arc::new(Int32Array::from(vec![1])))]);
    let more: ArrayRef = Arc::new(Int64Array::from(vec![1 << 40]));
    write_parquet(&folder.path().join("b.parquet"), vec![("n", more.clone()), ("m", more)]);
    let ctx = with_table(folder.path()).await;
    assert_eq!(rows(&ctx, "SELECT n, m IS NULL FROM t ORDER BY n").await, "1,true;1099511627776,false");
    assert_eq!(rows(&ctx, "SELECT count(*) FROM t").await, "2");
}

#[tokio::test]
async fn int96_keeps_the_first_and_last_years() {
    let folder = tempfile::tempdir().unwrap();
    let schema = Arc::new(parse_message_type("message spark { required int96 at; }").unwrap());
    let file = fs::File::create(folder.path().join("a.parquet")).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let julian_days = [1_721_426, 5_373_484].map(|day| Int96::from(vec![0, 0, day]));
    column.typed::<Int96Type>().write_batch(&julian_days, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
    let ctx = with_table(folder.path()).await;
    assert_eq!(rows(&ctx, "SELECT at FROM t").await, "0001-01-01T00:00:00;9999-12-31T00:00:00");
}

#[tokio::test]
async fn a_delta_table_is_refused_however_it_is_named() {
    let (folder, ctx) = (tempfile::tempdir().unwrap(), SessionContext::new());
    set_up(&ctx);
    write_parquet(&folder.path().join("a.parquet"), vec![("n", Arc::new(Int32Array::from(vec![1])))]);
    let create =
        |name| format!("CREATE EXTERNAL TABLE {name} STORED AS PARQUET LOCATION '{}/'", folder.path().display());
    rows(&ctx, &create("plain")).await;
    fs::create_dir(folder.path().join("_delta_log")).unwrap();
    fs::write(folder.path().join("_delta_log/00000000000000000000.json"), "{}").unwrap();
    assert_fails(&ctx, &create("delta"), "Delta Lake").await;
    assert!(file_table(&ctx.state(), folder.path()).await.unwrap_err().to_string().contains("Delta Lake"));
    assert_eq!(rows(&with_table(&folder.path().join("**/*.parquet")).await, "SELECT n FROM t").await, "1");
}
