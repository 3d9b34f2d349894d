//! Time and Time64, which Arrow has as durations because they reach past a day. Parquet has only the time of day.
//!
//! They are written with that mark. If a value then turns out to lie outside the day, a second footer takes it back.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use parquet::errors::Result;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;
use parquet::schema::types::Type as Column;

use super::footer::amended;
use super::marks::with_leaves;
use crate::convert::{declared_type, reshape, scale_of, unit_for};
use crate::types::Type;
use crate::value::scalar::SECONDS_PER_DAY;

/// The unit that such a column is read in.
fn own_unit(field: &Field) -> Option<TimeUnit> {
    let is_candidate = matches!(field.data_type(), DataType::Duration(_) | DataType::Time64(_));
    let ty = is_candidate.then(|| declared_type(field))??;
    matches!(ty.base(), Type::Time | Type::Time64(_)).then(|| unit_for(ty.base().scale()))
}

/// The unit that it is written in. Parquet keeps a time in milliseconds in 32 bits, which 999 hours would overflow.
pub(super) fn stored_unit(field: &Field) -> Option<TimeUnit> {
    own_unit(field).map(|unit| unit.max(TimeUnit::Microsecond))
}

/// The rule that undoes the mark and the unit.
pub(super) fn as_durations(field: Field) -> Field {
    match own_unit(&field) {
        Some(unit) => field.with_data_type(DataType::Duration(unit)),
        None => field,
    }
}

/// The footer without the marks that are not true, if it has any.
pub(super) fn corrected(stored: &Schema, footer: &ParquetMetaData) -> Result<Option<ParquetMetaData>> {
    let mut misleads = Vec::new();
    reshape::leaves(stored, |leaf, field| {
        misleads.push(stored_unit(&field).is_some_and(|unit| {
            let day = 0..SECONDS_PER_DAY * 10_i64.pow(scale_of(unit).into());
            footer.row_groups().iter().any(|group| match group.column(leaf).statistics() {
                Some(Statistics::Int64(ticks)) => {
                    [ticks.min_opt(), ticks.max_opt()].into_iter().flatten().any(|ticks| !day.contains(ticks))
                }
                _ => true,
            })
        }));
        field
    });
    if !misleads.contains(&true) {
        return Ok(None);
    }
    let (file, mut misleads) = (footer.file_metadata(), misleads.into_iter());
    let columns = with_leaves(file.schema_descr(), &mut |leaf| {
        (misleads.next() == Some(true)).then(|| Column::primitive_type_builder(leaf.name(), leaf.get_physical_type()))
    })?;
    Ok(Some(amended(footer, file.num_rows(), Arc::new(columns))))
}
