//! The clauses of queries.

use datafusion::common::Result;
use datafusion::sql::sqlparser::ast::{
    Cte, CteAsMaterialized, ExprWithAliasAndOrderBy, GroupByExpr, GroupByWithModifier, LimitClause, OrderBy,
    OrderByExpr, OrderByKind, PipeOperator, Query, Select, SelectFlavor, SelectInto, SelectItem, SetExpr,
    WildcardAdditionalOptions, With,
};
use datafusion::sql::sqlparser::ast::{Expr, Ident};

use super::{ON_THE_SERVER, advise_if, refuse, refuse_if, tables};
use crate::datafusion::dialect::clauses::limit_by;

pub(super) fn query(query: &Query) -> Result<()> {
    let Query { with, body, order_by, limit_clause, fetch, locks, for_clause, settings, format_clause, pipe_operators } =
        query;
    advise_if(settings.is_some(), "SETTINGS in this place or with such a value", "end the statement with them")?;
    advise_if(format_clause.is_some(), "FORMAT", "the caller chooses the format of a result")?;
    advise_if(fetch.is_some(), "FETCH", "write LIMIT")?;
    locks.iter().try_for_each(refuse)?;
    for_clause.iter().try_for_each(refuse)?;
    with.iter().try_for_each(with_clause)?;
    limit_clause.iter().try_for_each(limit)?;
    pipe_operators.iter().try_for_each(pipe)?;
    if let Some(OrderBy { kind, interpolate }) = order_by {
        advise_if(interpolate.is_some(), "INTERPOLATE", ON_THE_SERVER)?;
        match kind {
            OrderByKind::Expressions(keys) => {
                let limits_a_set = keys.iter().any(limit_by::is_mark) && matches!(**body, SetExpr::SetOperation { .. });
                advise_if(limits_a_set, "LIMIT BY after UNION, INTERSECT or EXCEPT", "put its query in parentheses")?;
                keys.iter().try_for_each(sort_key)?
            }
            OrderByKind::All(_) => refuse_if(body.as_select().is_none(), "ORDER BY ALL outside a plain SELECT")?,
        }
    }
    operands(body)
}

fn with_clause(With { with_token: _, recursive, cte_tables }: &With) -> Result<()> {
    for Cte { alias, query, from, materialized, closing_paren_token: _ } in cte_tables {
        tables::alias_columns(alias)?;
        refuse_if(from.is_some(), "FROM after a query of WITH")?;
        refuse_if(matches!(materialized, Some(CteAsMaterialized::Materialized)), "AS MATERIALIZED")?;
        // Of such a query the planner reads only the two sides.
        if *recursive && matches!(*query.body, SetExpr::SetOperation { .. }) {
            refuse_if(query.with.is_some(), "WITH before a UNION in WITH RECURSIVE")?;
            refuse_if(query.order_by.is_some(), "ORDER BY after a UNION in WITH RECURSIVE")?;
            refuse_if(query.limit_clause.is_some(), "LIMIT or OFFSET after a UNION in WITH RECURSIVE")?;
            refuse_if(!query.pipe_operators.is_empty(), "|> after a UNION in WITH RECURSIVE")?;
        }
    }
    Ok(())
}

fn limit(clause: &LimitClause) -> Result<()> {
    match clause {
        LimitClause::LimitOffset { limit: _, offset: _, limit_by } => {
            advise_if(!limit_by.is_empty(), "LIMIT BY with such a count", "write a plain number")
        }
        LimitClause::OffsetCommaLimit { offset: _, limit: _ } => Ok(()),
    }
}

fn sort_key(OrderByExpr { expr: _, options: _, with_fill }: &OrderByExpr) -> Result<()> {
    advise_if(with_fill.is_some(), "WITH FILL", ON_THE_SERVER)
}

fn operands(body: &SetExpr) -> Result<()> {
    let mut rest = vec![body];
    while let Some(operand) = rest.pop() {
        match operand {
            SetExpr::SetOperation { left, op: _, set_quantifier: _, right } => rest.extend([&**left, &**right]),
            SetExpr::Select(select) => {
                let is_whole = std::ptr::eq(operand, body);
                refuse_if(select.into.is_some() && !is_whole, "INTO within UNION, INTERSECT or EXCEPT")?;
            }
            SetExpr::Query(_) | SetExpr::Values(_) => {}
            SetExpr::Table(_) => refuse("TABLE as a query")?,
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => {
                refuse("INSERT, UPDATE, DELETE or MERGE within a query")?
            }
        }
    }
    Ok(())
}

