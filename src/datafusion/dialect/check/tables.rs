//! What stands in `FROM`.

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, Join, JoinOperator, ObjectName, TableAlias, TableAliasColumnDef, TableFactor, TableFunctionArgs,
    TableWithJoins,
};

use super::{ON_THE_SERVER, advise_if, refuse, refuse_if};
use crate::datafusion::dialect::clauses::{array_join, sample};
use crate::datafusion::dialect::final_rows::{is_final, refuse_final};

/// Words that begin a join in other dialects, and that the parser takes for an alias of the table before them.
const KINDS_OF_JOIN: [&str; 6] = ["ANY", "ALL", "ARRAY", "PASTE", "POSITIONAL", "STRAIGHT_JOIN"];

pub(super) fn factor(factor: &TableFactor) -> Result<()> {
    let alias = match factor {
        TableFactor::Table {
            name,
            alias,
            args,
            with_hints,
            version,
            with_ordinality,
            partitions,
            json_path,
            sample,
            index_hints,
        } => {
            let is_dropped = sample.as_ref().is_some_and(|sample| args.is_some() || sample::clause(sample).is_none());
            advise_if(is_dropped, "such a SAMPLE or TABLESAMPLE", "write SAMPLE 0.1 after a ClickHouse table")?;
            refuse_if(*with_ordinality, "WITH ORDINALITY")?;
            refuse_if(!partitions.is_empty(), "PARTITION after a table")?;
            refuse_if(json_path.is_some(), "a path after a table")?;
            refuse_if(!index_hints.is_empty(), "an index hint")?;
            version.iter().try_for_each(refuse)?;
            hints(with_hints)?;
            let Some(TableFunctionArgs { args, settings }) = args else {
                // Only planning shows whether FINAL applies to a table.
                return alias.iter().try_for_each(table_alias);
            };
            refuse_if(settings.is_some(), "SETTINGS in a table function")?;
            function(name, args)?;
            alias
        }
        TableFactor::Derived { lateral: _, subquery: _, alias, sample } => {
            advise_if(sample.is_some(), "SAMPLE or TABLESAMPLE", ON_THE_SERVER)?;
            alias
        }
        TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => {
            refuse_if(*with_ordinality, "WITH ORDINALITY")?;
            function(name, args)?;
            alias
        }
        TableFactor::UNNEST { alias, array_exprs: _, with_offset, with_offset_alias: _, with_ordinality } => {
            refuse_if(*with_offset, "WITH OFFSET")?;
            refuse_if(*with_ordinality, "WITH ORDINALITY")?;
            alias
        }
        TableFactor::NestedJoin { table_with_joins, alias } => {
            let TableWithJoins { relation: _, joins } = &**table_with_joins;
            joins.iter().try_for_each(join)?;
            alias
        }
        TableFactor::TableFunction { .. } => return refuse("TABLE(…)"),
        TableFactor::JsonTable { .. } => return refuse("JSON_TABLE"),
        TableFactor::OpenJsonTable { .. } => return refuse("OPENJSON"),
        TableFactor::Pivot { .. } => return refuse("PIVOT"),
        TableFactor::Unpivot { .. } => return refuse("UNPIVOT"),
        TableFactor::MatchRecognize { .. } => return refuse("MATCH_RECOGNIZE"),
        TableFactor::XmlTable { .. } => return refuse("XMLTABLE"),
        TableFactor::SemanticView { .. } => return refuse("SEMANTIC_VIEW"),
    };
    match alias {
        Some(alias) if !alias.explicit && is_final(&alias.name) => refuse_final(),
        Some(alias) => table_alias(alias),
        None => Ok(()),
    }
}

fn hints(hints: &[Expr]) -> Result<()> {
    match hints {
        [] => Ok(()),
        [Expr::Identifier(hint)] if is_final(hint) => Ok(()),
        _ => refuse("a table hint other than WITH (FINAL)"),
    }
}

fn function(name: &ObjectName, args: &[FunctionArg]) -> Result<()> {
    refuse_if(name.0.len() > 1, format_args!("the qualified table function {name}"))?;
    refuse_if(args.iter().any(|arg| !matches!(arg, FunctionArg::Unnamed(_))), "a named argument of a table function")
}

fn table_alias(alias: &TableAlias) -> Result<()> {
    let word = alias.name.value.to_ascii_uppercase();
    if !alias.explicit && alias.name.quote_style.is_none() && KINDS_OF_JOIN.contains(&word.as_str()) {
        return plan_err!("{word} is not supported as a kind of join, and as an alias it needs AS");
    }
    alias_columns(alias)
}

pub(super) fn alias_columns(TableAlias { explicit: _, name: _, columns, at }: &TableAlias) -> Result<()> {
    let is_typed = |TableAliasColumnDef { name: _, data_type }: &TableAliasColumnDef| data_type.is_some();
    advise_if(columns.iter().any(is_typed), "a type in the column list of an alias", "write CAST")?;
    refuse_if(at.is_some(), "AT after an alias")
}

pub(super) fn join(join: &Join) -> Result<()> {
    let Join { relation: _, global, join_operator } = join;
    advise_if(*global, "GLOBAL", "leave it out")?;
    match join_operator {
        JoinOperator::Join(_)
        | JoinOperator::Inner(_)
        | JoinOperator::Left(_)
        | JoinOperator::LeftOuter(_)
        | JoinOperator::Right(_)
        | JoinOperator::RightOuter(_)
        | JoinOperator::FullOuter(_)
        | JoinOperator::CrossJoin(_)
        | JoinOperator::LeftSemi(_)
        | JoinOperator::RightSemi(_)
        | JoinOperator::LeftAnti(_)
        | JoinOperator::RightAnti(_) => Ok(()),
        JoinOperator::Semi(_) | JoinOperator::Anti(_) => refuse("SEMI JOIN or ANTI JOIN without LEFT or RIGHT"),
        JoinOperator::CrossApply | JoinOperator::OuterApply => refuse("APPLY"),
        JoinOperator::AsOf { .. } => advise_if(true, "ASOF JOIN", ON_THE_SERVER),
        JoinOperator::StraightJoin(_) => refuse("STRAIGHT_JOIN"),
        JoinOperator::ArrayJoin | JoinOperator::LeftArrayJoin | JoinOperator::InnerArrayJoin => {
            advise_if(array_join::arrays_of(join).is_none(), "ARRAY JOIN in this form", "run it with run_sql")
        }
    }
}
