//! Arrow arrays into Native columns. Any layout that holds the right values is accepted, and a
//! value that does not fit is refused with its row.

mod cast;
mod dictionary;
mod float;
mod json;
mod nested;
mod number;
#[cfg(feature = "store")]
mod parquet_variant;
mod text;
mod time;
mod union;
mod wide;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Int16Type, Int32Type, Int64Type, RunEndIndexType, i256};
use arrow::util::display::{ArrayFormatter, FormatOptions};

pub(super) use self::json::json_texts;
use super::IGNORE_NULLS_KEY;
use super::infer::{is_bytes, is_json, is_parquet_variant};
use super::json_struct::typed_fields;
use super::parse::{NULL_ADVICE, Rules};
use crate::error::error;
use crate::limits::Budget;
use crate::native::column::{DEFAULT_ROW, Fixed};
use crate::native::{Column, Header};
use crate::types::{Type, Zone, opaque};
use crate::value::gather::{DEFAULT, gather};
use crate::value::json_parse::{JsonRules, Parser};
use crate::value::scalar::bounds;
use crate::value::spelling::TRUNCATE_ADVICE;
use crate::{Error, Result};

const LOSS_ADVICE: &str = "<cast=true> allows that";

#[derive(Clone, Debug)]
pub(crate) struct Encoder {
    /// The zone of DateTime columns that name none.
    pub session: Zone,
    /// Whether the server reads every float exactly from text.
    pub reads_all_floats: bool,
    /// Whether unmarked text for a Variant or Dynamic is JSON.
    pub text_is_json: bool,
    /// Whether text is parsed as any type, without a loss.
    pub parses_text: bool,
    /// Whether to make conversions that can lose something.
    pub cast: bool,
    /// Whether a NULL that does not fit becomes its type's default.
    pub null_as_default: bool,
    /// The range of dates and numbers that the server takes, whether to round times down to their column's scale
    /// instead of refusing them, and how to read JSON.
    pub rules: JsonRules,
}

/// An array on its way into a column.
#[derive(Clone, Copy)]
struct Incoming<'a> {
    field: &'a Field,
    array: &'a ArrayRef,
    /// NULL where a row's value does not matter, because it or a parent is NULL.
    mask: Option<&'a NullBuffer>,
}

impl<'a> Incoming<'a> {
    fn new(field: &'a Field, array: &'a ArrayRef) -> Self {
        Self { field, array, mask: None }
    }

    #[inline]
    fn matters(&self, row: usize) -> bool {
        self.mask.is_none_or(|mask| mask.is_valid(row))
    }

    /// The first row that matters and fails `test`.
    fn first_misfit(&self, test: impl Fn(usize) -> bool) -> Option<usize> {
        (0..self.array.len()).find(|row| self.matters(*row) && !test(*row))
    }

    /// Converts the rows that matter. The others get the default.
    fn convert_rows<T: Default>(&self, mut convert: impl FnMut(usize) -> Result<T>) -> Result<Vec<T>> {
        let row = |row| if self.matters(row) { convert(row).map_err(|e| e.at_row(row)) } else { Ok(T::default()) };
        (0..self.array.len()).map(row).collect()
    }

    fn refuse(&self, row: usize, cause: &str, ty: &Type) -> Error {
        let value = ArrayFormatter::try_new(self.array, &FormatOptions::default())
            .and_then(|formatter| formatter.value(row).try_to_string())
            .unwrap_or_else(|_| "the value".into());
        error!(Value, "{value:.100} {cause} {ty:.200}").at_row(row)
    }

    fn refuse_lost_digits(&self, row: usize, ty: &Type) -> Error {
        let advice = if self.array.data_type().is_temporal() { TRUNCATE_ADVICE } else { LOSS_ADVICE };
        self.refuse(row, "would lose digits in", ty).advise(advice)
    }

    fn wrong_type(&self, ty: &Type) -> Error {
        let error = match self.array.data_type() {
            DataType::Union(..) => error!(Unsupported, "a Variant or Dynamic cannot be written as {ty:.200}"),
            other => error!(Unsupported, "Arrow's {other} cannot be written as {ty:.200}"),
        };
        if cast::goes_by_text(ty, self.array.data_type()) { error.advise("<cast=true> converts it") } else { error }
    }
}

impl Encoder {
    pub(crate) fn new(session: Zone) -> Self {
        Self {
            session,
            reads_all_floats: true,
            parses_text: false,
            text_is_json: false,
            cast: false,
            null_as_default: false,
            rules: JsonRules::default(),
        }
    }

    /// The same without any conversion that loses something.
    #[cfg(feature = "store")]
    pub(super) fn exact(&self) -> Self {
        let rules = JsonRules { truncate_time: false, ..self.rules };
        Self { cast: false, null_as_default: false, rules, ..self.clone() }
    }