fn pipe(operator: &PipeOperator) -> Result<()> {
    match operator {
        PipeOperator::Limit { expr: _, offset: _ }
        | PipeOperator::Where { expr: _ }
        | PipeOperator::As { alias: _ }
        | PipeOperator::Union { set_quantifier: _, queries: _ }
        | PipeOperator::Intersect { set_quantifier: _, queries: _ }
        | PipeOperator::Except { set_quantifier: _, queries: _ } => Ok(()),
        PipeOperator::OrderBy { exprs } => exprs.iter().try_for_each(sort_key),
        PipeOperator::Select { exprs } | PipeOperator::Extend { exprs } => exprs.iter().try_for_each(item),
        PipeOperator::Join(join) => tables::join(join),
        PipeOperator::Aggregate { full_table_exprs, group_by_expr } => {
            let is_sorted = |ExprWithAliasAndOrderBy { expr: _, order_by }: &ExprWithAliasAndOrderBy| {
                order_by.asc.is_some() || order_by.nulls_first.is_some()
            };
            let is_sorted = full_table_exprs.iter().chain(group_by_expr).any(is_sorted);
            advise_if(is_sorted, "ASC or DESC in |> AGGREGATE", "follow it with |> ORDER BY")
        }
        other => refuse(format_args!("|> {other}")),
    }
}

pub(super) fn select(select: &Select) -> Result<()> {
    let Select {
        select_token: _,
        // They are comments.
        optimizer_hints: _,
        distinct: _,
        select_modifiers,
        top,
        top_before_distinct: _,
        projection,
        exclude,
        into,
        from,
        lateral_views,
        prewhere,
        selection: _,
        connect_by,
        group_by,
        cluster_by,
        distribute_by: _,
        sort_by,
        having: _,
        named_window: _,
        qualify: _,
        window_before_qualify: _,
        value_table_mode,
        flavor,
    } = select;
    advise_if(prewhere.is_some(), "PREWHERE beside FINAL, a subquery, or a right, full or array join", "write WHERE")?;
    advise_if(top.is_some(), "TOP", "write LIMIT")?;
    advise_if(matches!(flavor, SelectFlavor::FromFirstNoSelect), "FROM without SELECT", "write SELECT * FROM")?;
    refuse_if(select_modifiers.is_some(), "a modifier of SELECT")?;
    refuse_if(exclude.is_some(), "EXCLUDE after the select list")?;
    refuse_if(!lateral_views.is_empty(), "LATERAL VIEW")?;
    refuse_if(!connect_by.is_empty(), "CONNECT BY or START WITH")?;
    refuse_if(!cluster_by.is_empty(), "CLUSTER BY")?;
    refuse_if(!sort_by.is_empty(), "SORT BY")?;
    value_table_mode.iter().try_for_each(|mode| refuse(format_args!("SELECT {mode}")))?;
    if let Some(SelectInto { temporary, unlogged, table: _, name: _ }) = into {
        refuse_if(*temporary || *unlogged, "INTO TEMPORARY or UNLOGGED")?;
    }
    let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = group_by;
    modifiers.iter().try_for_each(group_modifier)?;
    from.iter().flat_map(|table| &table.joins).try_for_each(tables::join)?;
    projection.iter().try_for_each(item)
}

fn group_modifier(modifier: &GroupByWithModifier) -> Result<()> {
    let (form, advice) = match modifier {
        GroupByWithModifier::Rollup => ("WITH ROLLUP", "write GROUP BY ROLLUP (…)"),
        GroupByWithModifier::Cube => ("WITH CUBE", "write GROUP BY CUBE (…)"),
        GroupByWithModifier::Totals => ("WITH TOTALS", "write GROUP BY GROUPING SETS ((…), ())"),
        GroupByWithModifier::GroupingSets(_) => ("GROUPING SETS after other keys", "put a comma before it"),
    };
    advise_if(true, form, advice)
}

fn item(item: &SelectItem) -> Result<()> {
    match item {
        SelectItem::UnnamedExpr(_) => Ok(()),
        SelectItem::ExprWithAlias { expr, alias } => {
            let is_column = matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
            advise_if(is_column && is_test_for_null(alias), alias, "write IS NULL or IS NOT NULL, or quote the alias")
        }
        SelectItem::ExprWithAliases { .. } => refuse("a list of aliases for one expression"),
        SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) => wildcard(options),
    }
}

fn is_test_for_null(alias: &Ident) -> bool {
    alias.quote_style.is_none() && ["isnull", "notnull"].iter().any(|test| alias.value.eq_ignore_ascii_case(test))
}

fn wildcard(options: &WildcardAdditionalOptions) -> Result<()> {
    let WildcardAdditionalOptions {
        wildcard_token: _,
        opt_ilike,
        opt_exclude: _,
        opt_except: _,
        opt_replace: _,
        opt_rename,
        opt_alias,
    } = options;
    refuse_if(opt_ilike.is_some(), "* ILIKE")?;
    refuse_if(opt_rename.is_some(), "* RENAME")?;
    refuse_if(opt_alias.is_some(), "an alias for *")
}
