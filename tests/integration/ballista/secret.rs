//! Who is let into a cluster.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rcgen::{CertificateParams, KeyPair};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::{Cluster, Process, SPLIT_SCAN, events, holds, tap, with_events};
use crate::command::{Outcome, offline};

const COUNT: &str = "SELECT count(*) AS c FROM (VALUES (1), (2))";

fn key_in(file: &Path) -> KeyPair {
    KeyPair::from_pem(&fs::read_to_string(file).unwrap()).unwrap()
}

fn identity(key: &KeyPair) -> (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>) {
    let certificate = CertificateParams::new(["arrowhouse".to_owned()]).unwrap().self_signed(key).unwrap();
    (vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())
}

#[allow(deprecated, reason = "it is the provider that the library uses")]
fn ring() -> Arc<tokio_rustls::rustls::crypto::CryptoProvider> {
    tokio_rustls::rustls::crypto::ring::default_provider().into()
}

/// Trusts a server with the key `trusted`, so that it is the server that decides.
async fn connect(port: u16, trusted: &KeyPair, shown: Option<&KeyPair>) -> TlsStream<TcpStream> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(identity(trusted).0);
    let builder = ClientConfig::builder_with_provider(ring())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots);
    let config = match shown.map(identity) {
        Some((chain, key)) => builder.with_client_auth_cert(chain, key).unwrap(),
        None => builder.with_no_client_auth(),
    };
    let socket = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    TlsConnector::from(Arc::new(config)).connect("arrowhouse".try_into().unwrap(), socket).await.unwrap()
}

/// Stands before the scheduler with its secret, and keeps all that the clients sent, decrypted.
pub async fn tap_scheduler(cluster: &mut Cluster) -> Arc<Mutex<Vec<u8>>> {
    let (port, key) = (cluster.port(), Arc::new(key_in(&cluster.secret_file())));
    let (chain, private) = identity(&key);
    let config = ServerConfig::builder_with_provider(ring())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, private)
        .unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    cluster.url = format!("df://{}", listener.local_addr().unwrap());
    let found = Arc::<Mutex<Vec<u8>>>::default();
    let sent = found.clone();
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            let Ok(near) = acceptor.accept(near).await else { continue };
            let (mut from_near, mut to_near) = tokio::io::split(near);
            let (mut from_far, mut to_far) = tokio::io::split(connect(port, &key, Some(&key)).await);
            tokio::spawn(async move { tokio::io::copy(&mut from_far, &mut to_near).await });
            let sent = sent.clone();
            tokio::spawn(async move {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(len @ 1..) = from_near.read(&mut buffer).await {
                    sent.lock().unwrap().extend(&buffer[..len]);
                    let _ = to_far.write_all(&buffer[..len]).await;
                    let _ = to_far.flush().await;
                }
            });
        }
    });
    found
}

