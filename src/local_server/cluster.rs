//! Several servers that know each other.

use std::thread;

use super::config::{Ports, free_ports};
use super::keeper::Keeper;
use super::package::Package;
use super::{LocalServer, LocalServerBuilder, failed, until_ports_are_free};
use crate::Result;
use crate::error::bail;

/// The packages leave some of these with no thread. A Distributed table would then never send what it has queued.
const POOLS: [&str; 4] = ["distributed_schedule", "buffer_flush_schedule", "fetches", "common"];
/// Gathering them every second is half of what an idle server costs.
const QUIET: &str = "<asynchronous_metrics_update_period_s>60</asynchronous_metrics_update_period_s>";

/// Running servers that form the cluster `main`, each with the macros `cluster`, `shard` and `replica`.
///
/// Those of a long-term release share a ZooKeeper, which comes from Debian 12's packages. The others serve Distributed
/// tables, but have no replication and no `ON CLUSTER`.
///
/// ```no_run
/// let cluster = arrowhouse::local_server::LocalServer::builder().version("25.8").cluster(2, 2)?;
/// println!("the first of four servers is at {}", cluster.nodes()[0].url());
/// # Ok::<(), arrowhouse::Error>(())
/// ```
pub struct LocalCluster {
    nodes: Vec<LocalServer>,
    _keeper: Option<Keeper>,
}

impl LocalServerBuilder {
    /// Starts `shards` times `replicas` such servers, and blocks until they listen.
    pub fn cluster(self, shards: usize, replicas: usize) -> Result<LocalCluster> {
        LocalCluster::start(&vec![vec![self; replicas]; shards])
    }
}

impl LocalCluster {
    /// Starts the replicas of each shard, which may differ in their releases or their configuration.
    pub fn start(shards: &[Vec<LocalServerBuilder>]) -> Result<Self> {
        if shards.is_empty() || shards.iter().any(Vec::is_empty) {
            bail!(Usage, "a cluster needs a shard, and each shard a server");
        }
        until_ports_are_free(|| Self::try_start(shards))
    }

    /// The first shard's replicas, then the second's, and so on.
    pub fn nodes(&self) -> &[LocalServer] {
        &self.nodes
    }

    /// The same, to [kill](LocalServer::kill) and restart them.
    pub fn nodes_mut(&mut self) -> &mut [LocalServer] {
        &mut self.nodes
    }

    fn try_start(shards: &[Vec<LocalServerBuilder>]) -> Result<Self> {
        let count: usize = shards.iter().map(Vec::len).sum();
        let ports = free_ports(1 + 3 * count).map_err(failed("cannot find free ports"))?;
        let (keeper_port, mut own_ports) = (ports[0], ports[1..].chunks(3));
        let (mut members, mut layout, mut needs_keeper) = (Vec::new(), String::new(), false);
        for (shard, replicas) in (1..).zip(shards) {
            layout += "<shard><internal_replication>true</internal_replication>";
            for ((replica, builder), own) in (1..).zip(replicas).zip(&mut own_ports) {
                layout += &format!("<replica><host>127.0.0.1</host><port>{}</port></replica>", own[0]);
                let macros = format!("<cluster>main</cluster><shard>{shard}</shard><replica>r{replica}</replica>");
                let mut builder = builder.clone().config(format!("<macros>{macros}</macros>"));
                if Package::of(&builder.version)?.is_whole_server {
                    builder = builder.config(replication(keeper_port, own[2]));
                    needs_keeper = true;
                }
                members.push((builder, Ports { native: own[0], http: own[1] }));
            }
            layout += "</shard>";
        }
        let pools = POOLS.map(|pool| format!("<background_{pool}_pool_size>2</background_{pool}_pool_size>")).concat();
        let common = &format!("<remote_servers><main>{layout}</main></remote_servers>{pools}{QUIET}");
        let keeper = needs_keeper.then(|| Keeper::start(keeper_port)).transpose()?;
        let nodes = thread::scope(|scope| {
            let start =
                |(builder, ports): (LocalServerBuilder, _)| scope.spawn(move || builder.config(common).start_at(ports));
            let starting: Vec<_> = members.into_iter().map(start).collect();
            starting.into_iter().map(|node| node.join().expect("a start does not panic")).collect::<Result<_>>()
        })?;
        Ok(Self { nodes, _keeper: keeper })
    }
}

impl std::fmt::Debug for LocalCluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(&self.nodes).finish()
    }
}

fn replication(keeper_port: u16, interserver_port: u16) -> String {
    format!(
        "<zookeeper><node><host>127.0.0.1</host><port>{keeper_port}</port></node></zookeeper>
         <distributed_ddl><path>/clickhouse/task_queue/ddl</path></distributed_ddl>
         <interserver_listen_host>127.0.0.1</interserver_listen_host>
         <interserver_http_host>127.0.0.1</interserver_http_host>
         <interserver_http_port>{interserver_port}</interserver_http_port>"
    )
}
