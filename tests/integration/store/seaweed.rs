//! SeaweedFS from conda-forge, as a real S3 server on loopback.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use arrowhouse::store::Location;
use arrowhouse::store::object_store::ObjectStore;
use arrowhouse::store::object_store::aws::AmazonS3Builder;
use tempfile::TempDir;

use crate::support::cache_folder;

const IDENTITIES: &str = r#"{"identities": [{"name": "test", "credentials": [{"accessKey": "key", "secretKey": "s3cret"}],
    "actions": ["Admin", "Read", "Write", "List"]}]}"#;

/// It has the bucket `lake`.
pub struct Seaweed {
    endpoint: String,
    process: Child,
    _folder: TempDir,
}

impl Seaweed {
    pub fn start() -> Self {
        let (program, folder) = (installed(), TempDir::new().unwrap());
        fs::write(folder.path().join("s3.json"), IDENTITIES).unwrap();
        let mut command = Command::new(program);
        command.args(
            "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none".split(' '),
        );
        command
            .args("-master.volumeSizeLimitMB=256 -volume.max=64 -s3 -s3.config=s3.json -s3.port.iceberg=0".split(' '));
        command.args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
        let services = ["s3", "master", "volume", "filer"]
            .iter()
            .flat_map(|name| [format!("{name}.port"), format!("{name}.port.grpc")]);
        let ports: Vec<_> = services.map(|name| (name, TcpListener::bind("127.0.0.1:0").unwrap())).collect();
        let endpoint = format!("http://{}", ports[0].1.local_addr().unwrap());
        command.args(ports.into_iter().map(|(name, free)| format!("-{name}={}", free.local_addr().unwrap().port())));
        let process = command.current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut server = Self { endpoint, process, _folder: folder };
        for _ in 0..1200 {
            if server.request("PUT", "lake").is_some() {
                return server;
            }
            assert_eq!(server.process.try_wait().unwrap(), None, "SeaweedFS did not start");
            std::thread::sleep(Duration::from_millis(100));
        }
        panic!("SeaweedFS never answered");
    }

    /// For the requests that `object_store` does not make.
    pub fn request(&self, method: &str, path: &str) -> Option<String> {
        let mut curl = Command::new("curl");
        curl.args([
            "--silent",
            "--fail",
            "--noproxy",
            "*",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "--user",
            "key:s3cret",
        ]);
        curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--request", method]);
        curl.args(["--header", "content-length: 0"]);
        let output = curl.arg(format!("{}/{path}", self.endpoint)).output().expect("the S3 tests need curl");
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub fn environment(&self) -> [(&str, &str); 3] {
        [("AWS_ENDPOINT_URL", &self.endpoint), ("AWS_ACCESS_KEY_ID", "key"), ("AWS_SECRET_ACCESS_KEY", "s3cret")]
    }

    pub fn store(&self) -> Arc<dyn ObjectStore> {
        let builder = AmazonS3Builder::new().with_bucket_name("lake").with_allow_http(true);
        let options = self.environment().map(|(name, value)| (name.to_lowercase().parse().unwrap(), value));
        Arc::new(
            options.into_iter().fold(builder, |builder, (key, value)| builder.with_config(key, value)).build().unwrap(),
        )
    }

    pub fn location(&self, key: &str) -> Location {
        Location::from(format!("s3://lake/{key}")).with_store(self.store())
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn installed() -> PathBuf {
    const ADVICE: &str = "the S3 tests install SeaweedFS with micromamba; without it add `-- --skip s3`";
    let prefix = cache_folder().join("seaweedfs-4.18");
    let lock = fs::File::create(cache_folder().join("seaweedfs.lock")).unwrap();
    lock.lock().unwrap();
    if !prefix.join("bin/weed").exists() {
        let mut command = Command::new("micromamba");
        command.args(["create", "--yes", "--channel", "conda-forge", "seaweedfs=4.18", "--prefix"]).arg(&prefix);
        let output = command.output().expect(ADVICE);
        assert!(output.status.success(), "{ADVICE}\n{}", String::from_utf8_lossy(&output.stderr));
    }
    prefix.join("bin/weed")
}
