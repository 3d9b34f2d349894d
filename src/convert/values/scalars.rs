//! Scalars of one kind, in the Arrow type that holds them as they are.

use std::net::{Ipv4Addr, Ipv6Addr};

use arrow::array::{
    ArrowPrimitiveType, BooleanArray, FixedSizeBinaryArray, LargeBinaryArray, LargeStringArray, PrimitiveArray,
};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::datatypes::{self as types, DECIMAL256_MAX_PRECISION, DataType, IntervalMonthDayNano, TimeUnit};

use super::arrays::{Described, nulls, plain};
use super::{Arrays, Value};
use crate::error::error;
use crate::types::{Span, Type};
use crate::value::scalar::{SECONDS_PER_DAY, parse_decimal};
use crate::{Result, TYPE_METADATA_KEY};

/// The encoder reads the text of this type as a number of any length.
const WIDEST_DECIMAL: &str = "Decimal(153, 77)";

/// An array of the cells that match a pattern. The others are NULL.
macro_rules! primitives {
    ($cells:expr, $arrow:ident, $pattern:pat => $native:expr) => {{
        let natives = $cells.iter().map(|cell| if let $pattern = *cell { $native } else { Default::default() });
        PrimitiveArray::<types::$arrow>::new(Vec::from_iter(natives).into(), nulls($cells))
    }};
}

impl Arrays<'_> {
    pub(super) fn scalars(self, ty: &Type, cells: &[Value], sample: &Value) -> Result<Described> {
        Ok(match (sample, ty) {
            (Value::Bool(_), _) => {
                plain(BooleanArray::new(cells.iter().map(|it| matches!(it, Value::Bool(true))).collect(), nulls(cells)))
            }
            (Value::Int(_), _) => plain(primitives!(cells, Int64Type, Value::Int(number) => number)),
            (Value::UInt(_), _) => plain(primitives!(cells, UInt64Type, Value::UInt(number) => number)),
            (Value::Single(_), _) => plain(primitives!(cells, Float32Type, Value::Single(number) => number)),
            (Value::Float(_), _) => plain(primitives!(cells, Float64Type, Value::Float(number) => number)),
            (Value::Date(_), _) => plain(primitives!(cells, Date32Type, Value::Date(days) => days)),
            (Value::Whole(_) | Value::Decimal(_), Type::String) if self.encoder.cast => self.texts(cells)?,
            (Value::Whole(_) | Value::Decimal(_), _) => self.decimals(ty, cells)?,
            (Value::Span { .. }, Type::Interval(unit)) if matches!(unit.span(), Span::Days(_)) => {
                plain(converted::<types::IntervalMonthDayNanoType>(ty, cells, days)?)
            }
            (Value::Time { .. } | Value::Span { .. }, _) => ticks(ty, cells, sample)?,
            (Value::Ipv4(_), Type::Ipv4) => plain(primitives!(cells, UInt32Type, Value::Ipv4(bits) => bits)),
            (Value::Uuid(_), Type::Uuid) | (Value::Ipv6(_), Type::Ipv6) => {
                let bytes =
                    |cell: &Value| if let Value::Uuid(bytes) | Value::Ipv6(bytes) = cell { *bytes } else { [0; 16] };
                let bytes = Vec::from_iter(cells.iter().map(bytes)).into_flattened();
                plain(FixedSizeBinaryArray::try_new(16, bytes.into(), nulls(cells))?)
            }
            (Value::Bytes(_), _) => {
                let (offsets, bytes) = joined(cells, |cell, out| self.write_text(cell, out))?;
                plain(LargeBinaryArray::try_new(offsets, bytes, nulls(cells))?)
            }
            _ => self.texts(cells)?,
        })
    }

    fn texts(self, cells: &[Value]) -> Result<Described> {
        let (offsets, bytes) = joined(cells, |cell, out| self.write_text(cell, out))?;
        Ok(plain(LargeStringArray::try_new(offsets, bytes, nulls(cells))?))
    }

    /// For the values that are text, or have just one.
    pub(super) fn write_text(self, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        use crate::value::scalar::{write_display, write_uuid};
        match *value {
            Value::Text(run) | Value::Bytes(run) | Value::Whole(run) | Value::Decimal(run) => {
                out.extend_from_slice(self.values.bytes(run));
            }
            Value::Uuid(bytes) => write_uuid(bytes, out),
            Value::Ipv4(bits) => write_display(Ipv4Addr::from_bits(bits), out)?,
            Value::Ipv6(bytes) => write_display(Ipv6Addr::from(bytes), out)?,
            _ => {}
        }
        Ok(())
    }

    fn decimals(self, ty: &Type, cells: &[Value]) -> Result<Described> {
        let scale = cells.iter().map(|cell| self.values.scale(cell)).fold(ty.scale(), u8::max);
        let scaled = converted::<types::Decimal256Type>(ty, cells, |cell| match cell {
            Value::Whole(run) | Value::Decimal(run) => parse_decimal(self.values.text(*run), scale),
            _ => None,
        });
        match scaled {
            Ok(scaled) if scale <= DECIMAL256_MAX_PRECISION => {
                Ok(plain(scaled.with_data_type(DataType::Decimal256(DECIMAL256_MAX_PRECISION, scale as i8))))
            }
            _ if matches!(ty, Type::Int { .. } | Type::Decimal { .. }) => {
                let (field, texts) = self.texts(cells)?;
                Ok((field.with_metadata([(TYPE_METADATA_KEY.into(), WIDEST_DECIMAL.into())].into()), texts))
            }
            _ => {
                let longest = |row: &usize| match cells[*row] {
                    Value::Whole(run) | Value::Decimal(run) => self.values.bytes(run).len(),
                    _ => 0,
                };
                let row = (0..cells.len()).max_by_key(longest).unwrap_or_default();
                Err(error!(Value, "a number has too many digits for {ty:.200}").at_row(row))
            }
        }
    }
}

