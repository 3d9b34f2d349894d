//! Creates the target as the source was created.

use crate::Result;
use crate::client::TableName;
use crate::client::catalog::{TableFacts, TableLookup};
use crate::error::{bail, error};
use crate::jobs::host::Host;
use crate::sql::clauses;

/// Returns the settings that the target's server does not know, and that the table therefore lacks.
pub(super) async fn create(source: &TableFacts, target: &Host, name: &TableName) -> Result<Vec<String>> {
    if TableLookup::named(name).one(&[], |sql| target.query(sql)).await?.is_some() {
        return Ok(Vec::new());
    }
    // With any other engine, the new table would be a second door to the same rows.
    if !source.holds_rows() {
        bail!(
            Unsupported,
            "{} is a {} and has no rows of its own, so create the target first",
            source.name,
            source.engine
        );
    }
    let unreadable = || error!(Unsupported, "the server does not show the definition of {}", source.name);
    let (_, columns, rest) = clauses::call(&source.definition).ok_or_else(unreadable)?;
    let (rest, omitted) = match source.is_merge_tree() {
        true => with_settings(rest, &target.query("SELECT name FROM system.merge_tree_settings").text_rows().await?),
        false => (rest.to_owned(), Vec::new()),
    };
    target.query(format!("CREATE TABLE IF NOT EXISTS {name} ({columns}){rest}")).allowing_any_type().execute().await?;
    Ok(omitted)
}

/// Keeps the `known` settings of `ENGINE = … SETTINGS a = 1, b = 2 COMMENT '…'`, and returns the others too.
fn with_settings(clauses: &str, known: &[[String; 1]]) -> (String, Vec<String>) {
    let [engine, rest] = clauses::split(clauses, " SETTINGS ")[..] else { return (clauses.to_owned(), Vec::new()) };
    let settings = clauses::split(rest, " COMMENT ")[0];
    let is_known = |setting: &&str| known.iter().any(|[name]| setting.split(" = ").next() == Some(name));
    let (kept, omitted): (Vec<_>, Vec<_>) = clauses::split(settings, ", ").into_iter().partition(is_known);
    let kept = if kept.is_empty() { String::new() } else { format!(" SETTINGS {}", kept.join(", ")) };
    (format!("{engine}{kept}{}", &rest[settings.len()..]), omitted.into_iter().map(str::to_owned).collect())
}

/// Rows that are copied from one replica to another would be in both twice.
pub(super) async fn refuse_replicas(ends: [(&Host, &TableFacts); 2]) -> Result<()> {
    let mut replicas = Vec::new();
    for (host, table) in ends.into_iter().filter(|(_, table)| table.is_replicated()) {
        let all = "arrayStringConcat(arraySort(mapKeys(replica_is_active)), '/')";
        let sql = format!(
            "SELECT zookeeper_path, {all}, replica_name FROM system.replicas WHERE {}",
            table.name.is_in("table")
        );
        replicas.extend(host.query(sql).text_rows().await?);
    }
    match &replicas[..] {
        [[path, all, own], [other_path, others, other]] if path == other_path && all == others && own != other => {
            bail!(
                Usage,
                "the source and the target are replicas of each other, at {path}, so they share their rows already"
            )
        }
        _ => Ok(()),
    }
}
