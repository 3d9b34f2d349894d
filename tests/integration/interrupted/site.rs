//! The tables of one run, which are made, changed and read over HTTP.

use std::thread::sleep;
use std::time::Instant;

use arrowhouse::local_server::LocalServer;

use super::case::{Case, Fault, Input, Meddling, Nodes, Verb};
use super::model::{Engine, KEYS_IN_PARTITION, Row, Table};
use super::{Checked, DEADLINE, POLL, ensure};
use crate::support::http;

const COLUMNS: &str = "key UInt8, value Int32, sign Int8";
const WINDOW: &str = "SETTINGS non_replicated_deduplication_window = 100";
pub const SOURCE: &str = "source";
pub const RIVAL_SOURCE: &str = "rival_source";

pub struct Site<'a> {
    /// The job connects to the first.
    pub servers: &'a mut [LocalServer],
    pub case: &'a Case,
    /// Holds only the target, `t`, and what jobs leave there.
    pub database: String,
    /// Holds the sources, the view and the second replica.
    pub aside: String,
}

impl<'a> Site<'a> {
    pub fn create(servers: &'a mut [LocalServer], case: &'a Case, name: &str) -> Checked<Self> {
        let database = format!("{name}_{}", case.seed);
        let site = Self { servers, case, aside: format!("{database}_aside"), database };
        for database in [&site.database, &site.aside] {
            for server in &*site.servers {
                http(server, "default", format!("CREATE DATABASE {database}"))?;
            }
        }
        site.create_target(site.stored(), "{replica}")?;
        if case.nodes != Nodes::One {
            let engine = format!("Distributed(main, {}, part, intDiv(key, 2))", site.database);
            site.everywhere(&format!("CREATE TABLE t AS part ENGINE = {engine}"))?;
        }
        if case.has_second_replica {
            site.create_target(&format!("{}.replica", site.aside), "second")?;
        }
        case.old.iter().try_for_each(|part| site.insert("t", part))?;
        if case.verb == Verb::Copy {
            site.create_source(SOURCE, &case.input)?;
        }
        if let (Verb::Copy, Fault::OtherJob(input)) = (case.verb, &case.fault) {
            site.create_source(RIVAL_SOURCE, input)?;
        }
        if case.has_view {
            site.add_view()?;
        }
        Ok(site)
    }

    pub fn port(&self) -> u16 {
        self.servers[0].port()
    }

