//! ClickHouse 18.16, unpacked from Debian 12's packages into the cache folder. Nothing is installed, so no root is needed.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use tempfile::TempDir;

use crate::support::cache_folder;

pub struct DebianServer {
    pub port: u16,
    process: Child,
    _folder: TempDir,
}

impl DebianServer {
    pub fn start() -> Self {
        static ROOT: LazyLock<PathBuf> = LazyLock::new(unpacked);
        let (root, folder) = (&*ROOT, TempDir::new().unwrap());
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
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

fn unpacked() -> PathBuf {
    let (cache, name) = (cache_folder(), "debian-clickhouse-18.16");
    if !cache.join(name).exists() {
        let staging = TempDir::new_in(&cache).unwrap();
        let unpacked = staging.path().join(name);
        for package in download(staging.path()) {
            run(Command::new("dpkg").arg("-x").arg(package).arg(&unpacked));
        }
        // Another run may have got there first.
        assert!(fs::rename(unpacked, cache.join(name)).is_ok() || cache.join(name).exists());
    }
    cache.join(name)
}

/// The server and whichever of its libraries this machine lacks.
fn download(folder: &Path) -> impl Iterator<Item = PathBuf> {
    for partial in ["lists/partial", "archives/partial"] {
        fs::create_dir_all(folder.join(partial)).unwrap();
    }
    let place = folder.display();
    let options = [format!("-oDir::State::Lists={place}/lists"), format!("-oDir::Cache={place}")];
    let fetch = "install --yes --download-only --reinstall --no-install-recommends clickhouse-server clickhouse-common";
    for action in ["update", fetch] {
        run(Command::new("apt-get").args(&options).arg("-oDebug::NoLocking=1").args(action.split(' ')));
    }
    let files = fs::read_dir(folder.join("archives")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "deb"))
}

fn run(command: &mut Command) {
    const ADVICE: &str = "ClickHouse 18.16 comes from Debian 12; on another system add `-- --skip debian`";
    let output = command.output().expect(ADVICE);
    assert!(output.status.success(), "{ADVICE}\n{}", String::from_utf8_lossy(&output.stderr));
}
