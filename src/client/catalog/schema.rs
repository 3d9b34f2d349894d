//! The schema of a result or a table, without its rows.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};

use super::columns::{ColumnFacts, ColumnKind, columns_of};
use crate::client::{Client, Query, TableName};
use crate::convert::{BatchDecoder, Mapping};
use crate::native::Header;
use crate::sql::script::as_subquery;
use crate::sql::statement::{Kind, Statement};
use crate::sql::tokens::Lexer;
use crate::{Result, StringLayout};

impl Query {
    /// The schema that [`stream`](Self::stream) would give. It has no fields for a statement that is no query.
    ///
    /// A `SELECT` is only analysed. `SHOW`, `DESCRIBE`, `EXISTS` and `EXPLAIN` are run.
    pub async fn schema(&self) -> Result<SchemaRef> {
        if Statement::new(&self.request.sql).kind != Kind::Read {
            return Ok(Schema::empty().into());
        }
        let sql = as_subquery(&self.request.sql);
        let verb = Lexer::new(&sql).find(|it| !it.is_symbol("("));
        if !verb.is_some_and(|it| it.is_any(&["SELECT", "WITH", "FROM"])) {
            return Ok(self.clone().connections(1).stream().await?.schema());
        }
        self.schema_of(self.beside(format!("DESCRIBE TABLE ({sql})")).described().await?)
    }

    pub(crate) fn schema_of(&self, columns: Vec<ColumnFacts>) -> Result<SchemaRef> {
        self.schema_of_headers(&self.headers_of(columns)?)
    }

    fn headers_of(&self, columns: Vec<ColumnFacts>) -> Result<Vec<Arc<Header>>> {
        let header = |column: ColumnFacts| {
            let ty = column.ty(self.client.config().limits())?;
            let ColumnFacts { name, type_name, .. } = column;
            // A description spreads a named tuple over several lines.
            let type_name = if type_name.contains('\n') { ty.to_string() } else { type_name };
            Ok(Arc::new(Header { name, type_name, ty }))
        };
        columns.into_iter().map(header).collect()
    }

    fn schema_of_headers(&self, headers: &[Arc<Header>]) -> Result<SchemaRef> {
        let config = self.client.config();
        let mapping =
            Mapping::of_session(self.read_options.as_ref().unwrap_or(config.read_options()), self.settings().zone());
        Ok(BatchDecoder::new(mapping, headers, config.limits())?.schema().clone())
    }
}

impl Client {
    /// The columns of a table that can be read, among them the `MATERIALIZED` and `ALIAS` ones that `*` leaves out.
    ///
    /// A column of a type that this crate does not know is listed as text, and aggregate states as Binary.
    pub async fn table_schema(&self, table: impl Into<TableName>) -> Result<SchemaRef> {
        let mut columns = columns_of(&table.into(), |sql| self.query(sql)).await?;
        columns.retain(|column| column.kind != ColumnKind::Ephemeral);
        let (query, mut options) = (self.query(""), self.config().read_options().clone());
        let mut headers = query.headers_of(columns)?;
        for header in &mut headers {
            if header.ty.holds_states() {
                options = options.column_strings(&header.name, StringLayout::Binary);
            }
            if let Some(ty) = header.ty.readable_instead() {
                *header = Arc::new(Header { name: header.name.clone(), type_name: header.type_name.clone(), ty });
            }
        }
        query.read_options(options).schema_of_headers(&headers)
    }
}