    /// The least and the greatest number that the server takes for `ty`.
    #[inline]
    pub(crate) fn bounds(&self, ty: &Type) -> Option<(i256, i256)> {
        bounds(ty, if *ty == Type::Date32 { self.rules.date32_days } else { self.rules.datetime64_days })
    }

    /// How to parse the cells of a file, or text under a cast.
    pub(crate) fn text_rules(&self) -> Rules {
        let mut rules = Rules::new(self.session.clone());
        rules.spelling.truncate_time = self.rules.truncate_time || self.cast;
        Rules { null_as_default: self.null_as_default, has_512_bits: self.rules.has_512_bits, ..rules }
    }

    fn parser<'a>(&self, session: &'a Zone) -> Parser<'a> {
        Parser::new(session, JsonRules { truncate_time: self.rules.truncate_time || self.cast, ..self.rules })
    }

    /// Encodes a batch whose columns are in the order of `headers`. Errors count rows from `first_row`.
    pub(crate) fn batch(&self, headers: &[Arc<Header>], batch: &RecordBatch, first_row: usize) -> Result<Vec<Column>> {
        let sources = batch.schema_ref().fields().iter().zip(batch.columns());
        let encode = |(header, (field, array)): (&Arc<Header>, (&Arc<Field>, _))| {
            let ignored =
                field.metadata().contains_key(IGNORE_NULLS_KEY).then(|| Array::logical_nulls(array)).flatten();
            let casting = field.metadata().contains_key(super::CAST_KEY).then(|| Self { cast: true, ..self.clone() });
            (casting.as_ref().unwrap_or(self))
                .column(&header.ty, Incoming { mask: ignored.as_ref(), ..Incoming::new(field, array) })
                .map_err(|e| e.map_row(|row| first_row + row).in_column(field.name()))
        };
        headers.iter().zip(sources).map(encode).collect()
    }

    /// Deals with dictionaries, runs and NULLs.
    fn column(&self, ty: &Type, source: Incoming<'_>) -> Result<Column> {
        match ty.storage() {
            Type::LowCardinality(inner) => return dictionary::encode(self, inner, source),
            Type::Unknown(_) => return Err(opaque(ty)),
            _ => {}
        }
        if let Some((field, array)) = unpack(source)? {
            return self.column(ty, Incoming { field, array: &array, ..source });
        }
        let nulls = source.array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        if let Some(nulls) = &nulls
            && !ty.holds_null()
            && let Some(row) = source.first_misfit(|row| nulls.is_valid(row))
        {
            if !self.null_as_default {
                return Err(error!(Value, "NULL does not fit {ty:.200}"; NULL_ADVICE).at_row(row));
            }
            return self.with_defaults(ty, source, nulls);
        }
        let mask = NullBuffer::union(source.mask, nulls.as_ref());
        let source = Incoming { mask: mask.as_ref(), ..source };
        match ty.storage() {
            Type::Nullable(inner) => {
                let values = self.values(inner, source)?;
                Ok(Column::Nullable(mask.unwrap_or_else(|| NullBuffer::new_valid(values.len())), Box::new(values)))
            }
            _ => self.values(ty, source),
        }
    }

    /// What lies under a NULL is arbitrary, so those rows are replaced.
    fn with_defaults(&self, ty: &Type, source: Incoming<'_>, nulls: &NullBuffer) -> Result<Column> {
        let mask = NullBuffer::union(source.mask, Some(nulls));
        let values = self.values(ty, Incoming { mask: mask.as_ref(), ..source })?;
        let rows: Vec<_> =
            nulls.iter().zip(0..).map(|(is_valid, row)| if is_valid { row } else { DEFAULT_ROW }).collect();
        Ok(with_first_labels(ty, values.take(&rows, &mut Budget::unlimited())?, nulls))
    }

    fn values(&self, ty: &Type, source: Incoming<'_>) -> Result<Column> {
        if let Some(column) = wide::convert(self, ty.storage(), source)? {
            return Ok(column);
        }
        if (self.cast || (self.parses_text && source.array.data_type().is_string()))
            && let Some((field, array)) = cast::by_way_of_text(self, ty, source)?
        {
            return Self { cast: false, parses_text: false, ..self.clone() }
                .column(ty, Incoming { field: &field, array: &array, ..source });
        }
        let data_type = source.array.data_type();
        match ty.storage() {
            Type::AggregateFunction(_) => Err(opaque(ty)),
            _ if data_type.is_null() => gather(ty, &vec![DEFAULT; source.array.len()], &mut Budget::unlimited()),
            Type::Json(json) => match typed_fields(data_type) {
                Some(fields) => json::from_struct(self, ty, json, fields, source),
                None if is_parquet_variant(source.field, data_type) || matches!(data_type, DataType::Union(..)) => {
                    json::from_dynamic(self, ty, json, source)
                }
                None => text::parse_json(self, ty, source),
            },
            _ if is_parquet_variant(source.field, data_type) => self.parquet_variant(ty, source),
            Type::String if typed_fields(data_type).is_some() => {
                json_texts(source.field, source.array).map(Column::Strings)
            }
            Type::String => text::strings(ty, source).map(Column::Strings),
            _ if data_type.is_string() && is_json(source.field) => text::parse_json(self, ty, source),
            Type::Variant(_) | Type::Dynamic { .. } if data_type.is_string() && self.text_is_json => {
                text::parse_json(self, ty, source)
            }
            Type::Variant(_) | Type::Dynamic { .. } => union::encode(self, ty, source),
            Type::Array(inner) | Type::Map(inner) => nested::array(self, ty, inner, source),
            Type::QBit { element, len, .. } => nested::vectors(self, ty, element, *len, source),
            Type::Tuple(_) => nested::tuple(self, ty, source),
            scalar if is_bytes(data_type) || matches!(data_type, DataType::FixedSizeBinary(_)) => {
                text::scalars(self, scalar, source)
            }
            scalar if scalar.is_float() => float::encode(scalar, source, self.cast),
            scalar if data_type.is_temporal() => time::encode(self, scalar, source),
            scalar => number::encode(self, scalar, source),
        }
    }

    /// Its values go where those of a Dynamic would.
    #[cfg(feature = "store")]
    fn parquet_variant(&self, ty: &Type, source: Incoming<'_>) -> Result<Column> {
        if matches!(ty.storage(), Type::Dynamic { .. }) {
            return parquet_variant::encode(self, ty, source);
        }
        let values = parquet_variant::encode(self, &Type::DYNAMIC, source)?;
        let (field, array) = super::decode::array_of(&Type::DYNAMIC, values, &self.session)?;
        self.values(ty, Incoming { field: &field, array: &array, ..source })
    }

    #[cfg(not(feature = "store"))]
    fn parquet_variant(&self, _: &Type, _: Incoming<'_>) -> Result<Column> {
        Err(error!(Unsupported, "reading a Parquet Variant needs the feature `store`"))
    }
}

