//! `arrowhouse insert`

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::Args;

use crate::args::Server;
use crate::{Result, arrow_input};

#[derive(Args)]
#[command(after_help = "Example:
  arrowhouse query 'SELECT * FROM events' --format arrow | arrowhouse insert events_copy -")]
pub struct Insert {
    /// The table, as `table` or `database.table`; columns match by name
    table: String,

    /// An Arrow IPC stream: a file, or `-` for stdin
    input: PathBuf,

    #[command(flatten)]
    server: Server,
}

impl Insert {
    pub async fn run(self) -> Result {
        let client = self.server.connect().await?;
        let summary = client.insert(self.table).stream(arrow_input::read(self.input)?).await?;
        if io::stderr().is_terminal() {
            eprintln!("Rows inserted: {}", summary.rows);
        }
        Ok(())
    }
}
