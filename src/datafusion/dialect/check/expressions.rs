//! Expressions, and the clauses of calls.

use datafusion::common::Result;
use datafusion::sql::sqlparser::ast::{
    ArrayElemTypeDef, CharacterLength, DataType, DuplicateTreatment, ExactNumberInfo, Expr, Function, FunctionArg,
    FunctionArgExpr, FunctionArgumentClause, FunctionArgumentList, FunctionArguments, OrderByExpr, TypedString,
    WindowSpec, WindowType,
};

use super::{IsScalar, advise_if, refuse, refuse_if};
use crate::datafusion::dialect::clauses::parameters;
use crate::datafusion::dialect::mend::is_connective;
use crate::datafusion::pushdown::remote::WITH_LAMBDA;

/// The planner reads the value of these from their `ORDER BY`, in the place of their first argument.
const PERCENTILES: [&str; 4] =
    ["percentile_cont", "quantile_cont", "approx_percentile_cont", "approx_percentile_cont_with_weight"];

/// The binary digits of the 32-bit float that the planner takes any `FLOAT(n)` for.
const FLOAT_DIGITS: u64 = 24;

pub(super) fn expression(expr: &Expr, is_scalar: IsScalar<'_>) -> Result<()> {
    match expr {
        Expr::Function(call) => function(call, is_scalar),
        Expr::Cast { kind: _, expr: _, data_type, array, format } => {
            refuse_if(*array, "CAST(… AS type ARRAY)")?;
            refuse_if(format.is_some(), "FORMAT in a cast")?;
            target_type(data_type)
        }
        Expr::TypedString(TypedString { data_type, value: _, uses_odbc_syntax: _ }) => target_type(data_type),
        Expr::Trim { trim_where: _, trim_what: _, expr: _, trim_characters } => {
            refuse_if(trim_characters.as_ref().is_some_and(|sets| sets.len() > 1), "trim with three arguments")
        }
        Expr::IsDistinctFrom(_, right) | Expr::IsNotDistinctFrom(_, right) => {
            advise_if(is_connective(right), "AND or OR after IS DISTINCT FROM", "put the comparison in parentheses")
        }
        Expr::Like { negated: _, any, expr: _, pattern: _, escape_char: _ }
        | Expr::ILike { negated: _, any, expr: _, pattern: _, escape_char: _ } => refuse_if(*any, "LIKE ANY"),
        Expr::Identifier(_)
        | Expr::CompoundIdentifier(_)
        | Expr::CompoundFieldAccess { root: _, access_chain: _ }
        | Expr::JsonAccess { value: _, path: _ }
        | Expr::IsFalse(_)
        | Expr::IsNotFalse(_)
        | Expr::IsTrue(_)
        | Expr::IsNotTrue(_)
        | Expr::IsNull(_)
        | Expr::IsNotNull(_)
        | Expr::IsUnknown(_)
        | Expr::IsNotUnknown(_)
        | Expr::InList { expr: _, list: _, negated: _ }
        | Expr::InSubquery { expr: _, subquery: _, negated: _ }
        | Expr::Between { expr: _, negated: _, low: _, high: _ }
        | Expr::BinaryOp { left: _, op: _, right: _ }
        | Expr::SimilarTo { negated: _, expr: _, pattern: _, escape_char: _ }
        | Expr::AnyOp { left: _, compare_op: _, right: _, is_some: _ }
        | Expr::AllOp { left: _, compare_op: _, right: _ }
        | Expr::UnaryOp { op: _, expr: _ }
        | Expr::AtTimeZone { timestamp: _, time_zone: _ }
        | Expr::Extract { field: _, syntax: _, expr: _ }
        | Expr::Ceil { expr: _, field: _ }
        | Expr::Floor { expr: _, field: _ }
        | Expr::Position { expr: _, r#in: _ }
        | Expr::Substring { expr: _, substring_from: _, substring_for: _, special: _, shorthand: _ }
        | Expr::Overlay { expr: _, overlay_what: _, overlay_from: _, overlay_for: _ }
        | Expr::Nested(_)
        | Expr::Value(_)
        | Expr::Case { case_token: _, end_token: _, operand: _, conditions: _, else_result: _ }
        | Expr::Exists { subquery: _, negated: _ }
        | Expr::Subquery(_)
        | Expr::GroupingSets(_)
        | Expr::Cube(_)
        | Expr::Rollup(_)
        | Expr::Tuple(_)
        | Expr::Struct { values: _, fields: _ }
        | Expr::Named { expr: _, name: _ }
        | Expr::Dictionary(_)
        | Expr::Map(_)
        | Expr::Array(_)
        | Expr::Interval(_)
        | Expr::Wildcard(_)
        | Expr::QualifiedWildcard(..)
        | Expr::Lambda(_) => Ok(()),
        Expr::Collate { .. } => refuse("COLLATE"),
        Expr::Convert { .. } => advise_if(true, "CONVERT", "write CAST"),
        Expr::RLike { .. } => advise_if(true, "REGEXP or RLIKE", "write ~"),
        Expr::IsNormalized { .. } => refuse("IS NORMALIZED"),
        Expr::InUnnest { .. } => advise_if(true, "IN UNNEST", "write array_has"),
        Expr::Prefixed { prefix, value: _ } => refuse(format_args!("the prefix {prefix} of a literal")),
        Expr::MatchAgainst { .. } => refuse("MATCH … AGAINST"),
        Expr::OuterJoin(_) => refuse("(+)"),
        Expr::Prior(_) => refuse("PRIOR"),
        Expr::MemberOf(_) => refuse("MEMBER OF"),
    }
}

pub(in crate::datafusion::dialect) fn target_type(ty: &DataType) -> Result<()> {
    match ty {
        DataType::Varchar(Some(CharacterLength::IntegerLength { .. }))
        | DataType::Char(Some(_))
        | DataType::String(Some(_)) => {
            advise_if(true, format_args!("the length in a cast to {ty}"), "leave it out, or cut the text with left(…)")
        }
        DataType::Float(ExactNumberInfo::Precision(digits)) => {
            advise_if(*digits > FLOAT_DIGITS, format_args!("a cast to {ty}"), "write DOUBLE")
        }
        DataType::Float(ExactNumberInfo::PrecisionAndScale(..)) => {
            advise_if(true, format_args!("a cast to {ty}"), "write DECIMAL")
        }
        DataType::Array(ArrayElemTypeDef::AngleBracket(item) | ArrayElemTypeDef::SquareBracket(item, _)) => {
            target_type(item)
        }
        DataType::Struct(fields, _) => fields.iter().try_for_each(|field| target_type(&field.field_type)),
        _ => Ok(()),
    }
}

fn function(call: &Function, is_scalar: IsScalar<'_>) -> Result<()> {
    let Function { name, uses_odbc_syntax: _, parameters, args, filter, null_treatment, over, within_group } = call;
    let drops_parameters = !matches!(parameters, FunctionArguments::None) && parameters::parts(call).is_none();
    advise_if(drops_parameters, format_args!("{name}(…)(…) with such parameters"), "write literals, and use run_sql")?;
    if let Some(WindowType::WindowSpec(WindowSpec { window_name, partition_by: _, order_by: _, window_frame: _ })) =
        over
    {
        window_name.iter().try_for_each(|base| refuse(format_args!("a window that builds on {base} in this place")))?;
    }
    let (is_distinct, args, clauses) = match args {
        FunctionArguments::None => (false, &[][..], &[][..]),
        FunctionArguments::Subquery(_) => return refuse(format_args!("{name}(SELECT …)")),
        FunctionArguments::List(FunctionArgumentList { duplicate_treatment, args, clauses }) => {
            (matches!(duplicate_treatment, Some(DuplicateTreatment::Distinct)), &args[..], &clauses[..])
        }
    };
    let folded = match name.0.first().and_then(|part| part.as_ident()) {
        Some(word) if word.quote_style.is_some() => word.value.clone(),
        _ => name.to_string().to_ascii_lowercase(),
    };
    let has_clause = is_distinct || filter.is_some() || null_treatment.is_some() || over.is_some();
    if (has_clause || !within_group.is_empty() || !clauses.is_empty()) && is_plain(&folded, is_scalar) {
        let on_scalar =
            |is_there, clause: &str| refuse_if(is_there, format_args!("{clause} on the scalar function {name}"));
        on_scalar(is_distinct, "DISTINCT")?;
        on_scalar(filter.is_some(), "FILTER")?;
        on_scalar(over.is_some(), "OVER")?;
        on_scalar(!within_group.is_empty(), "WITHIN GROUP")?;
        null_treatment.iter().try_for_each(|clause| on_scalar(true, &clause.to_string()))?;
        clauses.iter().try_for_each(|clause| on_scalar(true, &clause.to_string()))?;
    }
    clauses.iter().try_for_each(|clause| match clause {
        FunctionArgumentClause::OrderBy(keys) => {
            let loses_argument = PERCENTILES.contains(&folded.as_str()) && is_sorted_by_another(args, keys);
            refuse_if(loses_argument, format_args!("{name} of one value with ORDER BY another"))
        }
        FunctionArgumentClause::IgnoreOrRespectNulls(_) => Ok(()),
        FunctionArgumentClause::Limit(_)
        | FunctionArgumentClause::OnOverflow(_)
        | FunctionArgumentClause::Having(_)
        | FunctionArgumentClause::Separator(_)
        | FunctionArgumentClause::JsonNullClause(_)
        | FunctionArgumentClause::JsonReturningClause(_) => refuse(format_args!("{clause} in a call of {name}")),
    })
}

/// The planner knows some functions without asking the session.
fn is_plain(function: &str, is_scalar: IsScalar<'_>) -> bool {
    matches!(function, "unnest" | "unnest_outer" | "make_map") || function.ends_with(WITH_LAMBDA) || is_scalar(function)
}

fn is_sorted_by_another(args: &[FunctionArg], keys: &[OrderByExpr]) -> bool {
    match (args, keys) {
        ([FunctionArg::Unnamed(FunctionArgExpr::Expr(value)), _, ..], [key]) => *value != key.expr,
        _ => args.len() > 1,
    }
}
