//! Tables that replicate within one server.

use std::sync::LazyLock;

use arrowhouse::local_server::{LocalCluster, LocalServer};

use crate::support::{LONG_TERM, Scratch, scratch_on};

/// One server of each long-term release, with a keeper.
static SERVERS: LazyLock<LocalCluster> = LazyLock::new(|| {
    LocalCluster::start(&LONG_TERM.map(|release| vec![LocalServer::builder().version(release)])).unwrap()
});

/// The table `t` in two databases of one server, as replicas of each other.
pub async fn replicated(release: &str, columns: &str, keys: &str) -> [Scratch; 2] {
    let server = &SERVERS.nodes()[LONG_TERM.iter().position(|known| *known == release).unwrap()];
    let both = [scratch_on(server).await, scratch_on(server).await];
    for db in &both {
        let engine = format!("ReplicatedMergeTree('/tables/{}', '{}')", both[0].database, db.database);
        db.run(&format!("CREATE TABLE t ({columns}) ENGINE = {engine} {keys}")).await;
    }
    both
}
