//! Turns a column of Arrow values into parameters.
//!
//! A parameter travels as text. Older servers misread the last digit of some floats, and a wall-clock time can be
//! ambiguous. So a float travels as its bits and a time in UTC, and the SQL around the placeholder undoes that:
//!
//! ```text
//! ?  →  CAST(reinterpretAsFloat64({p:UInt64}), 'Float64')
//! ```

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};

use crate::client::exchange::parameter::holds_time;
use crate::client::{Parameter, Settings};
use crate::convert::print::{self, Style, Wrote};
use crate::convert::{BatchDecoder, Mapping, headers_on};
use crate::error::bail;
use crate::limits::{Budget, Depth};
use crate::native::{Block, Header};
use crate::sql::quote;
use crate::types::{Type, Zone};
use crate::{Limits, ReadOptions, Result};

/// The SQL that stands for the values, and the parameter `name` for each row.
pub(super) struct Values {
    pub sql: String,
    pub parameters: Vec<Parameter>,
}

impl Values {
    pub(super) fn new(
        name: &str,
        declared: Option<&str>,
        field: &Field,
        array: &ArrayRef,
        settings: &Settings,
    ) -> Result<Self> {
        if array.data_type() == &DataType::Null {
            let sql = declared.map_or("NULL".into(), |ty| format!("{{{name}:{ty}}}"));
            return Ok(Self { sql, parameters: vec![Parameter::NULL; array.len()] });
        }
        // Python's `[]` has no type, and neither has ClickHouse's.
        let is_empty = |lists: &ListArray| lists.value_type().is_null() && lists.values().is_empty();
        if declared.is_none() && array.null_count() == 0 && array.as_list_opt().is_some_and(is_empty) {
            return Ok(Self { sql: "[]".into(), parameters: vec![Parameter::NULL; array.len()] });
        }
        let field = field.clone().with_name(name).with_nullable(true);
        let (own, mut encoder) = (inferred(&field, settings)?, settings.encoder());
        let batch = RecordBatch::try_new(Schema::new(vec![field]).into(), vec![array.clone()])?;
        let parsed = declared.map(|ty| Type::parse(ty, Depth::default()).ok());
        // The server reads text as the declared type by itself. So it does an integer, for a type that we do not know.
        // A cast would cut the times in a list of texts, which a parameter checks.
        let has_time = parsed.iter().flatten().any(holds_time);
        let has_names = own.contains(&|ty| ty.elements().iter().any(|element| element.name.is_some()));
        let is_text = *own.base() == Type::String || (has_time && !has_names && has_only(&own, &Type::String));
        let is_left_to_server =
            declared.is_some() && (is_text || (parsed == Some(None) && matches!(own.base(), Type::Int { .. })));
        let ty = match parsed {
            _ if is_left_to_server => own,
            Some(Some(ty)) => {
                encoder.cast = (has_only(&own, &Type::String) && !has_time) || has_only(&ty, &Type::Float32);
                without_aliases(&ty).unpacked()
            }
            Some(None) => bail!(Usage, "parameter `{name}`: write its type as the server prints it, or give it text"),
            // Nullable types slow a query down, and some functions refuse them.
            None => {
                let bare = own.without_nulls();
                let fits = |ty: &Type| encoder.batch(&[Header::new(name, ty.clone())], &batch, 0).is_ok();
                [bare.clone(), bare.nullable()].into_iter().find(fits).unwrap_or(own)
            }
        };
        if ty.contains(&|ty| matches!(ty, Type::Variant(_) | Type::Dynamic { .. })) {
            bail!(Unsupported, "parameter `{name}`: a Variant or Dynamic cannot be bound; bind one of its types");
        }
        let (columns, carried) = (encoder.batch(&[Header::new(name, ty.clone())], &batch, 0)?, carried(&ty));
        let sql = match declared {
            Some(declared) if is_left_to_server || carried == ty => format!("{{{name}:{declared}}}"),
            None if carried == ty => format!("{{{name}:{ty}}}"),
            _ => quote::cast(&restored(format!("{{{name}:{carried}}}"), &ty, 0), &ty),
        };
        // The same bytes, read as the type that travels.
        let (headers, limits) = (vec![Header::new(name, carried)], Limits::default());
        let decoder = BatchDecoder::new(Mapping::new(&ReadOptions::for_any_value(), Zone::utc()), &headers, &limits)?;
        let batch = decoder.decode(Block { rows: array.len(), headers, columns, budget: Budget::new(&limits) })?;
        Ok(Self { sql, parameters: printed(&batch)? })
    }
}

