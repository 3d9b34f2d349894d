//! ClickHouse 18.16, from Debian 12's packages.

use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use arrowhouse::local_server::debian_packages;
use tempfile::TempDir;

use crate::support::free_port;

pub struct DebianServer {
    pub port: u16,
    process: Child,
    _folder: TempDir,
}

impl DebianServer {
    pub fn start() -> Self {
        static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
            debian_packages("debian-clickhouse-18.16", "clickhouse-server clickhouse-common").unwrap()
        });
        let (root, folder) = (&*ROOT, TempDir::new().unwrap());
        let port = free_port();
        let config = format!(
            "<yandex>
                <logger><console>1</console><level>debug</level></logger>
                <listen_host>127.0.0.1</listen_host><tcp_port>{port}</tcp_port>
                <path>./</path><mark_cache_size>1000000</mark_cache_size><timezone>UTC</timezone>
                <profiles><default/></profiles><quotas><default/></quotas>
                <users><default>
                    <password/><profile>default</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks>
                </default></users>
            </yandex>"
        );
        fs::write(folder.path().join("config.xml"), config).unwrap();
        let machine = format!("{}-linux-gnu", env::consts::ARCH);
        let libraries = ["usr/lib", "lib"].into_iter().flat_map(|lib| [root.join(lib), root.join(lib).join(&machine)]);
        let process = Command::new(root.join("usr/sbin/clickhouse-server"))
            .arg("--config-file=config.xml")
            .env("LD_LIBRARY_PATH", env::join_paths(libraries).unwrap())
            .current_dir(&folder)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let mut server = Self { port, process: process.unwrap(), _folder: folder };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert_eq!(server.process.try_wait().unwrap(), None, "the server in {} did not start", root.display());
            std::thread::sleep(Duration::from_millis(20));
        }
        server
    }
}

impl Drop for DebianServer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
