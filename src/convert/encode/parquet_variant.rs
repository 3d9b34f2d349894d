//! The Variant of Parquet, Arrow, Spark and DuckDB into a Dynamic. An object becomes JSON, and each value keeps its type.

use arrow::array::{Array, AsArray, make_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, i256};
use chrono::{DateTime, Timelike, Utc};
use parquet_variant::{Variant, VariantObject};
use parquet_variant_compute::{VariantArray, unshred_variant};

use super::{Encoder, Incoming};
use crate::Result;
use crate::bytes::Put;
use crate::error::{bail, error};
use crate::limits::{Budget, Depth};
use crate::native::column::{Column, StringsBuilder};
use crate::types::{JsonType, Type, Zone};
use crate::value::binary::NULL_DYNAMIC;
use crate::value::gather::gather;
use crate::value::json_parse::Parser;
use crate::value::scalar::swap_uuid;

pub(super) fn encode(encoder: &Encoder, ty: &Type, source: Incoming<'_>) -> Result<Column> {
    check_nesting(source.array)?;
    let array = VariantArray::try_new(source.array).and_then(|array| unshred_variant(&array)).map_err(damaged)?;
    let [metadata, encoded] = [array.metadata_column(), array.value_column()].map(|it| cast(it, &DataType::BinaryView));
    let (metadata, encoded) = (metadata?, encoded?);
    let (metadata, encoded) = (metadata.as_binary_view(), encoded.as_binary_view());
    let writer = Writer { encoder, keys: encoder.parser(&encoder.session) };
    let mut values = StringsBuilder::new(array.len());
    for row in 0..array.len() {
        if source.matters(row) && encoded.is_valid(row) {
            let variant = Variant::try_new(metadata.value(row), encoded.value(row)).map_err(damaged);
            variant.and_then(|variant| writer.dynamic(&variant, None, &mut values.bytes)).map_err(|e| e.at_row(row))?;
        }
        values.end_value();
    }
    gather(ty, &values.finish().iter().collect::<Vec<_>>(), &mut Budget::unlimited())
}

fn damaged(cause: impl std::fmt::Display) -> crate::Error {
    error!(Value, "a Variant is damaged: {cause}")
}

/// The most paths and types of the JSON type around a value.
type Limits = Option<(u64, u8)>;

struct Writer<'a> {
    encoder: &'a Encoder,
    keys: Parser<'a>,
}

impl Writer<'_> {
    fn dynamic(&self, variant: &Variant<'_, '_>, limits: Limits, out: &mut Vec<u8>) -> Result<()> {
        if matches!(variant, Variant::Null) {
            out.put_u8(NULL_DYNAMIC);
            return Ok(());
        }
        let ty = type_of(variant, limits);
        ty.write_binary(out)?;
        self.value(&ty, variant, limits, out)
    }

    /// `ty` is the variant's own, or that of the elements of its list.
    fn value(&self, ty: &Type, variant: &Variant<'_, '_>, limits: Limits, out: &mut Vec<u8>) -> Result<()> {
        let nanoseconds = |time: DateTime<Utc>| time.timestamp_nanos_opt().unwrap_or_default();
        let number: i128 = match (ty, variant) {
            (Type::Dynamic { .. }, _) => return self.dynamic(variant, limits, out),
            (Type::Nullable(inner), _) => {
                out.put_u8(matches!(variant, Variant::Null).into());
                return if matches!(variant, Variant::Null) { Ok(()) } else { self.value(inner, variant, limits, out) };
            }
            (Type::Array(inner), Variant::List(list)) => {
                out.put_len(list.len());
                return list.iter().try_for_each(|item| self.value(inner, &item, limits, out));
            }
            (Type::Json(json), Variant::Object(object)) => return self.object(json, object, out),
            (Type::String, _) => {
                out.put_string(variant.as_string().map(str::as_bytes).or(variant.as_u8_slice()).unwrap_or_default());
                return Ok(());
            }
            (_, Variant::Uuid(uuid)) => i128::from_le_bytes(swap_uuid(uuid.into_bytes())),
            (_, Variant::Float(float)) => float.to_bits().into(),
            (_, Variant::Double(float)) => float.to_bits().into(),
            (_, Variant::Decimal4(decimal)) => decimal.integer().into(),
            (_, Variant::Decimal8(decimal)) => decimal.integer().into(),
            (_, Variant::Decimal16(decimal)) => decimal.integer(),
            (_, Variant::Date(date)) => date.to_epoch_days().into(),
            (_, Variant::TimestampMicros(time)) => time.timestamp_micros().into(),
            (_, Variant::TimestampNtzMicros(time)) => time.and_utc().timestamp_micros().into(),
            (_, Variant::TimestampNanos(time)) => nanoseconds(*time).into(),
            (_, Variant::TimestampNtzNanos(time)) => nanoseconds(time.and_utc()).into(),
            (_, Variant::Time(time)) => {
                i128::from(time.num_seconds_from_midnight()) * 1_000_000 + i128::from(time.nanosecond() / 1000)
            }
            (Type::Bool, _) => matches!(variant, Variant::BooleanTrue).into(),
            _ => variant.as_int64().unwrap_or_default().into(),
        };
        let bounds = self.encoder.bounds(ty);
        if bounds.is_some_and(|(least, greatest)| !(least..=greatest).contains(&i256::from_i128(number))) {
            bail!(Value, "{variant:?} lies outside the range of {ty}");
        }
        out.put(&number.to_le_bytes()[..ty.width().unwrap_or_default()]);
        Ok(())
    }

    fn object(&self, json: &JsonType, object: &VariantObject<'_, '_>, out: &mut Vec<u8>) -> Result<()> {
        let mut paths = Vec::new();
        self.flatten("", object, &mut paths);
        paths.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some(pair) = paths.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            bail!(Value, "the JSON path {:.60?} occurs twice", pair[0].0);
        }
        out.put_len(paths.len());
        paths.iter().try_for_each(|(path, value)| {
            out.put_string(path);
            self.dynamic(value, Some((json.max_paths, json.max_types)), out)
        })
    }

    fn flatten<'m, 'v>(
        &self,
        parent: &str,
        object: &VariantObject<'m, 'v>,
        paths: &mut Vec<(String, Variant<'m, 'v>)>,
    ) {
        for (key, value) in object.iter() {
            let path = self.keys.path_of(parent, key);
            match value {
                Variant::Null => {}
                Variant::Object(inner) => self.flatten(&format!("{path}."), &inner, paths),
                _ => paths.push((path.into_owned(), value)),
            }
        }
    }
}

