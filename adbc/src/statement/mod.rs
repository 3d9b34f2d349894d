//! A statement is SQL or a table to fill, with its options and its bound values.

mod choices;
mod ingest;

use std::sync::{Arc, Mutex, Weak};

use adbc_core::constants::{ADBC_STATEMENT_OPTION_MAX_PROGRESS, ADBC_STATEMENT_OPTION_PROGRESS};
use arrowhouse::arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrowhouse::arrow::compute::concat_batches;
use arrowhouse::arrow::datatypes::{DataType, Schema, SchemaRef};
use arrowhouse::{Partition, Prepared, Progress, Query};

use self::choices::{BY_NAME, CAST, Choices, TABLE};
use crate::connection::{Call, Connection};
use crate::error::{Result, error};
use crate::operation::{Operation, Operations, lock};
use crate::options::Options;
use crate::output::Output;

pub(crate) type Values = Box<dyn RecordBatchReader + Send>;

pub(crate) struct Statement {
    connection: Arc<Connection>,
    pub operations: Operations,
    /// Never held while the server or a bound stream is waited for.
    state: Mutex<State>,
    progress: Arc<Mutex<Progress>>,
}

#[derive(Default)]
struct State {
    sql: Option<String>,
    choices: Choices,
    /// An execution uses them up.
    values: Option<Values>,
    /// Whether the values have served only to find the schema of this SQL.
    are_described: bool,
    output: Weak<Output>,
}

/// A result, and the rows that were written if that is known.
pub(crate) type Executed<T> = (T, Option<u64>);

impl Statement {
    pub(crate) fn new(connection: Arc<Connection>) -> Result<Self> {
        connection.session()?;
        Ok(Self { connection, operations: Operations::default(), state: Mutex::default(), progress: Arc::default() })
    }

    pub(crate) fn set_sql(&self, sql: &str) {
        let state = &mut *lock(&self.state);
        state.sql = Some(sql.into());
        state.choices.forget_table();
        state.values.take_if(|_| state.are_described);
    }

    pub(crate) fn bind(&self, values: Values) {
        let state = &mut *lock(&self.state);
        (state.values, state.are_described) = (Some(values), false);
    }

    /// ClickHouse prepares nothing, so there is only the state to check.
    pub(crate) fn prepare(&self) -> Result<()> {
        self.invalidate();
        self.prepared(&Operation::default()).map(drop)
    }

    pub(crate) fn parameter_schema(&self) -> Result<Schema> {
        Ok(self.prepared(&Operation::default())?.placeholders())
    }

    /// Without `wants_rows`, the statement runs to its end and its rows are dropped.
    pub(crate) fn execute(&self, wants_rows: bool) -> Result<Executed<Arc<Output>>> {
        let (values, choices) = self.take_values();
        let mut call = self.begin()?;
        if let Some(table) = choices.get(TABLE) {
            let values = values.ok_or_else(|| error!(InvalidState, "no rows are bound for the table `{table}`"))?;
            self.connection.check_writable()?;
            return Ok((Output::nothing(), Some(ingest::ingest(&call, table, &choices, values)?)));
        }
        let prepared = self.prepared(&call.operation)?;
        let (output, rows) = self.run(&mut call, prepared, values, wants_rows)?;
        lock(&self.state).output = Arc::downgrade(&output);
        Ok((output, rows))
    }

    fn run(
        &self,
        call: &mut Call<'_>,
        prepared: Prepared,
        values: Option<Values>,
        wants_rows: bool,
    ) -> Result<Executed<Arc<Output>>> {
        let (is_query, is_set_up) = (prepared.is_query(), prepared.is_set_up());
        if !is_query && !is_set_up {
            self.connection.check_writable()?;
        }
        let executed = match values {
            Some(values) if is_query && wants_rows => {
                let values = collected(values)?;
                let mut queries = prepared.bind(&values)?;
                if queries.is_empty() {
                    return Ok((Output::empty(call.run(async |_| prepared.schema(&values).await)?), None));
                }
                let reader = call.session.read(queries.remove(0))?;
                (call.output(reader, queries), None)
            }
            Some(values) => {
                (Output::nothing(), call.session.feed(values, |rows| async move { prepared.execute(rows).await })?)
            }
            None => {
                let mut reader = call.session.read(unbound(&prepared)?)?;
                if wants_rows && !reader.schema().fields().is_empty() {
                    return Ok((call.output(reader, Vec::new()), None));
                }
                reader.try_for_each(|batch| batch.map(drop))?;
                (Output::nothing(), call.session.run(async |_| prepared.rows_written(reader.summary()).await))
            }
        };
        if is_set_up {
            call.learn_database()?;
        }
        Ok(executed)
    }

