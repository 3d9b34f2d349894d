//! Writes the result of a query to files.

use crate::store::{Export, ExportSummary, Location};
use crate::{Query, Result};

impl Query {
    /// Writes the result to a file, in the format of its extension. [`Export`] has more choices.
    pub async fn export(self, location: impl Into<Location>) -> Result<ExportSummary> {
        Export::to(location).query(self).await
    }
}

impl Export {
    /// Runs a query and writes its result.
    pub async fn query(self, query: Query) -> Result<ExportSummary> {
        self.check()?;
        let query = if self.is_native() { query.with_typed_json() } else { query };
        let batches = query.stream().await?;
        self.stream(batches.schema(), batches).await
    }
}
