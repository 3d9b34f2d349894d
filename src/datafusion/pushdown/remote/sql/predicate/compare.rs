//! Comparisons and IN, handed to the family of their operands.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;

use super::super::reason::{OrLocal, Rendered};
use super::super::tree::{Comparison, Sql, call};
use super::super::value::{Condition, Family, Match, Operand, Value, discrete, float, text};

pub(super) const ZERO_IN_LIST: &str = "DataFusion's IN over floats tells -0 from 0 in some lists and not in others";

pub(crate) fn comparison_of(operator: Operator) -> Option<Comparison> {
    Some(match operator {
        Operator::Eq => Comparison::Eq,
        Operator::NotEq => Comparison::NotEq,
        Operator::Lt => Comparison::Lt,
        Operator::LtEq => Comparison::LtEq,
        Operator::Gt => Comparison::Gt,
        Operator::GtEq => Comparison::GtEq,
        _ => return None,
    })
}

pub(crate) fn compare(left: &Operand, comparison: Comparison, right: &Operand) -> Rendered<Condition> {
    match (left, right) {
        (Operand::Value(left), Operand::Value(right)) => match compare_values(left, comparison, right) {
            Some(condition) => Ok(condition),
            None => compare_values(&left.clone().with_casts_done()?, comparison, &right.clone().with_casts_done()?)
                .or_types(),
        },
        (Operand::Literal(literal), _) | (_, Operand::Literal(literal)) if literal.is_null() => Ok(Condition::NEVER),
        (Operand::Value(value), Operand::Literal(literal)) => {
            compare_with_literal(value, comparison, literal).or_types()
        }
        (Operand::Literal(_), Operand::Value(_)) => compare(right, comparison.swapped(), left),
        (Operand::Literal(_), Operand::Literal(_)) => {
            compare(&Operand::Value(left.clone().value()?), comparison, right)
        }
    }
}

/// The rows for which a boolean is `truth`. `toBool(has(a, x))` → `has(a, x)`, which skip indexes know.
pub(crate) fn has_truth(operand: &Operand, truth: bool) -> Rendered<Condition> {
    match operand {
        Operand::Value(value) if truth && let Some([test]) = value.sql.arguments_of("toBool") => {
            Ok(test.clone().into())
        }
        _ => compare(operand, Comparison::Eq, &Operand::Literal(truth.into())),
    }
}

/// `m['k'] IS NOT NULL` → `mapContains(m, 'k') AND …`, which an index on the keys knows.
pub(crate) fn is_null(operand: &Operand, wanted: bool) -> Condition {
    match operand {
        Operand::Value(value) if !wanted && let Some([map, key]) = map_entry(&value.sql) => {
            Condition::from(call!("mapContains", map, key)).and(value.is_null(false))
        }
        _ => operand.is_null(wanted),
    }
}

/// The map and the key of a value that is NULL where the map lacks that key.
fn map_entry(sql: &Sql) -> Option<&[Sql]> {
    let [test, entry, _] = sql.arguments_of("if")? else { return None };
    let is_null = sql.arguments_of("if")?[2] == Sql::null();
    test.arguments_of("mapContains").filter(|both| is_null && Some(*both) == entry.arguments_of("arrayElement"))
}

pub(crate) fn is_distinct(left: &Operand, right: &Operand, wanted: bool) -> Rendered<Condition> {
    Ok(Condition::any([
        compare(left, Comparison::equality(!wanted), right)?,
        left.is_null(true).and(right.is_null(!wanted)),
        Condition::all([Condition::Constant(wanted), left.is_null(false), right.is_null(true)]),
    ]))
}

/// IN if `wanted`, or else NOT IN.
pub(crate) fn is_member(operand: &Operand, members: &[Operand], wanted: bool) -> Rendered<Condition> {
    let Operand::Value(value) = operand else {
        return is_member(&Operand::Value(operand.clone().value()?), members, wanted);
    };
    (!value.result_type().is_floating() || members.iter().all(float::is_plain_member)).or_local(ZERO_IN_LIST)?;
    let (mut literals, mut terms) = (Vec::new(), Vec::new());
    for member in members {
        match member {
            Operand::Literal(literal) if !literal.is_null() => literals.push(literal),
            other => terms.push(compare(operand, Comparison::equality(wanted), other)?),
        }
    }
    terms.push(among(value, &literals, wanted).or_types()?);
    Ok(if wanted { Condition::any(terms) } else { Condition::all(terms) })
}

fn compare_values(left: &Value, comparison: Comparison, right: &Value) -> Option<Condition> {
    match (left.family()?, right.family()?) {
        (Family::Text, Family::Text) => Some(text::as_string(left).is(comparison, text::as_string(right)).into()),
        _ if left.result_type() != right.result_type() => None,
        _ if left.result_type().is_floating() => float::compare_values(left, comparison, right),
        _ => discrete::compare_values(left, comparison, right),
    }
}

fn compare_with_literal(value: &Value, comparison: Comparison, literal: &ScalarValue) -> Option<Condition> {
    if matches!(comparison, Comparison::Eq | Comparison::NotEq) {
        return among(value, &[literal], comparison == Comparison::Eq);
    }
    match value.family()? {
        Family::Discrete => Some(discrete::relative_to(value, comparison, discrete::locate(value, literal)?)),
        Family::Float => float::order(value, comparison, literal),
        Family::Text => text::order(value, comparison, literal),
    }
}

/// The form that indexes know, if it equals one of `literals` in just the same rows.
///
/// `attrs['pod'] = 'a'` can use the server's own element, which is `''` and not NULL where the key is missing.
fn as_indexed(value: &Value, literals: &[&ScalarValue]) -> Sql {
    let is_filled = |literal: &&ScalarValue| text::bytes(literal).is_some_and(|text| !text.is_empty());
    match map_entry(&value.sql) {
        Some(both) if value.ty == crate::types::Type::String && literals.iter().all(is_filled) => {
            Sql::call("arrayElement", both.to_vec())
        }
        _ => float::unhidden(&value.sql).clone(),
    }
}

fn among(value: &Value, literals: &[&ScalarValue], wanted: bool) -> Option<Condition> {
    let matching = match value.family()? {
        Family::Discrete => discrete::matching,
        Family::Float => float::matching,
        Family::Text => text::matching,
    };
    let (mut listed, mut terms) = (Vec::new(), Vec::new());
    for literal in literals {
        match matching(value, literal)? {
            Match::Nothing => {}
            Match::One(literal) => listed.push(literal),
            Match::Some(both) => terms.push(both[usize::from(!wanted)].clone()),
        }
    }
    let sql = if wanted { as_indexed(value, literals) } else { value.sql.clone() };
    match listed.as_slice() {
        [] => {}
        [only] => terms.push(sql.is(Comparison::equality(wanted), only).into()),
        _ => terms.push(sql.binary(if wanted { "IN" } else { "NOT IN" }, Sql::list(listed)).into()),
    }
    // NULL passes NOT IN under `transform_null_in`, and the server itself turns a chain of != into NOT IN.
    Some(if wanted { Condition::any(terms) } else { Condition::all(terms).and(value.is_null(false)) })
}
