//! `IN` lists that travel beside the query, as an external table, where no limit on its text applies.
//!
//! Each member is sent as the bytes of the stored value that equals it. So a key stays bare, and the index applies.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, BinaryArray, RecordBatch};
use arrow::datatypes::i256;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use ring::digest;
use uuid::Uuid;

use super::super::tree::{Comparison, FromItem, Query, Sql, call, cast, reinterpret, reinterpret_as, to};
use super::super::value::{Condition, Family, Match, Operand, Value, discrete, float, text, ticks};
use crate::protocol::release::{Feature, Release};
use crate::types::Type;

/// A table that travels with the query.
#[derive(Clone, Debug)]
pub(crate) struct External {
    /// Equal names mean equal rows.
    pub name: String,
    pub batch: RecordBatch,
}

/// Up to these sizes, a list is written into the query.
const INLINE_MEMBERS: usize = 1000;
const INLINE_BYTES: usize = 32 * 1024;

/// A table is named by a digest of its rows, and a plain digest in the server's log would confirm a guess at them.
static SALT: LazyLock<Uuid> = LazyLock::new(Uuid::new_v4);

pub(crate) fn is_long(members: &[Operand]) -> bool {
    let len =
        |member: &Operand| if let Operand::Literal(scalar) = member { Some(text::bytes(scalar)?.len()) } else { None };
    members.len() > INLINE_MEMBERS || members.iter().filter_map(len).sum::<usize>() > INLINE_BYTES
}

/// Whether `keys` are a row of `set`. GLOBAL has the set built once, on this server, should the table be Distributed.
pub(crate) fn is_in_set(keys: &[&Value], set: Sql, release: Release) -> Condition {
    let key = |key: &&Value| match key.nullable && !release.has(Feature::NullInSets) {
        true => call!("assumeNotNull", *key),
        false => key.sql.clone(),
    };
    let tuple = if let [only] = keys { key(only) } else { Sql::list(keys.iter().map(key)) };
    // NULL is a member like any other under `transform_null_in`.
    Condition::all(keys.iter().map(|key| key.is_null(false))).and(tuple.binary("GLOBAL IN", set))
}

/// IN if `wanted`, or else NOT IN.
pub(crate) fn is_member(
    operand: &Operand,
    members: &[Operand],
    wanted: bool,
    release: Release,
) -> Option<(Condition, External)> {
    let Operand::Value(value) = operand else { return None };
    if value.result_type().is_floating() && !members.iter().all(float::is_plain_member) {
        return None;
    }
    let (mut column, mut has_null) = (Vec::new(), false);
    for member in members {
        match member {
            Operand::Literal(literal) if literal.is_null() => has_null = true,
            Operand::Literal(literal) => column.extend(stored(value, literal)?),
            Operand::Value(_) => return None,
        }
    }
    let (set, table) = table(&[value], &[column])?;
    let condition = match wanted {
        true => is_in_set(&[value], set, release),
        false if has_null => Condition::NEVER,
        false => is_in_set(&[value], set, release).complement().and(value.is_null(false)),
    };
    Some((condition, table))
}

/// `(a, b) IN (…)`, which is how a join on several columns gives its keys.
pub(crate) fn is_tuple_member(
    operands: &[Operand],
    members: &[Expr],
    release: Release,
) -> Option<(Condition, External)> {
    let values = operands.iter().map(|operand| match operand {
        Operand::Value(value) if !value.result_type().is_floating() => Some(value),
        _ => None,
    });
    let values = values.collect::<Option<Vec<_>>>()?;
    let mut columns = vec![Vec::new(); values.len()];
    for member in members {
        let Some(ScalarValue::Struct(tuple)) = member.as_literal() else { return None };
        if tuple.num_columns() != values.len() || member.as_literal()?.is_null() {
            return None;
        }
        let field =
            |(value, field): (&&Value, &ArrayRef)| match Operand::literal(&ScalarValue::try_from_array(field, 0).ok()?)
            {
                // Inside a tuple, DataFusion finds NULL equal to NULL.
                Operand::Literal(literal) if !literal.is_null() => stored(value, &literal),
                _ => None,
            };
        let row = values.iter().zip(tuple.columns()).map(field).collect::<Option<Vec<_>>>()?;
        if row.iter().all(Option::is_some) {
            columns.iter_mut().zip(row).for_each(|(column, bytes)| column.extend(bytes));
        }
    }
    let (set, table) = table(&values, &columns)?;
    Some((is_in_set(&values, set, release), table))
}

