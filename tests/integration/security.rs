//! TLS, through a terminator in front of the real server, and the login with a cluster's secret.

use std::sync::{Arc, Mutex};

use arrowhouse::local_server::LocalServer;
use arrowhouse::{Client, ErrorKind};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, crypto};

use crate::support::{http, numbers, scratch, server, shown};

/// Its certificate is for 127.0.0.1 and `db.test`. Its folder has `ca.pem`, `client.pem` and `client.key`.
struct Terminator {
    port: u16,
    folder: TempDir,
    last_sni: Arc<Mutex<Option<String>>>,
}

impl Terminator {
    async fn start(demands_certificate: bool) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let issue = || {
            let (params, key) =
                (CertificateParams::new(["127.0.0.1".into(), "db.test".into()]), KeyPair::generate().unwrap());
            (params.unwrap().signed_by(&key, &authority).unwrap(), key)
        };
        let (folder, (ours, our_key), (theirs, their_key)) = (TempDir::new().unwrap(), issue(), issue());
        for (name, pem) in
            [("ca.pem", authority.pem()), ("client.pem", theirs.pem()), ("client.key", their_key.serialize_pem())]
        {
            std::fs::write(folder.path().join(name), pem).unwrap();
        }
        #[allow(deprecated, reason = "the crate is built with ring")]
        let (provider, mut roots) = (Arc::new(crypto::ring::default_provider()), RootCertStore::empty());
        roots.add(authority.der().clone()).unwrap();
        let verifier = match demands_certificate {
            true => WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap(),
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let key = PrivateKeyDer::Pkcs8(our_key.serialize_der().into());
        let config = config.with_client_cert_verifier(verifier).with_single_cert(vec![ours.der().clone()], key);
        let (acceptor, target) = (TlsAcceptor::from(Arc::new(config.unwrap())), server().port());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let terminator = Self { port: listener.local_addr().unwrap().port(), folder, last_sni: Arc::default() };
        let last_sni = terminator.last_sni.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let Ok(mut outer) = acceptor.accept(socket).await else { continue };
                *last_sni.lock().unwrap() = outer.get_ref().1.server_name().map(str::to_owned);
                let mut inner = TcpStream::connect(("127.0.0.1", target)).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut outer, &mut inner).await });
            }
        });
        terminator
    }

    /// A `~` in `rest` stands for the folder.
    fn url(&self, rest: &str) -> String {
        format!("clickhouses://127.0.0.1:{}{}", self.port, rest.replace('~', self.folder.path().to_str().unwrap()))
    }

    async fn refusal(&self, rest: &str) -> String {
        Client::connect(self.url(rest)).await.unwrap_err().to_string()
    }
}

#[tokio::test]
async fn tls_checks_the_authority_and_the_name() {
    let (db, tls) = (scratch().await, Terminator::start(false).await);
    db.run("CREATE TABLE t (n UInt64) ENGINE = Memory").await;
    let client =
        Client::connect(tls.url(&format!("/{}?ca_file=~/ca.pem&server_name=db.test", db.database))).await.unwrap();
    assert_eq!(tls.last_sni.lock().unwrap().as_deref(), Some("db.test"));
    let rows = client.query("SELECT number AS n FROM numbers(1000000)").stream().await.unwrap();
    client.insert("t").stream(rows).await.unwrap();
    assert_eq!(db.text("SELECT sum(n) FROM t").await, "499999500000");
    for (options, cause) in [
        ("", "ca_file"),
        ("?ca_file=~/ca.pem&server_name=other.test", "not valid for name"),
        ("?ca_file=~/client.key", "no PEM certificate"),
        ("?ca_file=~/absent.pem", "absent.pem"),
        ("?secure=false", "secure=true"),
    ] {
        let message = tls.refusal(options).await;
        assert!(message.contains(cause), "{options}: {message}");
    }
    let plain = Client::connect(db.url("default", "secure=true&handshake_timeout=2")).await.unwrap_err();
    assert!(plain.to_string().contains("handshake"), "{plain}");
}

#[tokio::test]
async fn tls_shows_a_client_certificate() {
    let tls = Terminator::start(true).await;
    let client = Client::connect(tls.url("?ca_file=~/ca.pem&cert_file=~/client.pem&key_file=~/client.key")).await;
    assert_eq!(shown(client.unwrap().query("SELECT 1")).await, "1");
    let message = tls.refusal("?ca_file=~/ca.pem").await;
    assert!(message.contains("cert_file"), "{message}");
    assert!(tls.refusal("?ca_file=~/ca.pem&cert_file=~/client.pem").await.contains("key_file"));
}

#[cfg(all(target_os = "linux", feature = "cli-lite"))]
#[tokio::test]
async fn tls_trusts_the_roots_of_the_system() {
    let tls = Terminator::start(false).await;
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_arrowhouse"));
    command.args(["query", "SELECT 1", "--url", &tls.url("")]).env("SSL_CERT_FILE", tls.folder.path().join("ca.pem"));
    let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
async fn the_secret_of_a_cluster_logs_in_as_any_user() {
    let shard = "<shard><replica><host>127.0.0.1</host><port>1</port></replica></shard>";
    let cluster = format!("<remote_servers><ring><secret>hunter2</secret>{shard}</ring></remote_servers>");
    let profile = [("session_timezone", "Asia/Tokyo")];
    let server = LocalServer::builder().config(cluster).user("ann", "unknown", &profile).start().unwrap();
    http(&server, "default", "CREATE TABLE t (n UInt64) ENGINE = Memory").unwrap();
    let connect = async |options: &str| Client::connect(format!("{}?user=ann&{options}", server.url())).await;
    for revision in [54441, 54461, 54462, 54471, 54472, 54487, 54488, 54493] {
        let client = connect(&format!("cluster=ring&cluster_secret=hunter2&revision={revision}")).await.unwrap();
        assert_eq!(shown(client.query("SELECT currentUser(), toDateTime(0)")).await, "ann\t1970-01-01T09:00:00+09:00");
        client.insert("t").batch(numbers(0..1)).await.unwrap();
    }
    assert_eq!(http(&server, "default", "SELECT count() FROM t").unwrap(), b"8\n");
    for wrong in ["cluster=ring&cluster_secret=hunter22", "cluster=other&cluster_secret=hunter2"] {
        let message = connect(wrong).await.unwrap_err().to_string();
        assert!(message.contains("cluster_secret") && !message.contains("hunter2"), "{message}");
    }
    assert_eq!(connect("cluster=ring").await.unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(connect("password=hunter2").await.unwrap_err().code(), Some(516));
}
