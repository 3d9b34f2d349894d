use std::io::{BufRead, BufReader, Read};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use arrowhouse::local_server::LocalServer;

use crate::support::{http, scratch};

const WAIT_TO_BE_KILLED: &str = "ARROWHOUSE_TEST_WAIT_TO_BE_KILLED";

fn listens(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

/// This test binary again, running only the test that starts a server and drops it.
fn owner_process() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "local_server::leaves_nothing_when_dropped", "--nocapture"]);
    command
}

#[tokio::test]
async fn runs_in_utc_with_a_query_log_and_profiles() {
    let db = scratch().await;
    db.run("SELECT 'logged' SETTINGS log_queries = 1").await;
    db.run("SYSTEM FLUSH LOGS").await;
    let logged = "SELECT timezone(), count() > 0 FROM system.query_log WHERE current_database = currentDatabase()";
    assert_eq!(db.text(logged).await, "UTC\t1");
    assert_eq!(db.text("SELECT currentUser(), getSetting('readonly')").await, "default\t0");
}

#[test]
fn restarts_with_its_ports_and_data() {
    let builder = LocalServer::builder().config("<macros><shard>7</shard></macros>").user("u", "<&>", &[]);
    let mut server = builder.start().unwrap();
    http(&server, "default", "CREATE TABLE t ENGINE = MergeTree ORDER BY n AS SELECT getMacro('shard') AS n").unwrap();
    server.kill();
    assert!(!listens(server.port()));
    server.restart().unwrap();
    assert!(listens(server.port()));
    assert_eq!(http(&server, "default", "SELECT n FROM t").unwrap(), b"7\n");
}

#[test]
fn leaves_nothing_when_dropped() {
    let server = LocalServer::start().unwrap();
    let folder = server.folder().to_owned();
    if std::env::var_os(WAIT_TO_BE_KILLED).is_some() {
        eprintln!("{} {}", server.port(), folder.display());
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    }
    assert!(folder.join("data").exists());
    drop(server);
    assert!(!folder.exists());
}

#[test]
fn leaves_nothing_when_its_owner_is_killed() {
    let mut owner = owner_process();
    owner.env(WAIT_TO_BE_KILLED, "1").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut owner = owner.spawn().unwrap();
    let mut lines = BufReader::new(owner.stderr.take().unwrap()).lines().map(Result::unwrap);
    let line = lines.find(|line| !line.starts_with("Installing")).unwrap();
    let (port, folder) = line.split_once(' ').unwrap();
    let (port, folder) = (port.parse().unwrap(), Path::new(folder));
    assert!(listens(port) && folder.exists());
    owner.kill().unwrap();
    owner.wait().unwrap();
    for _ in (0..1200).take_while(|_| folder.exists()) {
        std::thread::sleep(Duration::from_millis(50));
    }
    assert!(!folder.exists() && !listens(port));
}

#[test]
fn says_when_python_is_missing() {
    let empty = tempfile::tempdir().unwrap();
    let output = owner_process().env("PATH", empty.path()).env("XDG_CACHE_HOME", empty.path()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("needs Python 3 with pip"), "{output:?}");
}

#[test]
fn names_what_is_wrong_with_its_options() {
    let refusal = |builder: arrowhouse::local_server::LocalServerBuilder| builder.start().unwrap_err().to_string();
    assert!(refusal(LocalServer::builder().version("../26")).contains("`../26` is not a version"));
    assert!(refusal(LocalServer::builder().user("a b", "", &[])).contains("`a b` cannot name a user"));
    let broken = refusal(LocalServer::builder().config("<open>"));
    assert!(broken.contains("config.xml"), "{broken}");
}
