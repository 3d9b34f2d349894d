//! Columns in the wire's own layout. Each kind has a file, with its reader beside its writer.
//!
//! A column is two passes over its type: first every prefix, then all data, both depth first.
//! A [`Column`] holds no type, and is always handled together with the one that it was made for.

mod array;
mod dictionary;
mod dynamic;
mod fixed;
mod json;
mod kinds;
mod nullable;
mod qbit;
mod string;
mod take;
mod variant;

use std::collections::VecDeque;

pub(crate) use array::{Offsets, OffsetsBuilder};
use arrow::buffer::{NullBuffer, ScalarBuffer};
pub(crate) use dynamic::Dynamic;
pub(crate) use fixed::Fixed;
use futures::FutureExt;
use futures::future::BoxFuture;
pub(crate) use json::Json;
pub(crate) use kinds::Sparse;
pub(crate) use string::{Strings, StringsBuilder};
pub(crate) use take::DEFAULT_ROW;
pub(crate) use variant::{NULL_MEMBER, Variant};

use super::Dialect;
use crate::Result;
use crate::io::{Input, Output, Pooled};
use crate::limits::{Budget, Depth};
use crate::types::{Type, opaque};

/// The most values in one column of a block, at any depth. Arrow counts them in 32 bits.
pub(crate) const MAX_ROWS: usize = i32::MAX as usize;

#[derive(Clone, Debug)]
pub(crate) enum Column {
    /// Also QBit, with one vector as one value, and the empty Tuple.
    Fixed(Fixed),
    /// Also JSON as text.
    Strings(Strings),
    Nullable(NullBuffer, Box<Column>),
    /// Also Map.
    Array(Offsets, Box<Column>),
    Tuple(Vec<Column>),
    /// LowCardinality. For Nullable values, key 0 is NULL.
    Dictionary(ScalarBuffer<i32>, Box<Column>),
    Variant(Variant),
    Dynamic(Dynamic),
    Json(Box<Json>),
    /// Only at the top of a block's column. See [`Column::expand`].
    Sparse(Box<Sparse>),
    /// Only at the top of a block's column. Row `i` is the value `index[i]`.
    Replicated(ScalarBuffer<i32>, Box<Column>),
}

impl Column {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Fixed(fixed) => fixed.len(),
            Self::Strings(strings) => strings.offsets.len(),
            Self::Nullable(nulls, _) => nulls.len(),
            Self::Array(offsets, _) => offsets.len(),
            Self::Tuple(elements) => elements[0].len(),
            Self::Dictionary(indexes, _) | Self::Replicated(indexes, _) => indexes.len(),
            Self::Variant(variant) | Self::Dynamic(Dynamic { variant, .. }) => variant.members_of_rows.len(),
            Self::Json(json) => json.shared_ends.len(),
            Self::Sparse(sparse) => sparse.rows,
        }
    }
}

/// For a column that is handled with another type than its own, which is a bug in this crate.
pub(crate) fn mismatch(ty: &Type) -> crate::Error {
    crate::error::error!(Unsupported, "a column does not have the layout of {ty}")
}

/// What a prefix says about the data that follows.
enum Prefix {
    Variant(variant::Mode),
    Dynamic(dynamic::Prefix),
    Json(json::Prefix),
}

struct Reader<'a> {
    input: &'a mut Input,
    dialect: Dialect,
    budget: &'a mut Budget,
    /// Both are in the order in which the data pass meets their types.
    kinds: VecDeque<kinds::Kinds>,
    prefixes: VecDeque<Prefix>,
}

/// Reads what follows a column's type. Without rows there is no column.
pub(super) async fn read(
    input: &mut Input,
    dialect: Dialect,
    ty: &Type,
    rows: usize,
    budget: &mut Budget,
) -> Result<Option<Column>> {
    if rows > 0 && matches!(ty, Type::Unknown(_)) {
        return Err(opaque(ty));
    }
    let kinds = kinds::read(input, dialect, ty).await?;
    if rows == 0 {
        return Ok(None);
    }
    let mut reader = Reader { input, dialect, budget, kinds, prefixes: VecDeque::new() };
    kinds::read_column(&mut reader, ty, rows).await.map(Some)
}

