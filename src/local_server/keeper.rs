//! The ZooKeeper of a cluster. ClickHouse's packages are built without a keeper of their own.

use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::{env, fs, io};

use super::debian::debian_packages;
use super::engine::{log_file, wait_until};
use super::home::Home;
use super::{failed, no_python, python};
use crate::Result;

const PACKAGES: &str =
    "libzookeeper-java libslf4j-java libdropwizard-metrics-java libsnappy-java openjdk-17-jre-headless";
const JARS: [&str; 6] = ["zookeeper", "zookeeper-jute", "slf4j-api", "slf4j-nop", "metrics-core", "snappy-java"];
/// Runs its arguments until the parent's end of stdin closes.
const LEAVE_WITH_PARENT: &str = "
import os, subprocess, sys, threading
child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
threading.Thread(target=lambda: (os.read(0, 1), child.kill()), daemon=True).start()
os._exit(child.wait())
";

pub(super) struct Keeper {
    process: Child,
    _home: Home,
}

impl Keeper {
    pub(super) fn start(port: u16) -> Result<Self> {
        let (root, home) = (debian_packages("debian-zookeeper", PACKAGES)?, Home::new()?);
        let address = format!("clientPortAddress=127.0.0.1\nclientPort={port}");
        home.write("zoo.cfg", &format!("dataDir=data\n{address}\nadmin.enableServer=false\nforceSync=no\n"))?;
        let java = java(&root).map_err(failed("cannot set up Java"))?;
        let jars = JARS.map(|jar| root.join(format!("usr/share/java/{jar}.jar")));
        let process = python(LEAVE_WITH_PARENT)
            .arg(java)
            .args(["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-cp"])
            .arg(env::join_paths(jars).map_err(io::Error::other).map_err(failed(root.display()))?)
            .args(["org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"])
            .current_dir(home.path())
            .stdin(Stdio::piped())
            .stdout(home.lease()?)
            .stderr(log_file(&home)?)
            .spawn();
        let mut process = process.map_err(no_python)?;
        wait_until(&mut process, home.path(), || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok())?;
        Ok(Self { process, _home: home })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // Waiting closes its stdin.
        let _ = self.process.wait();
    }
}

/// The runtime's own links lead to /etc, where this copy is not.
fn java(root: &Path) -> io::Result<PathBuf> {
    let mut runtimes = fs::read_dir(root.join("usr/lib/jvm"))?.flatten().map(|entry| entry.path());
    let runtime = runtimes.find(|path| path.join("bin/java").is_file()).ok_or(io::ErrorKind::NotFound)?;
    for link in ["lib/jvm.cfg", "conf/security/java.security", "conf/logging.properties"] {
        let link = runtime.join(link);
        let Ok(target) = fs::read_link(&link) else { continue };
        if let Ok(within) = target.strip_prefix("/etc") {
            // By a rename, since another keeper may be starting.
            let fresh = link.with_extension(uuid::Uuid::new_v4().to_string());
            fs::copy(root.join("etc").join(within), &fresh)?;
            fs::rename(fresh, link)?;
        }
    }
    Ok(runtime.join("bin/java"))
}
