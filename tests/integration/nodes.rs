//! The shared clusters, and a database on every node for each test.
#![allow(dead_code, reason = "each set of features uses its own part")]

use std::sync::OnceLock;

use arrowhouse::local_server::LocalCluster;

use crate::support::{LONG_TERM, NEWEST, Scratch, scratch_named, scratch_on, with_users};

/// Two shards of one server each, with the users of the shared servers.
pub fn two_shards(release: &str) -> &'static LocalCluster {
    static CLUSTERS: [OnceLock<LocalCluster>; 3] = [const { OnceLock::new() }; 3];
    let position = [NEWEST].iter().chain(&LONG_TERM).position(|known| *known == release).expect("a tested release");
    CLUSTERS[position].get_or_init(|| with_users(release).cluster(2, 1).unwrap())
}

/// One database on each node of a cluster. It stands for the first node's.
pub struct Nodes(pub Vec<Scratch>);

impl Nodes {
    pub async fn of(cluster: &'static LocalCluster) -> Self {
        let mut nodes = vec![scratch_on(&cluster.nodes()[0]).await];
        for server in &cluster.nodes()[1..] {
            nodes.push(scratch_named(server, nodes[0].database.clone()).await);
        }
        Self(nodes)
    }

    /// Each node's own answer.
    pub async fn everywhere(&self, sql: &str) -> Vec<String> {
        let mut answers = Vec::new();
        for node in &self.0 {
            answers.push(node.text(sql).await);
        }
        answers
    }

    /// Creates `NAME_part` from a `definition` such as `(n Int64) ENGINE = …`, and the Distributed table `NAME` over it.
    pub async fn spread(&self, name: &str, definition: &str, sharding_key: &str) {
        self.everywhere(&format!("CREATE TABLE {name}_part {definition}")).await;
        let engine = format!("Distributed(main, {}, {name}_part, {sharding_key})", self.database);
        self.everywhere(&format!("CREATE TABLE {name} AS {name}_part ENGINE = {engine}")).await;
    }
}

impl std::ops::Deref for Nodes {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0[0]
    }
}