fn printed(batch: &RecordBatch) -> Result<Vec<Parameter>> {
    let mut column = print::Column::all(batch.schema_ref(), batch, Style::CLICKHOUSE_CELL.with_raw_bytes())?.remove(0);
    let parameter = |row| {
        let mut text = Vec::new();
        Ok(if column.write(row, &mut text)? == Wrote::Null { Parameter::NULL } else { Parameter::bytes(text) })
    };
    (0..batch.num_rows()).map(parameter).collect()
}

/// The type of a value that nothing declares. A timestamp without a zone is in the session's, as a literal is.
pub(super) fn inferred(field: &Field, settings: &Settings) -> Result<Type> {
    let header: Arc<Header> = headers_on(&Schema::new(vec![field.clone()]), settings.release())?.remove(0);
    let is_naive = is_naive(field.data_type());
    Ok(without_aliases(&header.ty).unpacked().rewrite(&mut |part| match part {
        Type::DateTime64(scale, _) if is_naive => Some(Type::DateTime64(*scale, None)),
        Type::Enum { .. } | Type::Json(_) => Some(Type::String),
        _ => None,
    }))
}

fn is_naive(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_naive(values),
        other => match crate::convert::list_element(other) {
            Some(item) => is_naive(item.data_type()),
            None => matches!(other, DataType::Timestamp(_, None)),
        },
    }
}

fn without_aliases(ty: &Type) -> Type {
    ty.rewrite(&mut |part| matches!(part, Type::Alias(..)).then(|| without_aliases(part.storage())))
}

/// A type of the same layout whose text is exact.
fn carried(ty: &Type) -> Type {
    ty.rewrite(&mut |part| match part {
        Type::Float32 => Some(Type::uint(4)),
        Type::Float64 => Some(Type::uint(8)),
        Type::Interval(_) => Some(Type::int(8)),
        Type::DateTime(_) => Some(Type::DateTime(Some(Zone::utc()))),
        Type::DateTime64(scale, _) => Some(Type::DateTime64(*scale, Some(Zone::utc()))),
        Type::Tuple(elements) => Some(Type::tuple(elements.iter().map(|element| carried(&element.ty)))),
        _ => None,
    })
}

/// Turns the bits in `sql` back into floats. `depth` keeps the names of nested lambdas apart.
fn restored(sql: String, ty: &Type, depth: usize) -> String {
    let inner = |sql: String, ty: &Type| restored(sql, ty, depth + 1);
    let (item, value) = (format!("_item{depth}"), format!("_value{depth}"));
    match ty.base() {
        _ if !ty.contains(&|ty| matches!(ty, Type::Float32 | Type::Float64)) => sql,
        float @ (Type::Float32 | Type::Float64) => format!("reinterpretAs{float}({sql})"),
        Type::Array(element) => format!("arrayMap({item} -> {}, {sql})", inner(item.clone(), element)),
        Type::Map(entry) => {
            let parts = entry.elements().iter().zip([&item, &value]).map(|(it, name)| inner(name.clone(), &it.ty));
            format!("mapApply(({item}, {value}) -> ({}), {sql})", parts.collect::<Vec<_>>().join(", "))
        }
        tuple => {
            let parts =
                tuple.elements().iter().zip(1..).map(|(it, at)| inner(format!("tupleElement({sql}, {at})"), &it.ty));
            let whole = format!("tuple({})", parts.collect::<Vec<_>>().join(", "));
            if ty.holds_null() { format!("if({sql} IS NULL, NULL, {whole})") } else { whole }
        }
    }
}

fn has_only(ty: &Type, leaf: &Type) -> bool {
    !ty.contains(&|ty| ty.children().is_empty() && ty != leaf)
}