fn type_of(variant: &Variant<'_, '_>, limits: Limits) -> Type {
    let instant = |scale| Type::DateTime64(scale, Some(Zone::utc()));
    match variant {
        Variant::Null => Type::Nothing,
        Variant::BooleanTrue | Variant::BooleanFalse => Type::Bool,
        // Writers choose the width of each integer by its value.
        Variant::Int8(_) | Variant::Int16(_) | Variant::Int32(_) | Variant::Int64(_) => Type::int(8),
        Variant::Float(_) => Type::Float32,
        Variant::Double(_) => Type::Float64,
        Variant::Decimal4(decimal) => Type::Decimal { precision: 9, scale: decimal.scale() },
        Variant::Decimal8(decimal) => Type::Decimal { precision: 18, scale: decimal.scale() },
        Variant::Decimal16(decimal) => Type::Decimal { precision: 38, scale: decimal.scale() },
        Variant::Date(_) => Type::Date32,
        Variant::TimestampMicros(_) | Variant::TimestampNtzMicros(_) => instant(6),
        Variant::TimestampNanos(_) | Variant::TimestampNtzNanos(_) => instant(9),
        Variant::Time(_) => Type::Time64(6),
        Variant::Uuid(_) => Type::Uuid,
        Variant::Binary(_) | Variant::String(_) | Variant::ShortString(_) => Type::String,
        Variant::Object(_) => Type::Json(Box::default()),
        Variant::List(list) => {
            let mut types: Vec<_> = list.iter().map(|item| type_of(&item, limits)).collect();
            types.retain(|ty| *ty != Type::Nothing);
            let has_null = types.len() < list.len();
            types.dedup();
            Type::array(match types.as_slice() {
                [] => Type::String.nullable(),
                [Type::Array(_) | Type::Json(_)] if has_null => Type::DYNAMIC,
                [Type::Json(_)] => Type::Json(Box::new(limits.map_or_else(JsonType::default, JsonType::within))),
                [only] => only.clone().nullable(),
                _ => Type::DYNAMIC,
            })
        }
    }
}

/// The crate follows any nesting on the stack, and any number of offsets to the same bytes.
fn check_nesting(array: &dyn Array) -> Result<()> {
    if let Some(parts) = array.as_struct_opt() {
        for (field, part) in parts.fields().iter().zip(parts.columns()) {
            if field.name() != "value" || !part.data_type().is_binary() {
                check_nesting(part)?;
                continue;
            }
            for value in cast(part, &DataType::BinaryView)?.as_binary_view().iter().flatten() {
                walk(value, Depth::default(), &mut value.len())?;
            }
        }
        return Ok(());
    }
    array.to_data().child_data().iter().try_for_each(|child| check_nesting(&make_array(child.clone())))
}

/// Visits the values in one, of which there are no more than its bytes.
///
/// ```text
/// list      header | count | offset × (count + 1) | values
/// object    header | count | key × count | offset × (count + 1) | values
/// ```
fn walk(value: &[u8], depth: Depth, left: &mut usize) -> Result<()> {
    let cut = || damaged("an offset leads outside its value, or to another's");
    let number = |at: usize, width: usize| {
        let bytes = value.get(at..at + width).ok_or_else(cut)?;
        Ok::<_, crate::Error>(bytes.iter().rfold(0, |number, byte| number << 8 | usize::from(*byte)))
    };
    let header = number(0, 1)?;
    *left = left.checked_sub(1).ok_or_else(cut)?;
    let (is_large, key_width) = match header & 3 {
        2 => (header & 0x40 != 0, (header >> 4 & 3) + 1),
        3 => (header & 0x10 != 0, 0),
        _ => return Ok(()),
    };
    let (count_width, offset_width) = (if is_large { 4 } else { 1 }, (header >> 2 & 3) + 1);
    let count = number(1, count_width)?;
    let offsets = 1 + count_width + count * key_width;
    (0..count).try_for_each(|at| {
        let start = offsets + (count + 1) * offset_width + number(offsets + at * offset_width, offset_width)?;
        walk(value.get(start..).ok_or_else(cut)?, depth.deeper()?, left)
    })
}