/// A comparison with a limit, for keys that both engines order alike.
pub(crate) fn is_bounded(operand: &Operand, comparison: Comparison, limit: &Operand) -> Option<(Condition, External)> {
    let (Operand::Value(value), Operand::Literal(limit)) = (operand, limit) else { return None };
    if limit.is_null() || (value.family()? != Family::Discrete && value.ty != Type::String) {
        return None;
    }
    let (limit, table) = table(&[value], &[vec![stored(value, limit)??]])?;
    Some((value.sql.is(comparison, limit).into(), table))
}

/// The bytes of the one value that equals `literal`, or `Some(None)` if none does.
fn stored(value: &Value, literal: &ScalarValue) -> Option<Option<Vec<u8>>> {
    let (found, bytes) = match (value.family()?, literal) {
        (Family::Discrete, _) => {
            let std::ops::Range { start, end } = discrete::locate(value, literal)?;
            if start == end {
                return Some(None);
            }
            let is_sole =
                start + i256::ONE == end && (value.ty != Type::Date32 || ticks::literal(&value.ty, start).is_some());
            return is_sole.then_some(Some(start.to_le_bytes()[..value.ty.width()?].to_vec()));
        }
        (Family::Text, _) if value.ty == Type::String => return Some(Some(text::bytes(literal)?.to_vec())),
        (Family::Text, _) => (text::matching(value, literal)?, text::bytes(literal)?.to_vec()),
        (_, ScalarValue::Float32(number)) => (float::matching(value, literal)?, (*number)?.to_le_bytes().to_vec()),
        (_, ScalarValue::Float64(number)) => (float::matching(value, literal)?, (*number)?.to_le_bytes().to_vec()),
        _ => return None,
    };
    match found {
        Match::Nothing => Some(None),
        Match::One(_) => Some(Some(bytes)),
        Match::Some(..) => None,
    }
}

/// The value that the bytes in `column` stand for.
fn restored(value: &Value, column: Sql) -> Sql {
    match value.ty {
        Type::Date32 => to("Date32", "1970-01-01") + reinterpret_as("Int32", column),
        _ if value.family() == Some(Family::Text) => cast(column, &value.ty),
        _ => reinterpret(column, &value.ty),
    }
}

/// The subquery that reads the columns, and their table.
fn table(values: &[&Value], columns: &[Vec<Vec<u8>>]) -> Option<(Sql, External)> {
    let mut content = digest::Context::new(&digest::SHA256);
    content.update(SALT.as_bytes());
    let (mut items, mut arrays) = (Vec::new(), Vec::new());
    for (at, (value, column)) in values.iter().zip(columns).enumerate() {
        i32::try_from(column.iter().map(Vec::len).sum::<usize>()).ok()?;
        let (name, array) = (format!("k{at}"), BinaryArray::from_iter_values(column));
        content.update(&column.len().to_le_bytes());
        content.update(array.offsets().inner().inner());
        content.update(array.value_data());
        items.push((restored(value, Sql::name(&name)), format!("_k{at}")));
        arrays.push((name, Arc::new(array) as ArrayRef, false));
    }
    let name = format!("_keys_{:032x}", u128::from_le_bytes(*content.finish().as_ref().first_chunk()?));
    let subquery = Query { items, from: FromItem::External(name.clone()), prefix: "_".into(), ..Query::default() };
    Some((subquery.into(), External { name, batch: RecordBatch::try_from_iter_with_nullable(arrays).ok()? }))
}
