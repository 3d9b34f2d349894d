//! Writes and jobs on shards and replicas. Each node's own answer over HTTP is the witness.

mod cloud;
mod hosts;
mod inserts;
#[cfg(feature = "cli-lite")]
mod new_columns;
mod staged;

use std::sync::OnceLock;

use arrowhouse::local_server::LocalCluster;
use tokio::net::{TcpListener, TcpStream};

use crate::nodes::Nodes;
use crate::support::{LONG_TERM, with_users};

/// Two shards of two replicas.
async fn four_nodes(release: &str) -> Nodes {
    static CLUSTERS: [OnceLock<LocalCluster>; 2] = [const { OnceLock::new() }; 2];
    let position = LONG_TERM.iter().position(|known| *known == release).unwrap();
    Nodes::of(CLUSTERS[position].get_or_init(|| with_users(release).cluster(2, 2).unwrap())).await
}

impl Nodes {
    /// The engine of the table `name`, whose replicas are those of each shard.
    fn replicated(&self, name: &str) -> String {
        format!("ReplicatedMergeTree('/tables/{{shard}}/{}/{name}', '{{replica}}')", self.database)
    }

    /// The first shard's replicas, in this order.
    fn url_of(&self, nodes: [usize; 2], options: &str) -> String {
        let hosts = nodes.map(|node| format!("127.0.0.1:{}", self.0[node].server.port()));
        format!("clickhouse://{}/{}?{options}", hosts.join(","), self.database)
    }

    /// An address that hands each connection to the next replica of the first shard.
    async fn balanced(&self) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("clickhouse://{}/{}", listener.local_addr().unwrap(), self.database);
        let mut ports = [0, 1].map(|node| self.0[node].server.port()).into_iter().cycle();
        tokio::spawn(async move {
            while let (Ok((mut client, _)), Some(port)) = (listener.accept().await, ports.next()) {
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
                    client.set_nodelay(true).and(server.set_nodelay(true))?;
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        });
        url
    }

    /// Makes a Replicated database on the first `count` nodes, and returns its name.
    async fn replicated_database(&self, count: usize) -> String {
        let name = format!("{}_replicated", self.database);
        for node in &self.0[..count] {
            node.run(&format!("CREATE DATABASE {name} ENGINE = Replicated('/{name}', '{{shard}}', '{{replica}}')"))
                .await;
        }
        name
    }
}

/// The SQL for the sorted values of `n`.
fn values(table: &str) -> String {
    format!("SELECT arraySort(groupArray(n)) FROM {table}")
}