    /// The table that has the target's rows on each server.
    fn stored(&self) -> &'static str {
        if self.case.nodes == Nodes::One { "t" } else { "part" }
    }

    fn create_target(&self, name: &str, replica: &str) -> Checked {
        let table = self.case.table;
        let (family, argument) = family_and_argument(table.engine);
        let engine = match table.is_replicated {
            true => {
                let separator = if argument.is_empty() { "" } else { ", " };
                format!("Replicated{family}('/tables/{{shard}}/{}', '{replica}'{separator}{argument})", self.database)
            }
            false => engine_sql(table.engine),
        };
        let needs_window = table.deduplicates && !table.is_replicated;
        let settings = if needs_window { WINDOW } else { "" };
        self.everywhere(&format!("CREATE TABLE {name} ({COLUMNS}) ENGINE = {engine} {} {settings}", keys_sql(table)))
            .map(drop)
    }

    /// It never merges, so that a copy meets each part.
    fn create_source(&self, name: &str, input: &Input) -> Checked {
        let name = format!("{}.{name}", self.aside);
        let settings = "SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1";
        self.run(&format!("CREATE TABLE {name} ({COLUMNS}) {} {settings}", self.unreplicated_engine()))?;
        input.iter().try_for_each(|part| self.insert(&name, part))
    }

    fn unreplicated_engine(&self) -> String {
        format!("ENGINE = {} {}", engine_sql(self.case.table.engine), keys_sql(self.case.table))
    }

    pub fn insert(&self, table: &str, rows: &[Row]) -> Checked {
        let values: Vec<_> = rows.iter().map(|row| format!("{row:?}")).collect();
        // A fresh token keeps each release from dropping a part that is like an earlier one.
        let settings = format!("SETTINGS optimize_on_insert = 0, insert_deduplication_token = '{}'", fastrand::u64(..));
        self.run(&format!("INSERT INTO {table} (key, value, sign) {settings} VALUES {}", values.join(",")))?;
        self.sync()
    }

    /// A read of a Distributed table may go to any replica.
    fn sync(&self) -> Checked {
        match self.case.nodes {
            Nodes::ReplicatedShards => self.everywhere("SYSTEM SYNC REPLICA part LIGHTWEIGHT").map(drop),
            _ => Ok(()),
        }
    }

    pub fn add_view(&self) -> Checked {
        let settings = if self.case.view_deduplicates { WINDOW } else { "" };
        let view = format!("{}.view {} {settings}", self.aside, self.unreplicated_engine());
        self.run(&format!("CREATE MATERIALIZED VIEW IF NOT EXISTS {view} AS SELECT * FROM {}.t", self.database))
    }

    pub fn drop_view(&self) -> Checked {
        self.run(&format!("DROP VIEW {}.view", self.aside))
    }

    pub fn meddle(&self, meddling: Meddling) -> Checked {
        let stored = self.stored();
        let on_cluster = if self.case.nodes == Nodes::One { "" } else { "ON CLUSTER main" };
        let add_column = |table| {
            self.run(&format!("ALTER TABLE {table} {on_cluster} ADD COLUMN IF NOT EXISTS added UInt8 DEFAULT 7"))
        };
        match meddling {
            Meddling::Optimize => self.run(&format!("OPTIMIZE TABLE {stored} {on_cluster} FINAL")),
            Meddling::Truncate => self.run(&format!("TRUNCATE TABLE {stored} {on_cluster}")),
            Meddling::AddColumn => [stored, "t"].into_iter().try_for_each(add_column).and_then(|()| self.settle()),
            Meddling::AddView => self.add_view(),
        }
    }

    pub fn restart(&mut self, server: usize) -> Checked {
        self.servers[server].restart().map_err(|error| error.to_string())?;
        // A replica takes no writes until it has its session again.
        self.wait_for_none(&format!("system.replicas WHERE database LIKE '{}%' AND is_readonly", self.database))
    }

    /// Waits until the server has finished whatever a dead job began.
    pub fn settle(&self) -> Checked {
        self.wait_for_none("system.processes WHERE current_database = currentDatabase() AND interface = 1")?;
        if self.case.nodes != Nodes::One {
            // It takes its turn in the queue.
            self.run(&format!("DROP TABLE IF EXISTS {}.nothing ON CLUSTER main", self.database))?;
        }
        self.wait_for_none("system.mutations WHERE database = currentDatabase() AND NOT is_done")?;
        self.wait_for_none("system.replication_queue WHERE database = currentDatabase() AND table IN ('t', 'part')")
    }

    fn wait_for_none(&self, rows: &str) -> Checked {
        let started = Instant::now();
        while self.everywhere(&format!("SELECT count() FROM {rows}"))?.iter().any(|count| count != "0") {
            ensure!(started.elapsed() < DEADLINE, "there are still rows in {rows}");
            sleep(POLL * 5);
        }
        Ok(())
    }

    /// The target's visible rows, sorted.
    pub fn rows(&self) -> Checked<Vec<Row>> {
        self.sync()?;
        self.rows_of("t")
    }

    /// Checks that the view has had each row of the input once.
    pub fn expect_input_in_view(&self) -> Checked {
        let found = self.rows_of(&format!("{}.view", self.aside))?;
        let expected = self.case.table.engine.visible(&self.case.input.concat());
        ensure!(found == expected, "the view has {found:?}, and should have {expected:?}");
        Ok(())
    }

    fn rows_of(&self, table: &str) -> Checked<Vec<Row>> {
        let modifier = if self.case.table.engine == Engine::Plain { "" } else { "FINAL" };
        let text = self.text(&format!("SELECT key, value, sign FROM {table} {modifier} ORDER BY ALL"))?;
        let row = |line: &str| {
            let cells: Vec<_> = line.split('\t').collect();
            Row { key: cells[0].parse().unwrap(), value: cells[1].parse().unwrap(), sign: cells[2].parse().unwrap() }
        };
        // On 26.11, FINAL shows a sum of zero until a merge removes it. No other row has that value.
        Ok(text.lines().map(row).filter(|row| row.value != 0).collect())
    }

    /// Whether a job has made a staging table, and no row has reached that yet.
    pub fn is_about_to_load(&self) -> Checked<bool> {
        let parts =
            self.everywhere("SELECT name FROM system.parts WHERE database = currentDatabase() AND table LIKE '\\_%'")?;
        Ok(parts.concat().is_empty() && !self.other_tables()?.is_empty())
    }

    pub fn other_tables(&self) -> Checked<String> {
        let others = format!("database = currentDatabase() AND name NOT IN ('t', '{}')", self.stored());
        Ok(self.everywhere(&format!("SELECT name FROM system.tables WHERE {others}"))?.concat())
    }

    /// Checks all that a finished job leaves.
    pub fn expect(&self, expected: &[Row]) -> Checked {
        self.expect_rows(expected)?;
        let left = self.other_tables()?;
        ensure!(left.is_empty(), "{left} is left");
        Ok(())
    }

    pub fn expect_rows(&self, expected: &[Row]) -> Checked {
        let found = self.rows()?;
        ensure!(found == expected, "the table has {found:?}, and should have {expected:?}");
        if self.case.table.engine == Engine::Collapsing {
            // FINAL would hide these.
            let doubled = self.text("SELECT key FROM t GROUP BY key HAVING abs(sum(sign)) > 1")?;
            ensure!(doubled.is_empty(), "these keys have a row twice: {doubled:?}");
        }
        if self.case.has_second_replica {
            let replica = format!("{}.replica", self.aside);
            self.run(&format!("SYSTEM SYNC REPLICA {replica}"))?;
            let found = self.rows_of(&replica)?;
            ensure!(found == expected, "the second replica has {found:?}, and should have {expected:?}");
        }
        Ok(())
    }

    /// The statements that the server has logged for this run. A crash loses the last few.
    pub fn log(&self) -> Checked<String> {
        self.run("SYSTEM FLUSH LOGS")?;
        self.text(
            "SELECT event_time_microseconds, port, exception_code, query FROM system.query_log
             WHERE current_database = currentDatabase() AND type != 'QueryStart' ORDER BY event_time_microseconds
             FORMAT TSVRaw",
        )
    }

    fn run(&self, sql: &str) -> Checked {
        self.text(sql).map(drop)
    }

    fn text(&self, sql: &str) -> Checked<String> {
        self.text_on(&self.servers[0], sql)
    }

    fn everywhere(&self, sql: &str) -> Checked<Vec<String>> {
        self.servers.iter().map(|server| self.text_on(server, sql)).collect()
    }

    fn text_on(&self, server: &LocalServer, sql: &str) -> Checked<String> {
        let reply = http(server, &self.database, sql).map_err(|error| format!("{sql}: {error}"))?;
        Ok(String::from_utf8_lossy(&reply).trim_end().to_owned())
    }
}

/// Each table that stays would slow the server's restarts.
impl Drop for Site<'_> {
    fn drop(&mut self) {
        for database in [&self.aside, &self.database] {
            for server in &*self.servers {
                let _ = http(server, "default", format!("DROP DATABASE {database}"));
            }
        }
    }
}

fn family_and_argument(engine: Engine) -> (&'static str, &'static str) {
    match engine {
        Engine::Plain => ("MergeTree", ""),
        Engine::Replacing => ("ReplacingMergeTree", ""),
        Engine::Summing => ("SummingMergeTree", "value"),
        Engine::Collapsing => ("CollapsingMergeTree", "sign"),
    }
}

pub fn engine_sql(engine: Engine) -> String {
    let (family, argument) = family_and_argument(engine);
    format!("{family}({argument})")
}

pub fn partition_key(table: Table) -> Option<String> {
    table.is_partitioned.then(|| format!("intDiv(key, {KEYS_IN_PARTITION})"))
}

fn keys_sql(table: Table) -> String {
    let partitioning = partition_key(table).map(|key| format!("PARTITION BY {key}"));
    format!("{} ORDER BY key", partitioning.unwrap_or_default())
}
