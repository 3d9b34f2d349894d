//! `arrowhouse copy`

use arrowhouse::{CancelHandle, Client, CopyProgress, CopyTable};
use clap::Args;
use tokio::sync::watch;

use crate::args::{Server, config};
use crate::flags::Flags;
use crate::meter::{Meter, Verbosity, counted, note, removed};
use crate::{Result, interrupt};

#[derive(Args)]
#[command(
    after_help = "A copy that has failed can be run again. By default it passes over the partitions that have the same rows \
already, and refuses to begin if one has other rows.

Examples:
  arrowhouse copy events --to clickhouse://new-host/logs --create
  arrowhouse copy events --to clickhouse://new-host/logs --replace-where 'day >= yesterday()'"
)]
pub struct Copy {
    /// The table on the server of --url, as `table` or `database.table`
    table: String,

    /// The target's server and database. CLICKHOUSE_USER and CLICKHOUSE_PASSWORD fill in what it leaves out
    #[arg(long, value_name = "URL", env = "CLICKHOUSE_TO_URL", hide_env_values = true)]
    to: String,

    #[command(flatten)]
    options: Flags<CopyTable>,

    #[command(flatten)]
    verbosity: Verbosity,

    #[command(flatten)]
    server: Server,
}

impl Copy {
    pub async fn run(self) -> Result {
        let (source, cancel) = (self.server.connect().await?, CancelHandle::default());
        let target = Client::with_config(config(&self.to)?).await.map_err(|error| format!("--to: {error}"))?;
        let copy = self.options.apply(source.copy_table(&*self.table, &target).cancel_with(&cancel))?;
        let (report, latest) = watch::channel(CopyProgress::default());
        let meter = Meter::start(&self.verbosity, move || (*latest.borrow()).into());
        let copy = copy.on_progress(move |progress| _ = report.send(progress));
        let summary = interrupt::or_cancel(&cancel, copy.execute()).await?;
        let (copied, skipped) = (counted(summary.partitions as u64, "partition"), summary.skipped_partitions);
        let end = if summary.removed_rows == 0 { ",".into() } else { removed(summary.removed_rows) };
        meter.finish_saying(&format!("{} from {copied}, {skipped} skipped{end}", counted(summary.rows, "row")));
        if !summary.omitted_settings.is_empty() {
            let settings = summary.omitted_settings.join(", ");
            note(format_args!("the new table lacks settings that its server does not know: {settings}"));
        }
        Ok(())
    }
}