/// The default of an Enum is its first label, where a column has only zeros.
fn with_first_labels(ty: &Type, column: Column, nulls: &NullBuffer) -> Column {
    match (ty.storage(), column) {
        (Type::Enum { labels, .. }, Column::Fixed(Fixed { width, bytes })) => {
            let mut bytes = bytes.to_vec();
            for row in (!nulls.inner()).set_indices() {
                bytes[row * width..][..width].copy_from_slice(&labels[0].1.to_le_bytes()[..width]);
            }
            Column::Fixed(Fixed { width, bytes: bytes.as_slice().into() })
        }
        (Type::Json(ty), Column::Json(mut json)) => {
            let typed = ty.typed_paths.iter().zip(json.typed);
            json.typed = typed.map(|((_, ty), path)| with_first_labels(ty, path, nulls)).collect();
            Column::Json(json)
        }
        (Type::Tuple(elements), Column::Tuple(parts)) => Column::Tuple(
            elements.iter().zip(parts).map(|(element, part)| with_first_labels(&element.ty, part, nulls)).collect(),
        ),
        (_, column) => column,
    }
}

/// The plain values of a dictionary or run-end encoded array.
fn unpack(source: Incoming<'_>) -> Result<Option<(&Field, ArrayRef)>> {
    fn runs<R: RunEndIndexType>(array: &ArrayRef) -> Result<ArrayRef> {
        let runs = array.as_run::<R>();
        let rows: Vec<u64> = (0..runs.len() as u64).collect();
        let picks = runs.get_physical_indices(&rows)?.into_iter().map(|pick| pick as u64);
        Ok(take(runs.values(), &UInt64Array::from_iter_values(picks), None)?)
    }
    Ok(match (source.array.data_type(), source.array.as_any_dictionary_opt()) {
        (_, Some(dictionary)) => Some((source.field, take(dictionary.values(), dictionary.keys(), None)?)),
        (DataType::RunEndEncoded(ends, values), _) => {
            let array = match ends.data_type() {
                DataType::Int16 => runs::<Int16Type>(source.array)?,
                DataType::Int32 => runs::<Int32Type>(source.array)?,
                _ => runs::<Int64Type>(source.array)?,
            };
            Some((if values.metadata().is_empty() { source.field } else { values }, array))
        }
        _ => None,
    })
}
