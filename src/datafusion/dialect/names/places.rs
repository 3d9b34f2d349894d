//! Where names stand in a statement.

use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{
    self, Expr, Ident, JoinConstraint, JoinOperator, LambdaFunction, ObjectName, ObjectNamePart, OneOrManyWithParens,
    Query, Select, SelectItem, SelectItemQualifiedWildcardKind, TableAlias, TableFactor, TableObject, TableWithJoins,
    VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::tokenizer::Location;

use crate::datafusion::walk::Queries;

pub(super) enum Place<'a> {
    /// One that is read or written, and not one that is created or dropped.
    Table(&'a mut ObjectName),
    /// With the start of its whole path, unless it is listed by `USING` or an `INSERT`.
    Column(&'a mut Ident, Option<Location>),
    /// Before a dot: a table, or a column that has fields.
    Qualifier(&'a mut Ident),
    ColumnAlias(&'a mut Ident),
    TableAlias(&'a mut Ident),
    /// The name that `WITH` gives.
    Query(&'a Ident),
}

pub(super) fn each_place(statement: &mut Statement, see: &mut dyn FnMut(Place<'_>)) {
    if let Statement::CopyTo(copy) = statement
        && let CopyToSource::Relation(name) = &mut copy.source
    {
        see(Place::Table(name));
    }
    let _ = Queries(statement).visit(&mut Places(see));
}

pub(super) fn parts(name: &mut ObjectName) -> impl Iterator<Item = &mut Ident> {
    name.0.iter_mut().filter_map(|part| if let ObjectNamePart::Identifier(name) = part { Some(name) } else { None })
}

struct Places<'a>(&'a mut dyn FnMut(Place<'_>));

impl Places<'_> {
    fn listed(&mut self, columns: &mut [ObjectName]) {
        columns.iter_mut().flat_map(parts).for_each(|name| (self.0)(Place::Column(name, None)));
    }

    fn join_keys(&mut self, from: &mut TableWithJoins) {
        use JoinOperator::{FullOuter, Inner, Join, Left, LeftAnti, LeftOuter, LeftSemi};
        use JoinOperator::{Right, RightAnti, RightOuter, RightSemi};
        for join in &mut from.joins {
            if let Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on)
            | LeftSemi(on) | RightSemi(on) | LeftAnti(on) | RightAnti(on) = &mut join.join_operator
                && let JoinConstraint::Using(keys) = on
            {
                self.listed(keys);
            }
        }
    }

    fn renamed_columns(&mut self, alias: &mut TableAlias) {
        alias.columns.iter_mut().for_each(|column| (self.0)(Place::ColumnAlias(&mut column.name)));
    }
}

impl VisitorMut for Places<'_> {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &mut ast::Statement) -> ControlFlow<()> {
        match statement {
            ast::Statement::Insert(insert) => {
                if let TableObject::TableName(name) = &mut insert.table {
                    (self.0)(Place::Table(name));
                }
                self.listed(&mut insert.columns);
            }
            ast::Statement::ExplainTable { table_name, .. } => (self.0)(Place::Table(table_name)),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        for named in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            (self.0)(Place::Query(&named.alias.name));
            self.renamed_columns(&mut named.alias);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        select.from.iter_mut().for_each(|from| self.join_keys(from));
        for item in &mut select.projection {
            match item {
                SelectItem::ExprWithAlias { alias, .. } => (self.0)(Place::ColumnAlias(alias)),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), _) => {
                    parts(table).for_each(|name| (self.0)(Place::Qualifier(name)));
                }
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        match table {
            TableFactor::Table { name, args: None, .. } => (self.0)(Place::Table(name)),
            TableFactor::NestedJoin { table_with_joins, .. } => self.join_keys(table_with_joins),
            _ => {}
        }
        if let TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. }
        | TableFactor::Function { alias: Some(alias), .. }
        | TableFactor::UNNEST { alias: Some(alias), .. }
        | TableFactor::NestedJoin { alias: Some(alias), .. } = table
        {
            (self.0)(Place::TableAlias(&mut alias.name));
            self.renamed_columns(alias);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        let path = match expr {
            Expr::Identifier(name) => std::slice::from_mut(name),
            Expr::CompoundIdentifier(path) => path,
            Expr::Lambda(LambdaFunction { params: OneOrManyWithParens::Many(variables), .. }) => {
                variables.iter_mut().for_each(|variable| (self.0)(Place::ColumnAlias(&mut variable.name)));
                &mut []
            }
            _ => &mut [],
        };
        let start = path.first().map(|name| name.span.start);
        if let [qualifiers @ .., column] = path {
            qualifiers.iter_mut().for_each(|name| (self.0)(Place::Qualifier(name)));
            (self.0)(Place::Column(column, start));
        }
        ControlFlow::Continue(())
    }
}
