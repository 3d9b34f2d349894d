//! Creates the target as the source was created.

use super::CopyTable;
use super::plan::End;
use crate::Result;
use crate::client::catalog::replicas::database_engine;
use crate::client::catalog::{TableFacts, TableLookup};
use crate::client::{Layout, is_merge_tree, without_key};
use crate::error::{bail, error};
use crate::jobs::host::Host;
use crate::sql::clauses;
use crate::sql::tokens::{tokens, trimmed};

/// Returns the settings that the target's server does not know, and that the table therefore lacks.
pub(super) async fn create(from: &End, target: &Host, copy: &CopyTable) -> Result<Vec<String>> {
    let End { table: source, storing, .. } = from;
    let (name, layout) = (&copy.target_table, &copy.layout);
    if TableLookup::named(name).one(&[], |sql| target.query(sql)).await?.is_some() {
        return Ok(Vec::new());
    }
    // With any other engine, the new table would be a second door to the same rows.
    if !source.holds_rows() && layout.engine.is_none() {
        bail!(
            Unsupported,
            "{} is a {} and has no rows of its own",
            source.name,
            source.engine;
            "name the target's <engine>, or create the target first"
        );
    }
    let unreadable = || error!(Unsupported, "the server does not show the definition of {}", source.name);
    let (_, columns, rest) = clauses::call(&source.definition).ok_or_else(unreadable)?;
    let comment = rest.split_once(&source.engine_clause).filter(|_| source.holds_rows()).map_or("", |(_, rest)| rest);
    let rest = format!(" ENGINE = {}{comment}", engine_clause(storing, target, copy).await?);
    let (rest, omitted) = match storing.is_merge_tree() && rest.contains(storing.engine_parts().clauses) {
        true => with_settings(&rest, &target.query("SELECT name FROM system.merge_tree_settings").text_rows().await?),
        false => (rest, Vec::new()),
    };
    let sql = format!("CREATE TABLE IF NOT EXISTS {name}{} ({columns}){rest}", layout.on_cluster());
    target.query(sql).define().await?;
    Ok(omitted)
}

/// The engine with its keys and settings.
async fn engine_clause(source: &TableFacts, target: &Host, copy: &CopyTable) -> Result<String> {
    let (name, own) = (&copy.target_table, source.engine_parts());
    let engine = match &copy.layout.engine {
        Some(engine) => engine.clone(),
        None if !source.is_merge_tree() => return Ok(source.engine_clause.clone()),
        // Such a database chooses the path itself, and only Cloud has shared storage.
        None => match database_engine(name, |sql| target.query(sql)).await?.as_str() {
            "Replicated" | "Shared" => own.unreplicated(),
            _ if source.shares_parts() && !source.is_replicated() => own.unreplicated(),
            _ => return Ok(source.engine_clause.clone()),
        },
    };
    let words = tokens(&engine);
    let is_whole = words.iter().any(|word| word.depth == 0 && word.is_any(&["ORDER", "PRIMARY"]));
    // What follows the engine's name and its arguments.
    let end = words.iter().skip(1).find(|word| word.depth == 0 && word.name().is_some()).map(|word| word.span.start);
    let (head, given) = engine.split_at(end.unwrap_or(engine.len()));
    let head =
        Layout { engine: Some(head.into()), ..Layout::default() }.engine_for(name, |sql| target.query(sql)).await?;
    let keys = match is_merge_tree(&head) && !is_whole {
        true if !given.is_empty() => bail!(Usage, "an engine that has further clauses needs its ORDER BY too"),
        true if source.is_merge_tree() => own.clauses,
        true => without_key(&head)?,
        false => "",
    };
    Ok(format!("{head} {}{keys}", trimmed(given)))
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
