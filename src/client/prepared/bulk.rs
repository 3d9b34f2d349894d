//! Sends the values that are bound to an `INSERT` as its rows.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::{Stream, StreamExt, stream};

use super::Prepared;
use super::values::inferred;
use crate::client::catalog::{ColumnKind, columns_of};
use crate::client::write::rows;
use crate::client::write::rows::{Conversions, Rows};
use crate::sql::insertion::Insertion;
use crate::sql::placeholders::{Placeholder, filled};
use crate::sql::quote;
use crate::sql::statement::Statement;
use crate::sql::tokens::{Placed, span, tokens};
use crate::{Result, TableName};

/// A statement that takes rows from the client.
pub(super) struct Bulk {
    sql: String,
    table: Option<TableName>,
    /// For each row that a row of values makes, the bound columns that it takes.
    rows: Vec<Vec<usize>>,
}

impl Prepared {
    /// `None` if the statement has to run once for each row of values.
    pub(super) async fn bulk(&self, schema: &Schema) -> Result<Option<Bulk>> {
        let (sql, tokens) = (&self.query.request.sql, tokens(&self.query.request.sql));
        let Some(insertion) = Insertion::new(&tokens) else { return Ok(None) };
        let table = insertion.table.clone();
        if self.placeholders.is_empty() {
            let bulk = Bulk { sql: sql.clone(), table, rows: vec![(0..schema.fields().len()).collect()] };
            return Ok(Statement::new(sql).takes_rows.then_some(bulk));
        }
        let (order, head) = (self.order(schema)?, &sql[..tokens[insertion.head - 1].span.end]);
        let is_in_head =
            self.placeholders.iter().flat_map(|placeholder| &placeholder.spans).any(|span| span.start < head.len());
        let Some(rows) = insertion.rows().filter(|rows| !rows.is_empty() && !is_in_head) else { return Ok(None) };
        let placeholder_of = |item: &[Placed<'_>]| match item {
            [only] => self.placeholders.iter().position(|placeholder| placeholder.spans.contains(&only.span)),
            _ => None,
        };
        let columns = |row: &Vec<&[Placed<'_>]>| row.iter().map(|item| Some(order[placeholder_of(item)?])).collect();
        let is_positional = self.placeholders[0].declared.is_none();
        if let Some(rows) = rows.iter().map(columns).collect::<Option<_>>().filter(|_| is_positional) {
            return Ok(Some(Bulk { sql: format!("{head} VALUES"), table, rows }));
        }

        // VALUES (?, lower(?))  →  SELECT _value0, lower(_value1) FROM input('_value0 T, _value1 U')
        let ([row], Some(name), Some(names)) = (&rows[..], &table, insertion.column_names()) else { return Ok(None) };
        // Only as a parameter is text read as the type that a `{name:Type}` declares.
        let is_parsed = |(placeholder, at): (&Placeholder, &usize)| {
            placeholder.declared.as_ref().is_some_and(|(_, ty)| !ty.contains("String"))
                && schema.field(*at).data_type().is_string()
        };
        if row.iter().any(|item| item.is_empty() || item[0].is("DEFAULT"))
            || self.placeholders.iter().zip(&order).any(is_parsed)
        {
            return Ok(None);
        }
        let mut targets = columns_of(name, |sql| self.query.beside(sql)).await?;
        targets.retain(|column| {
            names.contains(&column.name) || matches!(column.kind, ColumnKind::Plain | ColumnKind::Default)
        });
        let target = |at: usize| match names.get(at) {
            Some(name) => targets.iter().find(|column| column.name == *name),
            None => targets.get(at),
        };
        let (settings, mut inputs, mut structure) = (self.query.settings(), Vec::new(), Vec::new());
        for (at, placeholder) in self.placeholders.iter().enumerate() {
            // In its column's own type, a value that does not fit is refused here. The server would wrap it around.
            let ty = match (
                &placeholder.declared,
                row.iter().position(|item| placeholder_of(item) == Some(at)).and_then(target),
            ) {
                (Some((_, ty)), _) => ty.clone(),
                (None, Some(column)) => column.type_name.clone(),
                (None, None) => inferred(schema.field(order[at]), &settings)?.to_string(),
            };
            inputs.push(format!("_value{at}"));
            structure.push(format!("_value{at} {ty}"));
        }
        let items = row.iter().filter_map(|item| Some(filled(sql, span(item)?, &self.placeholders, &inputs)));
        let (items, structure) = (items.collect::<Vec<_>>().join(", "), quote::string(&structure.join(", ")));
        Ok(Some(Bulk {
            sql: format!("{head} SELECT {items} FROM input({structure}) FORMAT Native"),
            table,
            rows: vec![order],
        }))
    }

    pub(super) async fn send(
        &self,
        bulk: Bulk,
        values: impl Stream<Item = Result<RecordBatch>> + Unpin,
    ) -> Result<u64> {
        let mut query = self.query.clone();
        (query.request.sql, query.request.needs.allows_any_type) = (bulk.sql, true);
        let mut request = query.honouring_token().await?.request;
        let (client, values) = self.query.client.client_for_insert(bulk.table.as_ref(), &mut request, values).await?;
        let blocks = values.flat_map(|batch| {
            let block = |columns: &Vec<usize>| Ok(Rows::Positional(batch.clone()?.project(columns)?));
            stream::iter(bulk.rows.iter().map(block).collect::<Vec<Result<_>>>())
        });
        let conversions = Conversions { cast: self.cast, ..Conversions::default() };
        Ok(rows::send(&client, &request, conversions, blocks).await?.rows)
    }
}
