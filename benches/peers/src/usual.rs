//! Reading as most users do: from a long-term release, with LZ4 and over TLS.

use std::net::TcpListener;

use arrowhouse::local_server::LocalServer;

use crate::clients::OFFICIAL_GRANTED_LZ4;
use crate::reads::smaller;
use crate::run::{Job, against_best, interleaved, seconds};
use crate::{Result, Stage};

const RELEASE: &str = "25.8";

pub async fn measure() -> Result<()> {
    let (folder, pair) = (tempfile::tempdir()?, rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?);
    let [ca_file, key_file] = ["own.pem", "own.key"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&ca_file, pair.cert.pem())?;
    std::fs::write(&key_file, pair.signing_key.serialize_pem())?;
    let (port, http_port) = free_ports()?;
    let config = format!(
        "<tcp_port_secure>{port}</tcp_port_secure><https_port>{http_port}</https_port>
         <openSSL><server>
             <certificateFile>{ca_file}</certificateFile><privateKeyFile>{key_file}</privateKeyFile>
             <verificationMode>none</verificationMode>
         </server></openSSL>"
    );
    let stage = Stage::new(LocalServer::builder().version(RELEASE).config(config).start()?).await?;
    println!(
        "| Workload | arrowhouse | Official | `clickhouse-arrow`, no TLS | ÷ best peer | Official, no LZ4 | ÷ that |"
    );
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
    for workload in smaller() {
        let sql = workload.prepare(&stage.client).await?;
        let jobs = ["arrowhouse", OFFICIAL_GRANTED_LZ4, "clickhouse-arrow", "official"].map(|client| {
            match Job::new(&stage, client, "read", "lz4", &sql) {
                // It trusts only public authorities.
                plain if client == "clickhouse-arrow" => plain,
                plain => Job { port, http_port, ca_file: ca_file.clone(), ..plain },
            }
        });
        let mut all = interleaved(&jobs, workload.rows);
        let (cells, ours): (Vec<_>, _) = (all.iter().map(seconds).collect(), all.remove(0)?);
        let [alike, without_lz4] = [&all[..2], &all[2..]].map(|peers| against_best(&ours, peers));
        println!("| `{}` | {} | {alike} | {} | {without_lz4} |", workload.name, cells[..3].join(" | "), cells[3]);
        workload.remove(&stage.client).await?;
    }
    Ok(())
}

fn free_ports() -> Result<(u16, u16)> {
    let (one, other) = (TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?);
    Ok((one.local_addr()?.port(), other.local_addr()?.port()))
}