/// Whether the peer answers the opening of HTTP/2, which every call of gRPC and Flight needs, with its settings.
async fn is_served(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> bool {
    let exchange = async {
        stream.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0").await?;
        stream.flush().await?;
        let mut frame = [0; 9];
        stream.read_exact(&mut frame).await?;
        Ok::<_, std::io::Error>(frame[3] == 4)
    };
    timeout(Duration::from_secs(15), exchange).await.expect("neither served nor refused").unwrap_or(false)
}

fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

fn write_private(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
    fs::set_permissions(path, Permissions::from_mode(0o600)).unwrap();
}

#[tokio::test]
async fn every_port_serves_only_those_with_the_secret() {
    let mut cluster = Cluster::start(&[]);
    let (results, tasks) = (free_port(), free_port());
    cluster.add_executor(&[format!("--port={results}"), format!("--grpc-port={tasks}")]);
    let (key, other) = (key_in(&cluster.secret_file()), KeyPair::generate().unwrap());
    for port in [cluster.port(), results, tasks] {
        let _silent = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        assert!(!is_served(TcpStream::connect(("127.0.0.1", port)).await.unwrap()).await);
        assert!(!is_served(connect(port, &key, None).await).await);
        assert!(!is_served(connect(port, &key, Some(&other)).await).await);
        assert!(is_served(connect(port, &key, Some(&key)).await).await);
    }
}

#[test]
fn a_client_or_an_executor_without_the_secret_is_told_why() {
    let (cluster, folder) = (Cluster::start(&[]), TempDir::new().unwrap());
    let file = |name| folder.path().join(name);
    let key = fs::read_to_string(cluster.secret_file()).unwrap();
    let line = key.lines().nth(1).unwrap();
    write_private(&file("other"), &KeyPair::generate().unwrap().serialize_pem());
    write_private(&file("cut"), &key[..100]);
    write_private(&file("empty"), "");
    write_private(&file("open"), &key);
    fs::set_permissions(file("open"), Permissions::from_mode(0o640)).unwrap();
    for (name, cause) in [
        ("missing", "copy the file that the scheduler made"),
        ("other", "has another secret"),
        ("cut", "is not a cluster's secret"),
        ("empty", "is not a cluster's secret"),
        ("open", "chmod 600"),
        (".", "is not a file"),
    ] {
        for args in [&["sql", COUNT, "--cluster", &cluster.url][..], &["executor", "--scheduler", &cluster.url]] {
            let message = offline(args).arg("--secret-file").arg(file(name)).fails_with(cause);
            assert!(!message.contains(line), "{name}");
        }
    }
    assert!(!file("missing").exists());
    offline(&["scheduler", "--port=0", "--secret-file"]).arg(file("open")).fails_with("chmod 600");
}

#[test]
fn one_user_needs_no_set_up_whichever_process_starts_first() {
    let (home, port) = (TempDir::new().unwrap(), free_port());
    let url = format!("df://localhost:{port}");
    let at_home = |args: &[&str]| -> Command {
        let mut command = offline(args);
        command.env("HOME", home.path()).env("TMPDIR", home.path());
        command.env_remove("XDG_CONFIG_HOME").env_remove("ARROWHOUSE_SECRET_FILE");
        command
    };
    let mut executor = Process(at_home(&["executor", "--scheduler", &url]).stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(executor.0.stderr.take().unwrap()).lines();
    assert!(log.next().unwrap().unwrap().contains("cannot reach the scheduler"));
    let mut client = at_home(&["sql", COUNT, "--format=csv", "--cluster", &url]);
    let mut client = Process(client.stdout(Stdio::piped()).spawn().unwrap());
    let _scheduler = Process(at_home(&["scheduler", &format!("--port={port}")]).stdout(Stdio::null()).spawn().unwrap());
    let mut answer = String::new();
    client.0.stdout.take().unwrap().read_to_string(&mut answer).unwrap();
    assert_eq!(answer, "c\n2\n");

    let file = home.path().join(".config/arrowhouse/ballista.key");
    assert_eq!((mode(&file), mode(file.parent().unwrap())), (0o600, 0o700));
    let key = fs::read(&file).unwrap();
    let mut second = Process(at_home(&["scheduler", "--port=0"]).stdout(Stdio::piped()).spawn().unwrap());
    assert!(BufReader::new(second.0.stdout.take().unwrap()).lines().next().unwrap().unwrap().starts_with("df://"));
    assert!(fs::read(&file).unwrap() == key, "a second scheduler replaced the secret");
}

#[tokio::test]
async fn neither_the_secret_nor_a_plan_can_be_read_on_the_way() {
    let db = events().await;
    let mut cluster = Cluster::start(&[&db.url("default", "")]);
    let (port, sent) = tap(cluster.port(), b"");
    cluster.url = format!("df://127.0.0.1:{port}");
    let plan = cluster.sql(&db, &format!("EXPLAIN {SPLIT_SCAN}")).text();
    let key = key_in(&cluster.secret_file());
    let (pem, sent) = (key.serialize_pem(), sent.lock().unwrap());
    let line = pem.lines().nth(1).unwrap();
    assert!(plan.contains("events") && !plan.contains(line));
    assert!(!sent.is_empty() && !holds(&sent, b"events"));
    assert!(!holds(&sent, line.as_bytes()) && !holds(&sent, &key.serialize_der()));
}

#[tokio::test]
async fn shuffle_files_lie_in_private_folders() {
    let (db, cluster) = with_events().await;
    cluster.sql(&db, SPLIT_SCAN).text();
    let inside = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let executors: Vec<_> = inside(cluster.folder.path()).filter(|path| path.is_dir()).collect();
    let jobs: Vec<_> = executors.iter().flat_map(|folder| inside(folder)).collect();
    assert!(executors.len() == 2 && !jobs.is_empty());
    for folder in executors.iter().chain(&jobs) {
        assert_eq!(mode(folder), 0o700, "{}", folder.display());
    }
}
