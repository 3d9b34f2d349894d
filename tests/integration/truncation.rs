//! A recorded reply, played back with its end missing.

use arrowhouse::{Client, ErrorKind};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::relay::{Damage, Relay};
use crate::support::server;

const EVERY_KIND: &str = "SELECT number AS n, toString(n) AS s, toLowCardinality(s), if(n = 1, NULL, s), [[n]], map(s, n), \
    (n, s), n::Variant(UInt64, String), [s]::Dynamic, reinterpretAsUUID(s), n::Decimal(20, 2), \
    concat('{\"a\":', s, '}')::JSON, k FROM numbers(3) ARRAY JOIN [1, 2] AS k";

#[tokio::test]
async fn every_truncation_of_a_recorded_reply_is_an_error() {
    for options in ["revision=54493", "revision=54488", "compression=lz4"] {
        let relay = Relay::start(server().port()).await;
        let client = Client::connect(relay.url("", options)).await.unwrap();
        let hello = relay.recording();
        relay.arm(Damage::None);
        let rows = client.query(EVERY_KIND).collect().await.unwrap();
        let reply = relay.recording();

        let player = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("{}?retries=0&{options}", player.local_addr().unwrap());
        for len in 0..=reply.len() {
            let play = async {
                let (mut socket, _) = player.accept().await.unwrap();
                socket.write_all(&hello).await.unwrap();
                let mut request = Vec::new();
                while !request.windows(6).any(|bytes| bytes == b"SELECT") {
                    assert_ne!(socket.read_buf(&mut request).await.unwrap(), 0);
                }
                socket.write_all(&reply[..len]).await.unwrap();
                socket.shutdown().await.unwrap();
                socket
            };
            let read = async { Client::connect(&url).await.unwrap().query(EVERY_KIND).collect().await };
            match tokio::join!(play, read).1 {
                Ok(played) => assert!(len == reply.len() && played == rows, "{options}: {len} bytes passed as whole"),
                Err(error) => {
                    assert!(len < reply.len() && error.kind() == ErrorKind::Connection, "{options}, {len}: {error}")
                }
            }
        }
    }
}
