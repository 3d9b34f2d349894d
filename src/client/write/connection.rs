//! Which connection carries a session's insert.
//!
//! Only closing its connection keeps a broken insert from being committed, and that would end the session. So an
//! insert that can break off after its first rows goes over another connection.

use arrow::array::RecordBatch;
use futures::{Stream, StreamExt, stream};

use crate::Result;
use crate::client::exchange::cancel::unless_cancelled;
use crate::client::exchange::request::Request;
use crate::client::{Client, TableName};
use crate::sql::statement::Statement;

/// A lone batch up to this size is checked whole and then sent at once.
const SMALL_BYTES: usize = 1 << 20;

impl Client {
    /// The client that is to send `batches` to `table`, and the same batches.
    pub(crate) async fn client_for_insert<S: Stream<Item = Result<RecordBatch>> + Unpin>(
        &self,
        table: Option<&TableName>,
        request: &mut Request,
        batches: S,
    ) -> Result<(Self, impl Stream<Item = Result<RecordBatch>> + Unpin + use<S>)> {
        let mut batches = batches.fuse();
        let mut seen = Vec::new();
        let mut client = self.clone();
        if self.is_session() {
            let peeking = async { Ok(batches.by_ref().take(2).collect().await) };
            seen = unless_cancelled(request.cancel.as_ref(), peeking).await?;
            let is_small = match &seen[..] {
                [Ok(only)] => only.get_array_memory_size() <= SMALL_BYTES,
                other => other.len() < 2,
            };
            if !is_small || Statement::new(&request.sql).reads_input {
                request.commits_on_failure = self.is_temporary(table).await?;
                if !request.commits_on_failure {
                    // A user may be allowed only one session.
                    client =
                        self.second_connection().await.inspect_err(|error| tracing::debug!(%error)).unwrap_or(client);
                }
            }
        }
        Ok((client, stream::iter(seen).chain(batches)))
    }

    pub(crate) async fn is_temporary(&self, table: Option<&TableName>) -> Result<bool> {
        let Some(table) = table.filter(|table| table.database().is_none()) else { return Ok(false) };
        Ok(self.temporary_tables().await?.iter().any(|name| name == table.table()))
    }
}
