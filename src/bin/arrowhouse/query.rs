//! `arrowhouse query`

use arrowhouse::Parameter;
use clap::Args;

use crate::Result;
use crate::args::{Server, assignment};
use crate::output::Output;

#[derive(Args)]
#[command(after_help = "Examples:
  arrowhouse query 'SELECT name, engine FROM system.tables LIMIT 5'
  arrowhouse query 'SELECT * FROM events WHERE day = {day:Date}' --param day=2026-01-01 --format csv")]
pub struct Query {
    /// One statement in ClickHouse's SQL
    // A statement may begin with a `--` comment.
    #[arg(allow_hyphen_values = true)]
    sql: String,

    /// The value of a {NAME:Type} placeholder (repeatable)
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    params: Vec<(String, String)>,

    #[command(flatten)]
    server: Server,

    #[command(flatten)]
    output: Output,
}

impl Query {
    pub async fn run(self) -> Result {
        let client = self.server.connect().await?;
        let mut query = client.query(self.sql);
        for (name, value) in self.params {
            query = query.param(name, Parameter::typed(value));
        }
        let batches = query.stream().await?;
        self.output.write(batches.schema(), batches).await
    }
}
