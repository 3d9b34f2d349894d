//! A result, which its stream shares with its statement and its connection.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use arrowhouse::Query;
use arrowhouse::arrow::array::{RecordBatch, RecordBatchReader};
use arrowhouse::arrow::datatypes::{Schema, SchemaRef};
use arrowhouse::blocking::{Client, Reader};

use crate::error::{Error, Result, bail, error};
use crate::operation::{Operation, lock};

/// An unread result is kept in memory up to this size, when another statement needs its session.
const MOST_KEPT_MIB: usize = 64;

pub(crate) struct Output {
    pub schema: SchemaRef,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    kept: VecDeque<RecordBatch>,
    /// `None` once the server has no more to give.
    source: Option<Source>,
    /// It comes after what is kept, and stays.
    failure: Option<Error>,
    /// `None` once the last batch has been handed out.
    operation: Option<Arc<Operation>>,
}

/// The results of one statement for each row of values.
struct Source {
    client: Client,
    reader: Reader,
    later: std::vec::IntoIter<Query>,
}

impl Output {
    pub(crate) fn streaming(
        client: &Client,
        reader: Reader,
        later: Vec<Query>,
        operation: &Arc<Operation>,
    ) -> Arc<Self> {
        let schema = reader.schema();
        let source = Some(Source { client: client.clone(), reader, later: later.into_iter() });
        Arc::new(Self {
            schema,
            state: State { source, operation: Some(operation.clone()), ..State::default() }.into(),
        })
    }

    pub(crate) fn of(batch: RecordBatch) -> Arc<Self> {
        Arc::new(Self { schema: batch.schema(), state: State { kept: [batch].into(), ..State::default() }.into() })
    }

    pub(crate) fn empty(schema: SchemaRef) -> Arc<Self> {
        Arc::new(Self { schema, state: Mutex::default() })
    }

    pub(crate) fn nothing() -> Arc<Self> {
        Self::empty(Schema::empty().into())
    }

    pub(crate) fn next(&self) -> Result<Option<RecordBatch>> {
        let state = &mut *lock(&self.state);
        if state.operation.as_ref().is_some_and(|operation| operation.handle.is_cancelled()) {
            state.fail(error!(Cancelled, "the statement was cancelled"));
        }
        if state.kept.is_empty() {
            state.fetch(&self.schema);
        }
        let Some(batch) = state.kept.pop_front() else {
            state.operation = None;
            return state.failure.clone().map_or(Ok(None), Err);
        };
        Ok(Some(batch))
    }

    /// Stops it, unless it has been read to its end.
    pub(crate) fn fail(&self, error: Error) {
        let state = &mut *lock(&self.state);
        if state.source.is_some() || !state.kept.is_empty() {
            state.fail(error);
        }
    }

    /// Frees the session for `waiting`, by reading the rest into memory.
    pub(crate) fn make_room(&self, waiting: &Operation) -> Result<()> {
        let state = &mut *lock(&self.state);
        *lock(&waiting.waits_for) = state.operation.as_ref().map(|operation| operation.handle.clone());
        let mut bytes: usize = state.kept.iter().map(RecordBatch::get_array_memory_size).sum();
        while state.source.is_some() && bytes <= MOST_KEPT_MIB << 20 && !waiting.handle.is_cancelled() {
            bytes += state.fetch(&self.schema).map_or(0, RecordBatch::get_array_memory_size);
        }
        *lock(&waiting.waits_for) = None;
        if waiting.handle.is_cancelled() {
            bail!(Cancelled, "the statement was cancelled");
        }
        if state.source.is_some() {
            bail!(
                InvalidState,
                "an earlier result on this connection has more than {MOST_KEPT_MIB} MiB left; read or close it, or use \
                 another connection"
            );
        }
        Ok(())
    }
}

impl State {
    fn fail(&mut self, error: Error) {
        *self = Self { failure: Some(error), ..Self::default() };
    }

    fn fetch(&mut self, schema: &SchemaRef) -> Option<&RecordBatch> {
        // Should reading panic, this is what remains, and not the look of a whole result.
        let mut source = self.source.take()?;
        self.failure = Some(error!(Internal, "the result broke off"));
        let outcome = source.next(schema);
        self.failure = outcome.as_ref().err().cloned();
        self.kept.push_back(outcome.ok()??);
        self.source = Some(source);
        self.kept.back()
    }
}

impl Source {
    fn next(&mut self, schema: &SchemaRef) -> Result<Option<RecordBatch>> {
        loop {
            match self.reader.next().transpose()? {
                Some(batch) if Arc::ptr_eq(batch.schema_ref(), schema) => return Ok(Some(batch)),
                // A column without an alias is named after its value. This checks that the types are the same.
                Some(batch) => return Ok(Some(RecordBatch::try_new(schema.clone(), batch.columns().to_vec())?)),
                None => {}
            }
            let Some(query) = self.later.next() else { return Ok(None) };
            self.reader = self.client.read(query)?;
        }
    }
}
