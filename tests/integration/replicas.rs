//! Tables that replicate through Debian's ZooKeeper.

use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use arrowhouse::local_server::{LocalServer, LocalServerBuilder};

use crate::debian::unpacked;
use crate::support::{LONG_TERM, Scratch, free_port, scratch_on};

const PACKAGES: &str =
    "libzookeeper-java libslf4j-java libdropwizard-metrics-java libsnappy-java openjdk-17-jre-headless";
const JARS: [&str; 6] = ["zookeeper", "zookeeper-jute", "slf4j-api", "slf4j-nop", "metrics-core", "snappy-java"];
/// Runs its arguments until stdin closes, and then removes the folder that it started in.
const LEAVE_WITH_PARENT: &str = r#""$@" & read -r _; kill -9 $!; rm -r "$PWD""#;

static ZOOKEEPER_PORT: LazyLock<u16> = LazyLock::new(start_zookeeper);

/// One server of each long-term release.
static SERVERS: LazyLock<[LocalServer; 2]> =
    LazyLock::new(|| LONG_TERM.map(|release| replicating(release).start().unwrap()));

/// A server of a long-term release that uses the shared ZooKeeper.
pub fn replicating(release: &str) -> LocalServerBuilder {
    let config = format!(
        "<zookeeper><node><host>127.0.0.1</host><port>{}</port></node></zookeeper>
         <interserver_http_host>127.0.0.1</interserver_http_host>
         <interserver_http_port>{}</interserver_http_port>
         <macros><shard>1</shard><replica>{release}</replica></macros>",
        *ZOOKEEPER_PORT,
        free_port()
    );
    LocalServer::builder().version(release).config(config)
}

/// The table `t` in two databases of one server, as replicas of each other.
pub async fn replicated(release: &str, columns: &str, keys: &str) -> [Scratch; 2] {
    let server = &SERVERS[LONG_TERM.iter().position(|known| *known == release).unwrap()];
    let both = [scratch_on(server).await, scratch_on(server).await];
    for db in &both {
        let engine = format!("ReplicatedMergeTree('/tables/{}', '{}')", both[0].database, db.database);
        db.run(&format!("CREATE TABLE t ({columns}) ENGINE = {engine} {keys}")).await;
    }
    both
}

fn start_zookeeper() -> u16 {
    let (root, port) = (unpacked("debian-zookeeper", PACKAGES), free_port());
    let folder = tempfile::tempdir().unwrap().keep();
    let config = format!(
        "dataDir=data\nclientPortAddress=127.0.0.1\nclientPort={port}\nadmin.enableServer=false\nforceSync=no\n"
    );
    fs::write(folder.join("zoo.cfg"), config).unwrap();
    // The runtime's own links lead to /etc, where this copy is not.
    let runtime = fs::read_dir(root.join("usr/lib/jvm")).unwrap().map(|entry| entry.unwrap().path());
    let runtime = runtime.into_iter().find(|path| path.join("bin/java").is_file()).unwrap();
    for link in ["lib/jvm.cfg", "conf/security/java.security", "conf/logging.properties"].map(|link| runtime.join(link))
    {
        if let Ok(target) = fs::read_link(&link) {
            fs::remove_file(&link).unwrap();
            fs::copy(root.join(target.strip_prefix("/").unwrap()), link).unwrap();
        }
    }
    let jars = env::join_paths(JARS.map(|jar| root.join(format!("usr/share/java/{jar}.jar")))).unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", LEAVE_WITH_PARENT, "sh"]).arg(runtime.join("bin/java")).arg("-cp").arg(jars);
    command.args(["org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"]).current_dir(folder);
    // Its stdin stays open for as long as this process lives.
    std::mem::forget(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let is_up = |_| {
        TcpStream::connect(("127.0.0.1", port)).inspect_err(|_| std::thread::sleep(Duration::from_millis(50))).is_ok()
    };
    assert!((0..2400).any(is_up), "ZooKeeper did not start");
    port
}
