//! The clauses of statements.

use std::collections::HashSet;

use datafusion::common::{Result, plan_err};
use datafusion::sql::parser::{self, CopyToStatement, CreateExternalTable, ExplainStatement};
use datafusion::sql::sqlparser::ast::{
    ColumnDef, ColumnOption, ColumnOptionDef, CreateView, Delete, SchemaName, Statement, Update, ViewColumnDef,
};

use super::{advise_if, refuse, refuse_if};

/// The statements that DataFusion parses itself.
pub(super) fn of_datafusion(statement: &parser::Statement) -> Result<()> {
    match statement {
        parser::Statement::Statement(_) | parser::Statement::Reset(_) => Ok(()),
        parser::Statement::Explain(ExplainStatement { options: _, statement }) => of_datafusion(statement),
        parser::Statement::CopyTo(copy) => {
            let CopyToStatement { source: _, target: _, partitioned_by: _, stored_as: _, options } = copy;
            let mut seen = HashSet::new();
            match options.iter().find(|(name, _)| !seen.insert(name.to_lowercase())) {
                Some((name, _)) => plan_err!("COPY has the option {name} twice"),
                None => Ok(()),
            }
        }
        parser::Statement::CreateExternalTable(CreateExternalTable {
            name: _,
            columns,
            file_type: _,
            locations: _,
            table_partition_cols: _,
            order_exprs: _,
            if_not_exists: _,
            or_replace: _,
            temporary: _,
            unbounded: _,
            options: _,
            constraints: _,
        }) => columns.iter().try_for_each(column),
    }
}

pub(super) fn statement(statement: &Statement) -> Result<()> {
    match statement {
        // The planner names every field of these.
        Statement::Query(_)
        | Statement::Insert(_)
        | Statement::Merge(_)
        | Statement::Truncate(_)
        | Statement::Set(_)
        | Statement::Prepare { .. }
        | Statement::Execute { .. }
        | Statement::Deallocate { .. }
        | Statement::ShowTables { .. }
        | Statement::ShowColumns { .. }
        | Statement::ShowCreate { .. }
        | Statement::ShowVariable { .. }
        | Statement::ShowFunctions { filter: _ } => Ok(()),
        // These go to a function factory, if the program has given its session one.
        Statement::CreateFunction(_) | Statement::DropFunction(_) => Ok(()),
        Statement::CreateTable(table) => table.columns.iter().try_for_each(column),
        Statement::CreateView(view) => create_view(view),
        Statement::CreateSchema { schema_name, if_not_exists: _, with, options, default_collate_spec, clone } => {
            refuse_if(!matches!(schema_name, SchemaName::Simple(_)), "AUTHORIZATION")?;
            refuse_if(with.is_some() || options.is_some(), "an option of CREATE SCHEMA")?;
            refuse_if(default_collate_spec.is_some(), "DEFAULT COLLATE")?;
            refuse_if(clone.is_some(), "CLONE")
        }
        Statement::CreateDatabase { db_name, .. } => {
            refuse_if(!statement.to_string().ends_with(&format!(" {db_name}")), "an option of CREATE DATABASE")
        }
        Statement::Drop {
            object_type: _,
            if_exists: _,
            names: _,
            cascade: _,
            restrict: _,
            purge,
            temporary,
            table,
        } => {
            refuse_if(*purge, "PURGE")?;
            refuse_if(*temporary, "DROP TEMPORARY")?;
            refuse_if(table.is_some(), "DROP … ON")
        }
        Statement::Update(Update { table, .. }) => refuse_if(!table.joins.is_empty(), "a join in UPDATE"),
        Statement::Delete(Delete { limit, .. }) => refuse_if(limit.is_some(), "DELETE … LIMIT"),
        Statement::ExplainTable { describe_alias: _, hive_format, has_table_keyword: _, table_name: _ } => {
            hive_format.as_ref().map_or(Ok(()), |format| refuse(format_args!("DESCRIBE {format}")))
        }
        Statement::Explain {
            describe_alias,
            analyze,
            verbose,
            query_plan,
            estimate,
            statement: _,
            format,
            options,
        } => {
            let has_option = *analyze || *verbose || *query_plan || *estimate || format.is_some() || options.is_some();
            refuse_if(has_option, format_args!("an option of {describe_alias} in this place"))
        }
        other => {
            // The rest of its text may hold a password.
            let text = other.to_string();
            let start: Vec<_> = text.split(' ').take_while(|word| is_keyword(word)).take(2).collect();
            advise_if(
                true,
                start.join(" "),
                "send ClickHouse's own statement with `arrowhouse query` or a client's `query`",
            )
        }
    }
}

fn is_keyword(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_uppercase())
}

fn create_view(view: &CreateView) -> Result<()> {
    let CreateView {
        or_alter,
        or_replace: _,
        materialized: _,
        secure,
        name: _,
        name_before_not_exists: _,
        columns,
        query: _,
        options: _,
        cluster_by: _,
        comment: _,
        with_no_schema_binding: _,
        if_not_exists: _,
        temporary: _,
        copy_grants: _,
        to: _,
        params,
    } = view;
    refuse_if(*or_alter, "CREATE OR ALTER")?;
    refuse_if(*secure, "CREATE SECURE VIEW")?;
    refuse_if(params.is_some(), "ALGORITHM, DEFINER or SQL SECURITY")?;
    let is_typed = |ViewColumnDef { name: _, data_type, options: _ }: &ViewColumnDef| data_type.is_some();
    refuse_if(columns.iter().any(is_typed), "a type in the column list of a view")
}

fn column(ColumnDef { name, data_type: _, options }: &ColumnDef) -> Result<()> {
    options.iter().try_for_each(|ColumnOptionDef { name: _, option }| match option {
        ColumnOption::Null
        | ColumnOption::NotNull
        | ColumnOption::Default(_)
        | ColumnOption::PrimaryKey(_)
        | ColumnOption::Unique(_) => Ok(()),
        other => refuse(format_args!("{other}, on the column {name},")),
    })
}
