//! Statements whose placeholders take their values from Arrow.

mod bulk;
mod values;

use std::pin::pin;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::{Stream, StreamExt, TryStreamExt, stream};

use self::values::{Values, inferred};
use super::catalog::{ColumnFacts, Fact, TableLookup};
use super::pool::session::Step;
use super::write::rows::from_source;
use super::{Parameter, Query, Summary};
use crate::error::{bail, error};
use crate::sql::insertion::Insertion;
use crate::sql::placeholders::{Placeholder, filled, placeholders};
use crate::sql::quote;
use crate::sql::statement::{Kind, Statement};
use crate::sql::tokens::tokens;
use crate::{BoxError, Result};

/// A statement with `?` or `{name:Type}` placeholders, from [`Query::prepare`]. Each row of a batch is one set of values.
///
/// Values travel as parameters or as the rows of an insert, and never as SQL. A `?` has the type of its value.
///
/// ```no_run
/// # async fn example(client: arrowhouse::Client, ids: arrowhouse::arrow::array::RecordBatch) -> arrowhouse::Result<()> {
/// for query in client.query("SELECT * FROM events WHERE id = ?").prepare().bind(&ids)? {
///     let batches = query.collect().await?;
/// }
/// # Ok(())
/// # }
/// ```
#[must_use = "a statement runs only through bind or execute"]
pub struct Prepared {
    query: Query,
    placeholders: Vec<Placeholder>,
    by_name: bool,
    cast: bool,
}

/// A parameter's name, and its value in each row.
type Named = (String, Vec<Parameter>);

impl Query {
    /// Finds the statement's placeholders, without asking the server. If it has a `?`, its `{name:Type}` are left to
    /// [`param`](Self::param).
    pub fn prepare(self) -> Prepared {
        let placeholders = {
            let tokens = tokens(&self.request.sql);
            let text = Insertion::new(&tokens).filter(Insertion::has_free_text);
            placeholders(&tokens[..text.map_or(tokens.len(), |insertion| insertion.head)])
        };
        Prepared { query: self, placeholders, by_name: false, cast: false }
    }
}

impl Prepared {
    /// Demands a column for each `{name:Type}`. Otherwise columns match by position, unless they have just those names.
    pub fn by_name(mut self, by_name: bool) -> Self {
        self.by_name = by_name;
        self
    }

    /// Allows the conversions of [`Insert::cast`](crate::Insert::cast) for the rows of an `INSERT`.
    pub fn cast(mut self, cast: bool) -> Self {
        self.cast = cast;
        self
    }

    /// Whether it only reads, as `SELECT`, `SHOW`, `DESCRIBE` and `EXPLAIN` do.
    #[doc(hidden)]
    pub fn is_query(&self) -> bool {
        Statement::new(&self.query.request.sql).kind == Kind::Read
    }

    /// Whether it is a `SET` or a `USE`, which change only a session.
    #[doc(hidden)]
    pub fn is_set_up(&self) -> bool {
        Step::is_one(&self.query.request.sql)
    }

    /// A field for each placeholder. That of a `?` has no name, and Arrow's Null stands for a type that is not known.
    pub fn placeholders(&self) -> Schema {
        let field = |placeholder: &Placeholder| {
            let (name, type_name) = placeholder.declared.clone().unwrap_or_default();
            let column = ColumnFacts { name: name.clone(), type_name, ..ColumnFacts::default() };
            let schema = self.query.schema_of(vec![column]);
            schema.map_or_else(|_| Field::new(name, DataType::Null, true), |schema| schema.field(0).clone())
        };
        Schema::new(self.placeholders.iter().map(field).collect::<Vec<_>>())
    }

    /// The statement as it is, unless it has a `?`.
    #[doc(hidden)]
    pub fn unbound(&self) -> Option<Query> {
        self.placeholders.iter().all(|placeholder| placeholder.declared.is_some()).then(|| self.query.clone())
    }

    /// A statement for each row of `values`. Their results have the same types.
    pub fn bind(&self, values: &RecordBatch) -> Result<Vec<Query>> {
        let (template, columns) = self.template(values)?;
        let row = |row: usize| {
            columns.iter().fold(template.clone(), |query, (name, values)| query.param(name, values[row].clone()))
        };
        Ok((0..values.num_rows()).map(row).collect())
    }

