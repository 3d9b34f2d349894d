//! Arrow layouts that only other producers have. The command's tests cover what ClickHouse returns.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::*;

use crate::store::{Format, Writer};

fn batch(array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("v", make_array(array.to_data()))]).unwrap()
}

fn render(format: Format, batch: &RecordBatch) -> crate::Result<String> {
    let mut out = Vec::new();
    let mut writer = Writer::new(format, batch.schema(), &mut out)?;
    writer.write(batch)?;
    writer.finish()?;
    Ok(String::from_utf8(out).unwrap())
}

fn json(array: impl Array + 'static) -> String {
    let lines = render(Format::JsonLines, &batch(array)).unwrap();
    lines.lines().map(|line| &line[r#"{"v":"#.len()..line.len() - 1]).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_list_layout_respects_its_slice() {
    let rows = [Some(vec![Some(1), Some(2)]), Some(vec![Some(3), None]), None, Some(vec![Some(5), Some(6)])];
    let list = ListArray::from_iter_primitive::<Int32Type, _, _>(rows);
    let item = Arc::new(Field::new_list_field(DataType::Int32, true));
    let layouts = [DataType::List, DataType::LargeList, DataType::ListView, DataType::LargeListView, |item| {
        DataType::FixedSizeList(item, 2)
    }];
    for layout in layouts {
        assert_eq!(json(cast(&list, &layout(item.clone())).unwrap().slice(1, 3)), "[3,null] null [5,6]");
    }
}

#[test]
fn encodings_are_expanded() {
    let values = StringArray::from(vec![Some("a"), None]);
    let runs = RunArray::try_new(&Int16Array::from(vec![2, 4]), &values).unwrap();
    assert_eq!(json(runs.slice(1, 2)), r#""a" null"#);
    let keys = UInt8Array::from(vec![Some(1), None, Some(0)]);
    assert_eq!(json(DictionaryArray::new(keys, Arc::new(values))), r#"null null "a""#);
}

#[test]
fn a_sparse_union_may_have_any_type_ids() {
    let fields = [Field::new("n", DataType::Int8, true), Field::new("s", DataType::Utf8, true)];
    let children: Vec<ArrayRef> =
        vec![Arc::new(Int8Array::from(vec![1, 2, 3])), Arc::new(StringArray::from(vec!["a", "b", "c"]))];
    let fields = UnionFields::try_new([9, 4], fields).unwrap();
    let union = UnionArray::try_new(fields, vec![9, 4, 9].into(), None, children).unwrap();
    assert_eq!(json(union.slice(1, 2)), r#""b" 3"#);
}

#[test]
fn decimals_keep_every_digit() {
    let decimals = |scale| Decimal128Array::from(vec![0, -5, 12345]).with_precision_and_scale(9, scale).unwrap();
    assert_eq!(json(decimals(3)), "0.000 -0.005 12.345");
    assert_eq!(json(decimals(0)), "0 -5 12345");
    assert_eq!(json(decimals(-2)), "0 -500 1234500");
}

#[test]
fn times_without_a_clickhouse_type() {
    assert_eq!(json(TimestampMillisecondArray::from(vec![-1])), r#""1969-12-31T23:59:59.999""#);
    assert_eq!(json(TimestampSecondArray::from(vec![0]).with_timezone("-03:30")), r#""1969-12-31T20:30:00-03:30""#);
    assert_eq!(json(TimestampSecondArray::from(vec![0]).with_timezone("Africa/Monrovia")), r#""1970-01-01T00:00:00Z""#);
    assert_eq!(json(Date64Array::from(vec![-86_400_000])), r#""1969-12-31""#);
    assert_eq!(json(Time32SecondArray::from(vec![3661])), r#""01:01:01""#);
    assert_eq!(json(Time64MicrosecondArray::from(vec![1])), r#""00:00:00.000001""#);
    assert_eq!(json(DurationMillisecondArray::from(vec![-360_000_500])), r#""-100:00:00.500""#);
    assert_eq!(json(IntervalYearMonthArray::from(vec![14])), r#""1 years 2 mons""#);
}

#[test]
fn a_time_outside_the_calendar_names_its_column() {
    let error = render(Format::Csv, &batch(TimestampSecondArray::from(vec![i64::MAX]))).unwrap_err();
    assert!(error.to_string().starts_with("column `v`"), "{error}");
}

#[test]
fn text_marked_as_json_cannot_break_its_line() {
    let marked = [("ARROW:extension:name".to_owned(), "arrow.json".to_owned())];
    let schema = Schema::new(vec![Field::new("v", DataType::Utf8, false).with_metadata(marked.into())]);
    let batch = batch(StringArray::from(vec!["[1,\n2]", "{oops"])).with_schema(Arc::new(schema)).unwrap();
    assert_eq!(render(Format::JsonLines, &batch).unwrap(), "{\"v\":[1, 2]}\n{\"v\":\"{oops\"}\n");
}

#[test]
fn a_csv_row_is_never_a_blank_line() {
    assert_eq!(render(Format::Csv, &batch(NullArray::new(1))).unwrap(), "v\n\\N\n");
}

#[test]
fn text_that_spells_null_differs_from_null() {
    let texts = batch(StringArray::from(vec![Some("\\N"), None, Some("\"a\tb\"\n")]));
    assert_eq!(render(Format::Tsv, &texts).unwrap(), "v\n\\\\N\n\\N\n\\\"a\\tb\"\\n\n");
    assert_eq!(render(Format::Csv, &texts.slice(0, 1)).unwrap(), "v\n\"\\N\"\n");
}

#[test]
fn a_long_table_is_printed_in_pages() {
    let boxes =
        |rows| render(Format::Table, &batch(Int32Array::from_iter_values(0..rows))).unwrap().matches('┌').count();
    assert_eq!([boxes(0), boxes(10_000), boxes(10_001)], [1, 1, 2]);
}

#[test]
fn a_batch_of_other_types_is_refused() {
    let mut writer = Writer::new(Format::ArrowStream, batch(NullArray::new(0)).schema(), Vec::new()).unwrap();
    let error = writer.write(&batch(Int8Array::from(vec![1]))).unwrap_err();
    assert_eq!(error.to_string(), "column `v` changes from Null to Int8");
}

#[test]
fn a_large_batch_gives_the_text_of_its_rows_one_by_one() {
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = ["a", "é", ",", "\"", "\\", "\\N", "\t", "\n", " ", "0123456789"];
    let mut text = |row: usize| {
        // Long runs without anything to quote, and others with much.
        let kinds = if row % 5000 < 2500 { 1 } else { pieces.len() };
        let len = random.usize(usize::from(kinds == 1)..12);
        (kinds == 1 || random.u8(..5) > 0).then(|| (0..len).map(|_| pieces[random.usize(..kinds)]).collect::<String>())
    };
    let texts = StringArray::from_iter((0..6000).map(&mut text));
    let times = TimestampSecondArray::from_iter_values((0..6000).map(|row| (row - 3000) * 9999));
    let wide = StringArray::from_iter_values((0..6000).map(|row| "x".repeat(row % 800)));
    let columns: [(_, ArrayRef); 3] =
        [("text", Arc::new(texts)), ("time", Arc::new(times.with_timezone("Europe/Berlin"))), ("wide", Arc::new(wide))];
    let all = RecordBatch::try_from_iter(columns).unwrap();
    for format in [Format::Csv, Format::Tsv, Format::JsonLines] {
        for all in [all.clone(), all.project(&[0]).unwrap()] {
            let mut expected = Vec::new();
            let mut writer = Writer::new(format, all.schema(), &mut expected).unwrap();
            for row in 0..all.num_rows() {
                let alone = arrow::compute::take_record_batch(&all, &UInt32Array::from(vec![row as u32])).unwrap();
                writer.write(&alone).unwrap();
            }
            writer.finish().unwrap();
            assert!(render(format, &all).unwrap().as_bytes() == expected, "{format}");
        }
    }
}
