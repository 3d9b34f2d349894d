//! `arrowhouse query`

use std::io;

use arrowhouse::store::{Format, WriteOptions};
use arrowhouse::{Client, Parameter, Progress, ScriptStatement};
use clap::Args;
use tokio::sync::watch;

use crate::Result;
use crate::args::{Server, SqlText, assignment};
use crate::meter::{Meter, note};
use crate::output::{Closed, Destination, Output, Preference};

#[derive(Args)]
#[command(after_help = "Statements are separated by semicolons, and run in one session until one fails.

Examples:
  arrowhouse query 'SELECT name, engine FROM system.tables LIMIT 5'
  arrowhouse query 'SELECT * FROM events WHERE day = {day:Date}' --param day=2026-01-01 --format csv
  arrowhouse query --file report.sql --output s3://lake/report.parquet --file-size 256MB
  arrowhouse query 'SELECT * FROM events' --output s3://lake/events --partition-by day")]
pub struct Query {
    #[command(flatten)]
    sql: SqlText,

    /// The value of a {NAME:Type} placeholder (repeatable)
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    params: Vec<(String, String)>,

    /// Read a plain scan of one large table over this many connections, by ranges of its key
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    connections: Option<u16>,

    #[command(flatten)]
    server: Server,

    #[command(flatten)]
    output: Output,
}

impl Query {
    /// Printing blocks its thread, so another has to receive meanwhile. An export has threads of its own.
    pub fn prints(&self) -> bool {
        self.output.prints()
    }

    pub async fn run(self) -> Result {
        let script = self.sql.read()?;
        let statements = ScriptStatement::split(&script)?;
        let preferences: Vec<_> = statements.iter().map(|statement| self.preference(statement)).collect();
        let destinations = self.destinations(&statements, &preferences)?;
        let client = self.server.connect().await?;
        // A single statement stays in the pool, where a read can be retried.
        let session = if statements.len() > 1 { Some(client.session().await?) } else { None };
        for (at, ((statement, preference), destination)) in
            statements.iter().zip(&preferences).zip(destinations).enumerate()
        {
            match self.run_one(session.as_deref().unwrap_or(&client), statement, preference, destination).await {
                Ok(()) => {}
                Err(error) if session.is_none() => return Err(error),
                // A closed output is a success only if no change is left undone.
                Err(error) if error.is::<Closed>() && statements[at..].iter().all(ScriptStatement::is_query) => {
                    return Err(error);
                }
                Err(error) => {
                    return Err(
                        format!("statement {}, line {}: {}", at + 1, statement.line(), crate::worded(&*error)).into()
                    );
                }
            }
        }
        Ok(())
    }

    fn preference(&self, statement: &ScriptStatement<'_>) -> Preference {
        let name = statement.format().filter(|_| !self.output.names_format());
        let format = name.and_then(Format::of_clickhouse);
        if let (Some(name), None) = (name, &format) {
            note(format_args!("FORMAT {name} is ignored, as there is no such format here; see --format"));
        }
        for name in statement.output_settings() {
            note(format_args!("{name} reaches the server, but does not change how the result is written here"));
        }
        Preference { format, lines: statement.gives_lines() }
    }

    /// A file or a binary stream holds one result: that of the only query, or else of the last statement.
    fn destinations(&self, statements: &[ScriptStatement<'_>], preferences: &[Preference]) -> Result<Vec<Destination>> {
        let last = statements.len().checked_sub(1).ok_or("there is no statement, only comments")?;
        if preferences.iter().all(|preference| self.output.takes_more(preference)) {
            return preferences.iter().map(|preference| self.output.destination(preference)).collect();
        }
        let has_result =
            |at: &usize| statements[*at].is_query() && !matches!(preferences[*at].format, Some((Format::Null, _)));
        let written = match (0..=last).filter(has_result).collect::<Vec<_>>()[..] {
            [] => last,
            [only] => only,
            _ => return Err("the script has several queries, but --output or a binary format holds one result".into()),
        };
        let discard = || Destination::Stream(Format::Null, WriteOptions::default(), Box::new(io::sink()));
        (0..=last)
            .map(|at| if at == written { self.output.destination(&preferences[at]) } else { Ok(discard()) })
            .collect()
    }

    async fn run_one(
        &self,
        client: &Client,
        statement: &ScriptStatement<'_>,
        preference: &Preference,
        destination: Destination,
    ) -> Result {
        let (report, progress) = watch::channel(Progress::default());
        let meter = Meter::start(&self.output.verbosity, move || (*progress.borrow()).into());
        let options = self.output.read_options(preference, client.config().read_options().clone());
        let sql = if self.output.names_format() { statement.sql_for_rows() } else { statement.sql().to_owned() };
        let mut query = client.query(sql).read_options(options).on_progress(move |now| _ = report.send(*now));
        for (name, value) in &self.params {
            query = query.param(name, Parameter::typed(value));
        }
        if let Some(count) = self.connections {
            query = query.connections(count.into());
        }
        let mut batches = query.stream().await?;
        destination.write(batches.schema(), &mut batches, meter).await?;
        let summary = batches.summary();
        if let Some(limit) = summary.cut_short_by {
            note(format_args!("the query reached {limit}, so its result may be cut short"));
        }
        if summary.totals.is_some() {
            note("the totals are not written; GROUP BY ROLLUP or GROUPING SETS gives them as a row");
        }
        if summary.extremes.is_some() {
            note("the extremes are not written; select min and max for them");
        }
        Ok(())
    }
}
