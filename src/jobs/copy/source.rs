//! The replica that a copy reads.

use std::time::{Duration, Instant};

use crate::client::catalog::TableFacts;
use crate::error::bail;
use crate::error::code::ACCESS_DENIED;
use crate::jobs::host::Host;
use crate::{Client, Result, TableName};

const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(100);

/// One that has all the rows which the table has by now.
pub(super) async fn current_replica(client: &Client, table: &TableName) -> Result<(Host, TableFacts)> {
    let mut host = Host::on(client.on_one_server().await?, Vec::new());
    let facts = TableFacts::of(&host, table).await?;
    if !facts.is_replicated() {
        facts.catch_up(&host).await.inspect_err(|error| tracing::debug!(%error, "not caught up")).ok();
        return Ok((host, facts));
    }
    let (began, started) = (host.now().await?, Instant::now());
    let patience =
        host.settings().limit("receive_timeout").map_or(PATIENCE, |it| PATIENCE.min(Duration::from_secs(it as u64)));
    let mut tries = 0;
    while is_behind(&host, &facts.name, began).await? {
        if started.elapsed() > patience {
            bail!(Timeout, "timed out: no replica of {} at this address has fetched all of its rows", facts.name);
        }
        tokio::time::sleep(PAUSE).await;
        host = Host::on(client.on_server_at(tries).await?, Vec::new());
        tries += 1;
    }
    let facts = if tries == 0 { facts } else { TableFacts::of(&host, &facts.name).await? };
    Ok((host, facts))
}

/// A replica that has lost its keeper cannot tell, and may be all that is left to copy.
async fn is_behind(host: &Host, table: &TableName, time: u64) -> Result<bool> {
    let own = table.is_in("table");
    let unread = "NOT is_readonly AND log_max_index > 0 AND log_pointer <= log_max_index";
    let queued = "type IN ('GET_PART', 'ATTACH_PART', 'REPLACE_RANGE', 'DROP_RANGE')";
    // In this order, since reading the log is what fills the queue.
    for sql in [
        format!("SELECT toString(countIf({unread})) FROM system.replicas WHERE {own}"),
        format!(
            "SELECT toString(count()) FROM system.replication_queue WHERE {own} AND {queued} AND create_time <= {time}"
        ),
    ] {
        match host.query(sql).numbers().await {
            Err(error) if error.code() == Some(ACCESS_DENIED) => tracing::warn!("{table} may lag unseen: {error}"),
            Ok([0]) => {}
            outcome => return outcome.map(|_| true),
        }
    }
    Ok(false)
}
