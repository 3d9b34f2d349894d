//! A column as JDBC and ODBC describe it.

use arrowhouse::ColumnInfo;
use arrowhouse::arrow::datatypes::{DataType, TimeUnit};

use super::cell::{Cell, record};

const BINARY: i16 = -2;
const TINYINT: i16 = -6;
const BIGINT: i16 = -5;
const DECIMAL: i16 = 3;
const INTEGER: i16 = 4;
const SMALLINT: i16 = 5;
const REAL: i16 = 7;
const DOUBLE: i16 = 8;
const VARCHAR: i16 = 12;
const BOOLEAN: i16 = 16;
const VARBINARY: i16 = -3;
const DATE: i16 = 91;
const TIME: i16 = 92;
const TIMESTAMP: i16 = 93;
const OTHER: i16 = 1111;
const STRUCT: i16 = 2002;
const ARRAY: i16 = 2003;

pub(super) fn column(info: ColumnInfo) -> Cell {
    let ty = match info.field.as_ref().map_or(&DataType::Null, |field| field.data_type()) {
        DataType::Dictionary(_, values) => values,
        other => other,
    };
    let (code, size, digits) = shape(ty);
    let radix = ty.is_numeric().then_some(if ty.is_floating() { 2 } else { 10 });
    let text = |text: String| Some(text).filter(|text| !text.is_empty());
    record![
        info.name,
        info.position as i64,
        text(info.comment),
        code,
        info.type_name,
        size,
        digits,
        radix,
        i16::from(info.is_nullable),
        text(info.default),
        code,
        Cell::Null,
        size.filter(|_| code == BINARY),
        if info.is_nullable { "YES" } else { "NO" },
        Cell::Null,
        Cell::Null,
        Cell::Null,
        false,
        info.is_computed,
    ]
}

/// The code of a SQL type that holds all values, the size or precision, and the digits after the point.
fn shape(ty: &DataType) -> (i16, Option<i32>, Option<i16>) {
    let number = |code, precision: u8, scale: i8| (code, Some(precision.into()), Some(scale.into()));
    let fraction = |code, unit: &TimeUnit| {
        let digits = match unit {
            TimeUnit::Second => 0,
            TimeUnit::Millisecond => 3,
            TimeUnit::Microsecond => 6,
            TimeUnit::Nanosecond => 9,
        };
        (code, None, Some(digits))
    };
    match ty {
        DataType::Boolean => (BOOLEAN, Some(1), None),
        DataType::Int8 => number(TINYINT, 3, 0),
        DataType::UInt8 => number(SMALLINT, 3, 0),
        DataType::Int16 => number(SMALLINT, 5, 0),
        DataType::UInt16 => number(INTEGER, 5, 0),
        DataType::Int32 => number(INTEGER, 10, 0),
        DataType::UInt32 => number(BIGINT, 10, 0),
        DataType::Int64 => number(BIGINT, 19, 0),
        DataType::UInt64 => number(DECIMAL, 20, 0),
        DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
            number(DECIMAL, *precision, *scale)
        }
        DataType::Float32 => (REAL, Some(24), None),
        DataType::Float64 => (DOUBLE, Some(53), None),
        _ if ty.is_string() => (VARCHAR, None, None),
        DataType::Binary => (VARBINARY, None, None),
        DataType::FixedSizeBinary(bytes) => (BINARY, Some(*bytes), None),
        DataType::Date32 => (DATE, None, None),
        DataType::Duration(unit) => fraction(TIME, unit),
        DataType::Timestamp(unit, _) => fraction(TIMESTAMP, unit),
        DataType::List(_) | DataType::FixedSizeList(..) => (ARRAY, None, None),
        DataType::Struct(_) => (STRUCT, None, None),
        _ => (OTHER, None, None),
    }
}
