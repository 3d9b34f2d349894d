//! The spelling of columns and of their qualifiers.
//!
//! Only the planner knows which columns are in scope at each place. So a name first gets the spelling that fits among
//! all those of the statement, and a place where the planner then misses it gets the one that it has there.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, Fields, Schema};
use datafusion::common::{Column, DataFusionError, Result, SchemaError};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{Expr, Ident};

use super::places::{Place, each_place};
use super::tables::spell;
use super::{Spellings, ambiguous, kept_aliases};
use crate::datafusion::steps::each_step;
use crate::datafusion::walk::{Queries, change_expressions};

#[derive(Default)]
pub(in crate::datafusion::dialect) struct Names {
    /// Whether the planner folds names.
    folds: bool,
    columns: Known,
    tables: Known,
    /// Those that one table has in more than one letter case.
    twins: Spellings,
    /// By the line and column of a place, and its name in lower case.
    corrections: HashMap<(Option<(u64, u64)>, String), String>,
}

#[derive(Default)]
struct Known {
    /// Those of tables, and aliases in quotes.
    exact: Spellings,
    /// Aliases without quotes, as they are written.
    folded: Spellings,
}

impl Known {
    fn add_alias(&mut self, alias: &Ident) {
        if alias.quote_style.is_some() { &mut self.exact } else { &mut self.folded }.add(&alias.value);
    }

    /// `None` leaves it in lower case.
    fn meant_by(&self, name: &str) -> Option<String> {
        self.exact.meant_by(name).filter(|exact| exact == name || self.folded.like(name).next().is_none())
    }

    fn has_like(&self, name: &str) -> bool {
        self.exact.like(name).chain(self.folded.like(name)).next().is_some()
    }

    /// An alias that is spelt just as a column stays so, or that spelling could not mean both.
    fn alias(&self, name: &str) -> Option<String> {
        self.exact.has(name).then(|| name.to_owned())
    }
}

impl Names {
    pub(super) fn new(statement: &mut Statement, folds: bool) -> Self {
        let mut names = Self { folds, ..Self::default() };
        each_place(statement, &mut |place| match place {
            Place::ColumnAlias(alias) => names.columns.add_alias(alias),
            Place::TableAlias(alias) => names.tables.add_alias(alias),
            Place::Query(name) => names.tables.add_alias(name),
            _ => {}
        });
        names
    }

    pub(super) fn add_table(&mut self, path: &[String], schema: &Schema) {
        for part in path {
            self.tables.exact.add(part);
        }
        self.add_columns(schema.fields());
    }

    fn add_columns(&mut self, fields: &Fields) {
        let own = Spellings::from_iter(fields.iter().map(|field| field.name()));
        for field in fields {
            self.columns.exact.add(field.name());
            if own.like(field.name()).count() > 1 {
                self.twins.add(field.name());
            }
            self.add_inner_fields(field);
        }
    }

    fn add_inner_fields(&mut self, field: &Field) {
        match field.data_type() {
            DataType::Struct(fields) => self.add_columns(fields),
            DataType::List(element) => self.add_inner_fields(element),
            _ => {}
        }
    }

    /// Takes in the columns that only planning shows, as those of a table function.
    pub(in crate::datafusion::dialect) fn learn(&mut self, outcome: &Result<LogicalPlan>) -> Result<()> {
        match outcome {
            Ok(plan) => each_step(plan, |step| {
                if let LogicalPlan::TableScan(scan) = step {
                    self.add_columns(scan.source.schema().fields());
                }
                Ok(())
            }),
            Err(errors) => {
                errors.iter().for_each(|error| self.correct(error));
                Ok(())
            }
        }
    }

    fn correct(&mut self, error: &DataFusionError) {
        let DataFusionError::SchemaError(cause, _) = error.find_root() else { return };
        let SchemaError::FieldNotFound { field, valid_fields } = &**cause else { return };
        for column in valid_fields {
            self.columns.exact.add(&column.name);
        }
        let table = |column: &Column| column.relation.as_ref().map(|relation| relation.table().to_owned());
        let in_scope = valid_fields.iter().filter(|column| field.relation.is_none() || table(column) == table(field));
        if let Some(meant) = Spellings::from_iter(in_scope.map(|column| &column.name)).meant_by(&field.name) {
            let span = error.diagnostic().and_then(|diagnostic| diagnostic.span).or(field.spans().first());
            let start = span.map(|span| (span.start.line, span.start.column));
            self.corrections.entry((start, field.name.to_ascii_lowercase())).or_insert(meant);
        }
    }

    /// The columns of a `Nested` have a dot in their names.
    fn join_dotted(&self, expr: &mut Expr) {
        if let Expr::CompoundIdentifier(path) = expr
            && let [tables @ .., outer, inner] = &path[..]
            && !self.tables.has_like(&outer.value)
            && !self.columns.has_like(&outer.value)
            && let Some(whole) = self.columns.exact.meant_by(&format!("{}.{}", outer.value, inner.value))
        {
            let whole = Ident::with_quote_and_span('"', outer.span, whole);
            *expr = match tables {
                [] => Expr::Identifier(whole),
                _ => Expr::CompoundIdentifier([tables, &[whole]].concat()),
            };
        }
    }

    /// Returns the spelling that each name without quotes was given.
    pub(in crate::datafusion::dialect) fn respell(&self, statement: &mut Statement) -> Result<Vec<Option<String>>> {
        if self.folds {
            kept_aliases::expand(statement, &|name| self.columns.exact.has(name));
        }
        change_expressions(&mut Queries(statement), |expr| self.join_dotted(expr));
        let (mut given, mut outcome) = (Vec::new(), Ok(()));
        each_place(statement, &mut |place| {
            let (meant, name) = match place {
                Place::Column(name, start) => {
                    let key = (start.map(|start| (start.line, start.column)), name.value.to_ascii_lowercase());
                    if let [first, second, ..] = Vec::from_iter(self.twins.like(&name.value))[..]
                        && name.quote_style.is_none()
                        && !self.twins.has(&name.value)
                    {
                        outcome = ambiguous("column", first, second);
                    }
                    (self.corrections.get(&key).cloned().or_else(|| self.columns.meant_by(&name.value)), name)
                }
                Place::Qualifier(name) if self.tables.has_like(&name.value) => {
                    (self.tables.meant_by(&name.value), name)
                }
                Place::Qualifier(name) => (self.columns.meant_by(&name.value), name),
                Place::ColumnAlias(name) => (self.columns.alias(&name.value), name),
                Place::TableAlias(name) => (self.tables.alias(&name.value), name),
                Place::Table(_) | Place::Query(_) => return,
            };
            if self.folds && name.quote_style.is_none() {
                meant.iter().for_each(|meant| spell(name, meant));
                given.push(name.quote_style.map(|_| name.value.clone()));
            }
        });
        outcome.map(|()| given)
    }
}
