//! `arrowhouse query`

use std::io::{self, Write};

use arrowhouse::{Parameter, Progress};
use clap::Args;
use tokio::sync::watch;

use crate::Result;
use crate::args::{Server, SqlText, assignment};
use crate::meter::Meter;
use crate::output::Output;

#[derive(Args)]
#[command(after_help = "Examples:
  arrowhouse query 'SELECT name, engine FROM system.tables LIMIT 5'
  arrowhouse query 'SELECT * FROM events WHERE day = {day:Date}' --param day=2026-01-01 --format csv
  arrowhouse query --file report.sql --output s3://lake/report.parquet --file-size 256MB")]
pub struct Query {
    #[command(flatten)]
    sql: SqlText,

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
        let (sql, destination) = (self.sql.read()?, self.output.destination()?);
        let client = self.server.connect().await?;
        let (report, progress) = watch::channel(Progress::default());
        let meter = Meter::start(&self.output.verbosity, move || (*progress.borrow()).into());
        let options = self.output.read_options(client.config().read_options().clone());
        let mut query = client.query(sql).read_options(options).on_progress(move |now| _ = report.send(*now));
        for (name, value) in self.params {
            query = query.param(name, Parameter::typed(value));
        }
        let mut batches = query.stream().await?;
        destination.write(batches.schema(), &mut batches, meter).await?;
        if let Some(limit) = batches.summary().cut_short_by {
            let _ = writeln!(io::stderr(), "note: the query reached {limit}, so its result may be cut short");
        }
        Ok(())
    }
}
