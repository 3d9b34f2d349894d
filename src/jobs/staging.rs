//! The table that holds a job's rows until all have arrived.

use std::time::Duration;

use super::host::Host;
use super::load::Change;
use super::lock::Hold;
use super::publish::{self, Scope};
use super::scratch::Scratch;
use crate::client::catalog::{Folding, TableFacts};
use crate::client::write::tally::Tally;
use crate::client::{Layout, Purpose, TOKEN_SETTING, WAITING_FOR_SHARDS};
use crate::error::bail;
use crate::protocol::settings::Setting;
use crate::{Client, Insert, Query, Replace, Result, TableName};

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
    /// Whether a replicated target is to drop rows that it has had before, as it does for a small plain insert.
    pub(super) deduplicates: bool,
}

/// How a staging table differs from its target.
#[derive(Clone, Debug)]
pub(crate) struct Blueprint {
    pub engine: Option<String>,
    pub settings: String,
}

impl Blueprint {
    /// Creates a table whose parts `target` can take. `table` is as a `CREATE` names it.
    pub(crate) async fn create(&self, query: impl Fn(String) -> Query, table: &str, target: &TableName) -> Result<()> {
        let engine = self.engine.as_ref().map(|engine| format!(" ENGINE = {engine}")).unwrap_or_default();
        query(format!("CREATE TABLE {table} AS {target}{engine}")).define().await?;
        if !self.settings.is_empty() {
            query(format!("ALTER TABLE {table} MODIFY SETTING {}", self.settings)).define().await?;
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
        let (host, target) = host.reaching(target).await?;
        if change != Change::Append {
            host.deliver_queued(&target).await?;
        }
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
        let is_plain_append = change == Change::Append && hold.is_none() && host.shards.is_none();
        let deduplicates = is_plain_append && deduplication_is_on(host) && !may_have_lost_rows(host, &target).await;
        Ok(Self { scratch, target, change, scope: Scope::All, hold, deduplicates })
    }

    pub(super) fn host(&self) -> &Host {
        &self.scratch.host
    }

    pub(crate) fn table(&self) -> TableName {
        self.scratch.table(&self.scratch.name)
    }

    pub(crate) fn blueprint(&self) -> Blueprint {
        let (target, engine) = (&self.target, self.target.engine_parts());
        let name = match engine.keeper {
            None => None,
            // Cloud gives each table its own place.
            Some(_) if !target.is_replicated() => None,
            Some(_) if !target.has_local_database() => Some(engine.replicated()),
            // Any one replica of a shard may be the one that publishes.
            Some(_) if self.host().shards.is_some() => Some(engine.replicated_beside(&self.scratch.name)),
            Some(_) => Some(engine.unreplicated()),
        };
        let mut settings = Vec::new();
        // Two files with the same rows are both loaded.
        settings.extend((!self.is_replicated()).then_some("non_replicated_deduplication_window = 0"));
        settings.extend((!self.merges()).then_some(NO_MERGES));
        // A replicated table drops a part whose checksum it knows.
        settings.extend((target.shares_parts() && !self.deduplicates).then_some("assign_part_uuids = 1"));
        Blueprint { engine: name.map(|name| name + engine.clauses), settings: settings.join(", ") }
    }

    /// Whether an executor can create it from its [blueprint](Self::blueprint) alone.
    #[cfg(feature = "ballista")]
    pub(crate) fn is_like_its_target(&self) -> bool {
        self.host().shards.is_none() && !self.is_flat()
    }

    /// Rows under a token are inserted in the order of their arrival. The target's own engine may not show that.
    fn is_flat(&self) -> bool {
        self.host().token().is_some() && (!self.target.is_merge_tree() || !self.target.has_local_database())
    }

    /// Whether the staging table itself has replicas.
    fn is_replicated(&self) -> bool {
        let target = &self.target;
        target.shares_parts()
            && (self.host().shards.is_some() || !target.has_local_database() || !target.is_replicated())
    }

    pub(crate) async fn create(&self) -> Result<()> {
        let (host, table) = (self.host(), self.table());
        let create = async |definition: String| {
            let sql = format!("CREATE TABLE {} {definition}", host.everywhere(&table));
            host.query(sql).define().await
        };
        if self.is_flat() {
            let engine = Layout::default().engine_for(&table, |sql| host.query(sql)).await?;
            return create(format!("({}) ENGINE = {engine} ORDER BY () SETTINGS {NO_MERGES}", self.target.layout().0))
                .await;
        }
        let (part, like) = (host.stored(&table), host.stored(&self.target.name));
        self.blueprint().create(|sql| host.query(sql), &host.everywhere(&part), &like).await?;
        match &host.shards {
            Some(shards) => create(shards.front_of(&part)).await,
            None => Ok(()),
        }
    }

    /// Waits until every replica that may be asked has all the staged rows.
    pub(super) async fn catch_up(&self) -> Result<()> {
        if self.is_replicated() && self.host().shards.is_some() {
            self.host().sync(&self.table()).await
        } else {
            Ok(())
        }
    }

    fn is_copy(&self) -> bool {
        self.hold.is_some()
    }

    /// Whether parts may merge while they arrive. A copy counts their rows, a token numbers them, and a merge that
    /// leaves no row of a partition would hide that the input has some. On other servers they cannot be stopped in time.
    pub(super) fn merges(&self) -> bool {
        let keeps_keys =
            matches!(self.target.folding(), Folding::None | Folding::Replaces) && !self.target.has_expiry();
        let host = self.host();
        keeps_keys && !self.is_copy() && !self.is_replicated() && host.token().is_none() && host.shards.is_none()
    }

    /// Keeps the staged parts as they are, so that they can be known again in the target.
    pub(super) async fn stop_merges(&self) -> Result<()> {
        let (host, table) = (self.host(), self.table());
        host.query(format!("ALTER TABLE {table} MODIFY SETTING {NO_MERGES}")).define().await?;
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
        let (host, table) = (self.host(), self.table());
        let merge = format!("OPTIMIZE TABLE {}{} FINAL", host.stored(&table), host.on_cluster());
        host.query(merge).without_timeout().execute().await?;
        host.partitions(&table).await
    }
}

/// A table still knows the parts whose rows a mutation has deleted.
async fn may_have_lost_rows(host: &Host, target: &TableFacts) -> bool {
    let mutations = format!("SELECT toString(count()) FROM system.mutations WHERE {}", target.name.is_in("table"));
    target.shares_parts() && host.query(mutations).numbers().await.is_ok_and(|[count]| count > 0)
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
        let mut staged = staged.among_others().setting("async_insert", 0);
        staged.request.settings.extend(WAITING_FOR_SHARDS.map(|name| Setting::optional(name, 1)));
        staged
    }
}