impl Reader<'_> {
    fn prefix<'b>(&'b mut self, ty: &'b Type, depth: Depth) -> BoxFuture<'b, Result<()>> {
        async move {
            match ty {
                Type::LowCardinality(_) => dictionary::read_prefix(self).await,
                Type::Variant(members) => variant::read_prefix(self, members, depth.deeper()?).await,
                Type::Dynamic { .. } => dynamic::read_prefix(self, depth.deeper()?).await,
                Type::Json(json) => json::read_prefix(self, json, depth.deeper()?).await,
                _ => {
                    for child in ty.children() {
                        self.prefix(child, depth.deeper()?).await?;
                    }
                    Ok(())
                }
            }
        }
        .boxed()
    }

    /// Reads `rows` values in the default serialization.
    fn data<'b>(&'b mut self, ty: &'b Type, rows: usize) -> BoxFuture<'b, Result<Column>> {
        match ty.storage() {
            Type::String => string::read(self, rows).map(|strings| strings.map(Column::Strings)).boxed(),
            Type::Nullable(inner) => nullable::read(self, inner, rows).boxed(),
            Type::LowCardinality(inner) => dictionary::read(self, inner, rows).boxed(),
            Type::Array(inner) | Type::Map(inner) => array::read(self, inner, rows).boxed(),
            Type::Tuple(elements) if !elements.is_empty() => async move {
                let mut columns = Vec::new();
                for element in elements {
                    columns.push(self.data(&element.ty, rows).await?);
                }
                Ok(Column::Tuple(columns))
            }
            .boxed(),
            Type::Variant(members) => variant::read(self, members, rows).boxed(),
            Type::Dynamic { .. } => dynamic::read(self, rows).map(|dynamic| dynamic.map(Column::Dynamic)).boxed(),
            Type::Json(json) => json::read(self, json, rows).boxed(),
            Type::QBit { element, len, stride } => {
                qbit::read(self, qbit::Shape::new(element, *len, *stride), rows).boxed()
            }
            Type::AggregateFunction(_) => std::future::ready(Err(opaque(ty))).boxed(),
            scalar => fixed::read(self, scalar.width().unwrap_or(1), rows).boxed(),
        }
    }

    /// Reads `count` values of `width` bytes in place.
    async fn buffer(&mut self, count: usize, width: usize) -> Result<Pooled> {
        let len = self.budget.charge(count, width)?;
        self.input.read_buffer(len).await
    }
}

struct Writer<'a> {
    out: &'a mut Output,
    dialect: Dialect,
}

/// Writes a column that has rows, in the default serialization.
pub(super) fn write(out: &mut Output, dialect: Dialect, ty: &Type, column: &Column) -> Result<()> {
    let mut writer = Writer { out, dialect };
    writer.prefix(ty, column)?;
    writer.data(ty, column)
}

impl Writer<'_> {
    fn prefix(&mut self, ty: &Type, column: &Column) -> Result<()> {
        match (ty.storage(), column) {
            (Type::LowCardinality(_), _) => dictionary::write_prefix(self),
            (Type::Nullable(inner), Column::Nullable(_, values))
            | (Type::Array(inner) | Type::Map(inner), Column::Array(_, values)) => self.prefix(inner, values)?,
            (Type::Tuple(elements), Column::Tuple(columns)) => {
                elements.iter().zip(columns).try_for_each(|(element, column)| self.prefix(&element.ty, column))?;
            }
            (Type::Variant(members), Column::Variant(variant)) => variant::write_prefix(self, members.iter(), variant)?,
            (_, Column::Dynamic(dynamic)) => dynamic::write_prefix(self, dynamic)?,
            (Type::Json(json), column) => json::write_prefix(self, json, column)?,
            _ => {}
        }
        Ok(())
    }

    fn data(&mut self, ty: &Type, column: &Column) -> Result<()> {
        match (ty.storage(), column) {
            (Type::QBit { element, len, stride }, Column::Fixed(vectors)) => {
                qbit::write(self, qbit::Shape::new(element, *len, *stride), vectors);
            }
            (_, Column::Fixed(fixed)) => self.out.put_buffer(&fixed.bytes),
            (Type::Json(json), column) => json::write(self, json, column)?,
            (_, Column::Strings(strings)) => string::write(self, strings),
            (Type::Nullable(inner), Column::Nullable(nulls, values)) => nullable::write(self, inner, nulls, values)?,
            (Type::Array(inner) | Type::Map(inner), Column::Array(offsets, values)) => {
                offsets.write(self.out);
                self.data(inner, values)?;
            }
            (Type::Tuple(elements), Column::Tuple(columns)) => {
                elements.iter().zip(columns).try_for_each(|(element, column)| self.data(&element.ty, column))?;
            }
            (_, Column::Dictionary(keys, values)) => dictionary::write(self, ty, keys, values)?,
            (Type::Variant(members), Column::Variant(variant)) => variant::write(self, members.iter(), variant)?,
            (_, Column::Dynamic(dynamic)) => variant::write(self, dynamic.member_types(), &dynamic.variant)?,
            _ => return Err(mismatch(ty)),
        }
        Ok(())
    }
}