/// The bytes that `write` appends for each cell.
pub(super) fn joined(
    cells: &[Value],
    write: impl Fn(&Value, &mut Vec<u8>) -> Result<()>,
) -> Result<(OffsetBuffer<i64>, Buffer)> {
    let (mut ends, mut bytes) = (vec![0], Vec::new());
    for (row, cell) in cells.iter().enumerate() {
        write(cell, &mut bytes).map_err(|error| error.at_row(row))?;
        ends.push(bytes.len() as i64);
    }
    Ok((OffsetBuffer::new(ends.into()), bytes.into()))
}

fn converted<T: ArrowPrimitiveType>(
    ty: &Type,
    cells: &[Value],
    convert: impl Fn(&Value) -> Option<T::Native>,
) -> Result<PrimitiveArray<T>> {
    let mut natives = Vec::with_capacity(cells.len());
    for (row, cell) in cells.iter().enumerate() {
        let native = if cell.is_absent() { Some(T::Native::default()) } else { convert(cell) };
        natives.push(native.ok_or_else(|| error!(Value, "the value lies outside the range of {ty:.200}").at_row(row))?);
    }
    Ok(PrimitiveArray::new(natives.into(), nulls(cells)))
}

fn days(span: &Value) -> Option<IntervalMonthDayNano> {
    let Value::Span { seconds, nanoseconds } = *span else { return None };
    let rest = seconds % SECONDS_PER_DAY * 1_000_000_000 + i64::from(nanoseconds);
    Some(IntervalMonthDayNano::new(0, (seconds / SECONDS_PER_DAY).try_into().ok()?, rest))
}

pub(super) fn has_nanoseconds(value: &Value) -> bool {
    matches!(value, Value::Time { nanoseconds, .. } | Value::Span { nanoseconds, .. } if nanoseconds % 1000 != 0)
}

/// Nanoseconds span only 1677 to 2262, so they are the unit only where it takes them.
fn ticks(ty: &Type, cells: &[Value], sample: &Value) -> Result<Described> {
    let is_fine = cells.iter().any(has_nanoseconds);
    let (unit, tick) = if is_fine { (TimeUnit::Nanosecond, 1) } else { (TimeUnit::Microsecond, 1000) };
    // A date is the one on the value's own clock.
    let is_date = matches!(ty, Type::Date | Type::Date32);
    let ticks = converted::<types::Int64Type>(ty, cells, |cell| {
        let (seconds, nanoseconds) = match *cell {
            Value::Time { seconds, nanoseconds, offset: Some(offset) } if is_date => {
                (seconds + i64::from(offset), nanoseconds)
            }
            Value::Time { seconds, nanoseconds, .. } | Value::Span { seconds, nanoseconds } => (seconds, nanoseconds),
            _ => return None,
        };
        (i128::from(seconds) * i128::from(1_000_000_000 / tick) + i128::from(nanoseconds / tick)).try_into().ok()
    })?;
    let data_type = match sample {
        Value::Time { offset, .. } => DataType::Timestamp(unit, (offset.is_some() && !is_date).then(|| "UTC".into())),
        _ => DataType::Duration(unit),
    };
    Ok(plain(arrow::compute::cast(&ticks, &data_type)?))
}