    pub(crate) fn schema(&self) -> Result<SchemaRef> {
        let call = self.begin()?;
        let (prepared, values) = (self.prepared(&call.operation)?, self.take_values().0);
        let Some(values) = values.map(collected).transpose()? else {
            let placeholders = prepared.placeholders();
            let is_typed = placeholders.fields().iter().any(|it| *it.data_type() != DataType::Null);
            return match unbound(&prepared) {
                _ if !prepared.is_query() => Ok(Schema::empty().into()),
                // A declared type is all that the server needs to know of a value.
                _ if is_typed => {
                    call.run(async |_| prepared.schema(&RecordBatch::new_empty(placeholders.into())).await)
                }
                query => {
                    let query = query?;
                    call.run(async |_| query.schema().await)
                }
            };
        };
        self.bind(Box::new(RecordBatchIterator::new([Ok(values.clone())], values.schema())));
        lock(&self.state).are_described = true;
        call.run(async |_| prepared.schema(&values).await)
    }

    /// A statement that is no query runs at once, and has no partitions.
    pub(crate) fn partitions(&self) -> Result<Executed<(SchemaRef, Vec<Vec<u8>>)>> {
        let is_ingest = lock(&self.state).choices.get(TABLE).is_some();
        if is_ingest || !self.prepared(&Operation::default())?.is_query() {
            return Ok(((Schema::empty().into(), Vec::new()), self.execute(false)?.1));
        }
        let (values, choices) = self.take_values();
        let call = self.begin()?;
        let (prepared, values, most) =
            (self.prepared(&call.operation)?, values.map(collected).transpose()?, choices.partitions()?);
        let queries = match &values {
            Some(values) => prepared.bind(values)?,
            None => vec![unbound(&prepared)?],
        };
        call.run(async |_| {
            let schema = match &values {
                Some(values) => prepared.schema(values).await?,
                None => queries[0].schema().await?,
            };
            let mut descriptors = Vec::new();
            for query in &queries {
                descriptors.extend(query.partitions(most / queries.len()).await?.iter().map(Partition::to_bytes));
            }
            Ok(((schema, descriptors), None))
        })
    }

    fn take_values(&self) -> (Option<Values>, Choices) {
        let state = &mut *lock(&self.state);
        (state.values.take(), state.choices.clone())
    }

    fn begin(&self) -> Result<Call<'_>> {
        self.invalidate();
        *lock(&self.progress) = Progress::default();
        let operation = Arc::default();
        self.operations.add(&operation);
        self.connection.call_for(operation)
    }

    fn invalidate(&self) {
        let earlier = std::mem::take(&mut lock(&self.state).output);
        if let Some(output) = earlier.upgrade() {
            output.fail(error!(InvalidState, "this result ended when its statement was used again"));
        }
    }

    fn prepared(&self, operation: &Operation) -> Result<Prepared> {
        let (State { sql, choices, .. }, progress) = (&*lock(&self.state), self.progress.clone());
        let sql = sql.as_ref().ok_or_else(|| error!(InvalidState, "the statement has no SQL"))?;
        let query = self.connection.session()?.run(async |client| choices.query(client.query(sql), client.config()))?;
        let query = query.cancel_with(&operation.handle).on_progress(move |now| *lock(&progress) = *now);
        Ok(query.prepare().by_name(choices.is_on(BY_NAME)).cast(choices.is_on(CAST)))
    }
}

fn unbound(prepared: &Prepared) -> Result<Query> {
    prepared.unbound().ok_or_else(|| error!(InvalidState, "the statement has a `?`, but no values are bound"))
}

/// The types of a query's parameters depend on all of their values.
fn collected(values: Values) -> Result<RecordBatch> {
    let schema = values.schema();
    Ok(concat_batches(&schema, &values.collect::<std::result::Result<Vec<_>, _>>()?)?)
}

impl Options for Statement {
    fn set(&self, key: &str, value: Option<&str>) -> Result<()> {
        let state = &mut *lock(&self.state);
        self.connection.session()?.run(async |client| state.choices.set(key, value, client))?;
        state.sql.take_if(|_| key == TABLE && value.is_some());
        Ok(())
    }

    fn get(&self, key: &str) -> Option<String> {
        match key {
            ADBC_STATEMENT_OPTION_PROGRESS => Some(lock(&self.progress).read_rows.to_string()),
            ADBC_STATEMENT_OPTION_MAX_PROGRESS => Some(lock(&self.progress).total_rows.to_string()),
            _ => lock(&self.state).choices.get(key).map(Into::into),
        }
    }
}
