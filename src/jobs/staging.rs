//! The table that holds a job's rows until all have arrived.

use std::time::Duration;

use super::host::Host;
use super::load::Change;
use super::lock::Hold;
use super::publish::{self, Scope};
use super::scratch::Scratch;
use crate::client::catalog::{Folding, TableFacts};
use crate::client::write::tally::Tally;
use crate::client::{Purpose, TOKEN_SETTING};
use crate::error::bail;
use crate::protocol::settings::Setting;
use crate::{Client, Insert, Replace, Result, TableName};

/// Without merges, parts pile up.
const NO_MERGES: &str = "max_bytes_to_merge_at_max_space_in_pool = 0, parts_to_delay_insert = 1000000000, \
                         parts_to_throw_insert = 1000000000";
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct Staging {
    pub scratch: Scratch,
    pub target: TableFacts,
    pub(super) change: Change,
    /// What the user has named, if whole partitions are replaced.
    pub(super) scope: Scope,
    /// A copy holds its target from its start, and a load only while it publishes.
    pub(super) hold: Option<Hold>,
}

/// How a staging table differs from its target.
#[derive(Clone, Debug)]
pub(crate) struct Blueprint {
    pub engine: Option<String>,
    pub settings: String,
}

impl Blueprint {
    /// Creates a table whose parts `target` can take.
    pub(crate) async fn create(&self, client: &Client, table: &TableName, target: &TableName) -> Result<()> {
        let engine = self.engine.as_ref().map(|engine| format!(" ENGINE = {engine}")).unwrap_or_default();
        for sql in [
            format!("CREATE TABLE {table} AS {target}{engine}"),
            format!("ALTER TABLE {table} MODIFY SETTING {}", self.settings),
        ] {
            client.query(sql).allowing_any_type().execute().await?;
        }
        Ok(())
    }
}

impl Staging {
    /// Refuses what cannot be done to the target. It creates nothing yet.
    pub(crate) async fn prepare(
        client: &Client,
        settings: Vec<Setting>,
        table: &TableName,
        change: Change,
    ) -> Result<Self> {
        let host = Host::of(client, settings).await?;
        let target = TableFacts::of(&host, table).await?;
        Self::on(&host, target, change, None).await
    }

    pub(super) async fn on(host: &Host, target: TableFacts, change: Change, hold: Option<Hold>) -> Result<Self> {
        if let Some(obstacle) = publish::obstacle(host, &target) {
            bail!(Unsupported, "rows for {} cannot go through a staging table: {obstacle}", target.name);
        }
        if host.token().is_some() && (change != Change::Append || hold.is_some()) {
            bail!(Unsupported, "a replace or a copy takes no {TOKEN_SETTING}, and needs none to be run again");
        }
        publish::check(host, &target, &change).await?;
        let scratch = Scratch::beside(host, &target.name, hold.as_ref()).await?;
        Ok(Self { scratch, target, change, scope: Scope::All, hold })
    }

    pub(super) fn host(&self) -> &Host {
        &self.scratch.host
    }

    pub(crate) fn table(&self) -> TableName {
        self.scratch.table(&self.scratch.name)
    }

    pub(crate) fn blueprint(&self) -> Blueprint {
        // Two files with the same rows are both loaded.
        let mut settings = vec!["non_replicated_deduplication_window = 0"];
        settings.extend((!self.merges()).then_some(NO_MERGES));
        // A replicated table drops a part whose checksum it knows.
        settings.extend((self.target.is_replicated() && !self.deduplicates()).then_some("assign_part_uuids = 1"));
        Blueprint { engine: self.target.unreplicated_engine(), settings: settings.join(", ") }
    }

    pub(crate) async fn create(&self) -> Result<()> {
        self.blueprint().create(&self.host().client, &self.table(), &self.target.name).await
    }

    fn is_copy(&self) -> bool {
        self.hold.is_some()
    }

    /// Whether parts may merge while they arrive. A copy counts their rows, a token numbers them, and a merge that
    /// leaves no row of a partition would hide that the input has some.
    pub(super) fn merges(&self) -> bool {
        let keeps_keys =
            matches!(self.target.folding(), Folding::None | Folding::Replaces) && !self.target.has_expiry();
        keeps_keys && !self.is_copy() && self.host().token().is_none()
    }

    /// Whether a replicated target is to drop rows that it has had before, as it does for a plain insert.
    pub(super) fn deduplicates(&self) -> bool {
        self.change == Change::Append && !self.is_copy() && deduplication_is_on(self.host())
    }

    /// Keeps the staged parts as they are, so that they can be known again in the target.
    pub(super) async fn stop_merges(&self) -> Result<()> {
        let (host, table) = (self.host(), self.table());
        host.query(format!("ALTER TABLE {table} MODIFY SETTING {NO_MERGES}")).allowing_any_type().execute().await?;
        let merges = format!("SELECT result_part_name FROM system.merges WHERE {}", table.is_in("table"));
        while self.target.is_replicated() && !host.query(&merges).text_rows::<1>().await?.is_empty() {
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }

    /// The insert that fills it.
    pub(super) fn filler(&self, insert: Insert, tally: &Tally) -> Insert {
        let insert = Insert { client: self.host().caller.for_purpose(Purpose::Part), ..insert }
            .into_staging(self.table(), tally);
        // Under a token, the target folds the rows as it takes them.
        if self.folds_late() || self.host().token().is_some() {
            insert.setting("optimize_on_insert", 0)
        } else {
            insert
        }
    }

    /// Whether rows that cancel each other are staged all the same, to show what the input has rows for.
    fn folds_late(&self) -> bool {
        let needs_every_row = matches!(self.change, Change::Replace(Replace::Partitions) | Change::ReplaceWhere(_));
        needs_every_row && self.target.folding() == Folding::Cancels
    }

    /// Folds the rows that an insert would have folded, and returns which of the `staged` partitions still have some.
    pub(super) async fn fold(&self, staged: &[String]) -> Result<Vec<String>> {
        if !self.folds_late() {
            return Ok(staged.to_vec());
        }
        self.host().query(format!("OPTIMIZE TABLE {} FINAL", self.table())).without_timeout().execute().await?;
        self.host().partitions(&self.table()).await
    }
}

/// The newer setting outranks the older, unless it says to follow that.
fn deduplication_is_on(host: &Host) -> bool {
    let settings = host.settings();
    match settings.get("deduplicate_insert") {
        Some("disable") => false,
        Some("enable") => true,
        _ => settings.flag("insert_deduplicate") != Some(false),
    }
}

impl Insert {
    /// Sends the rows to a staging table instead, and counts them in `tally`.
    pub(crate) fn into_staging(self, table: TableName, tally: &Tally) -> Self {
        let has_token = self.settings().token().is_some();
        let staged = Self { table, staged: Default::default(), tally: Some(tally.clone()), ..self };
        let staged = if has_token { staged.deduplication_token("") } else { staged };
        staged.setting("async_insert", 0)
    }
}