    /// The schema of the results of [`bind`](Self::bind), which it has even where there are no `values`.
    pub async fn schema(&self, values: &RecordBatch) -> Result<SchemaRef> {
        if values.num_rows() > 0 {
            return self.bind(values)?[0].schema().await;
        }
        // Any value of each type will do.
        let (settings, sql) = (self.query.settings(), &self.query.request.sql);
        let text = |(placeholder, column): (&Placeholder, usize)| {
            let ty = match &placeholder.declared {
                Some((_, ty)) => ty.clone(),
                None => inferred(values.schema_ref().field(column), &settings)?.to_string(),
            };
            Ok(format!("defaultValueOfTypeName({})", quote::string(&ty)))
        };
        let texts =
            self.placeholders.iter().zip(self.order(values.schema_ref())?).map(text).collect::<Result<Vec<_>>>()?;
        let mut query = self.query.clone();
        query.request.sql = filled(sql, 0..sql.len(), &self.placeholders, &texts);
        query.schema().await
    }

    /// The statement with typed placeholders, and the name and the values of each.
    fn template(&self, values: &RecordBatch) -> Result<(Query, Vec<Named>)> {
        let (settings, mut texts, mut columns) = (self.query.settings(), Vec::new(), Vec::new());
        for (at, (placeholder, column)) in self.placeholders.iter().zip(self.order(values.schema_ref())?).enumerate() {
            let (name, declared) = match &placeholder.declared {
                Some((name, ty)) => (name.clone(), Some(ty.as_str())),
                None => (format!("_{}", at + 1), None),
            };
            let field = values.schema_ref().field(column);
            let Values { sql, parameters } = Values::new(&name, declared, field, values.column(column), &settings)?;
            texts.push(sql);
            columns.push((name, parameters));
        }
        let (mut query, sql) = (self.query.clone(), &self.query.request.sql);
        query.request.sql = filled(sql, 0..sql.len(), &self.placeholders, &texts);
        Ok((query, columns))
    }

    /// The bound column for each placeholder.
    fn order(&self, schema: &Schema) -> Result<Vec<usize>> {
        let (wanted, bound) = (self.placeholders.len(), schema.fields().len());
        let position = |placeholder: &Placeholder| match &placeholder.declared {
            Some((name, _)) => schema.index_of(name).map_err(|_| error!(Usage, "no value is bound for `{name}`")),
            None => bail!(Usage, "a `?` has no name; bind by position, or write {{name:Type}}"),
        };
        match self.placeholders.iter().map(position).collect() {
            by_name if self.by_name => by_name,
            _ if wanted != bound => {
                bail!(Usage, "the statement has {wanted} placeholders, but {bound} values are bound")
            }
            by_name => by_name.or_else(|_| Ok((0..wanted).collect())),
        }
    }

    /// Runs the statement for each row of `values` and discards its results. Returns the rows written, if that is known.
    ///
    /// An `INSERT … VALUES` is one native insert. So is one without placeholders that waits for its rows.
    pub async fn execute<E: Into<BoxError>>(
        &self,
        values: impl Stream<Item = Result<RecordBatch, E>>,
    ) -> Result<Option<u64>> {
        let mut rest = pin!(values.map(from_source));
        let Some(first) = rest.try_next().await? else { return Ok(Some(0)) };
        let bulk = self.bulk(first.schema_ref()).await?;
        let mut values = stream::iter([Ok(first)]).chain(rest);
        if let Some(bulk) = bulk {
            return Box::pin(self.send(bulk, values)).await.map(Some);
        }
        let (mut runs, mut written) = (0, Some(0));
        let each = async {
            while let Some(batch) = values.try_next().await? {
                for query in self.bind(&batch)? {
                    let summary = query.execute().await?;
                    runs += 1;
                    if let Some(total) = written {
                        written = self.rows_written(&summary).await.map(|rows| total + rows);
                    }
                }
            }
            Ok(written)
        };
        each.await.map_err(|error: crate::Error| match runs {
            1.. if !self.is_query() => {
                error.with_possible_effect(&format!("it has run for the first {runs} rows of values"))
            }
            _ => error,
        })
    }

    /// The rows that a run of this `INSERT` has added to its table. `None` for any other statement, and where the
    /// server's count also takes in other tables, as those of materialized views.
    #[doc(hidden)]
    pub async fn rows_written(&self, summary: &Summary) -> Option<u64> {
        let tokens = tokens(&self.query.request.sql);
        let insertion = Insertion::new(&tokens)?;
        if !insertion.selects() {
            return insertion.rows().map(|rows| rows.len() as u64);
        }
        let table = insertion.table?;
        if self.query.client.is_temporary(Some(&table)).await.ok()? {
            return Some(summary.progress.written_rows);
        }
        let lookup = TableLookup::named(&table);
        let table = lookup.one(&[Fact::ENGINE, Fact::VIEWS], |sql| self.query.beside(sql)).await.ok()??;
        let is_alone = table.holds_rows() && table.views.is_empty();
        is_alone.then_some(summary.progress.written_rows)
    }
}

impl std::fmt::Debug for Prepared {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Prepared").field("placeholders", &self.placeholders.len()).finish_non_exhaustive()
    }
}
