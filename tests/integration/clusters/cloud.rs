//! What a client says to ClickHouse Cloud, as far as a stand-in can show it.

use std::time::Duration;

use arrowhouse::{Client, Config, ErrorKind};
use tokio::net::{TcpListener, TcpStream};

use crate::relay::Relay;
use crate::support::{server, shown};

const TOKEN: &str = "eyJhbGciOiJIUzI1NiJ9.e30.c2lnbmVk";

#[tokio::test]
async fn a_token_is_the_login_and_stays_secret() {
    let relay = Relay::start(server().port()).await;
    let url = relay.url("default", &format!("access_token={TOKEN}"));
    let refusal = Client::connect(&url).await.unwrap_err();
    let hello = [b"\x14 JWT AUTHENTICATION ", &[TOKEN.len() as u8][..], TOKEN.as_bytes()].concat();
    assert!(relay.requests().ends_with(&hello));
    let texts = [refusal.to_string(), format!("{:?}", url.parse::<Config>()), Config::hide_secrets(&url, &url)];
    assert!(texts.iter().all(|text| !text.contains(TOKEN)), "{texts:?}");
    assert_eq!(Client::connect(format!("{url}&password=pw")).await.unwrap_err().kind(), ErrorKind::Usage);
}

#[tokio::test]
async fn a_service_that_is_waking_is_waited_for_unless_a_timeout_is_given() {
    let (listener, port) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), server().port());
    let url = format!("clickhouse://{}", listener.local_addr().unwrap());
    let awake = tokio::time::Instant::now() + Duration::from_secs(11);
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                tokio::time::sleep_until(awake).await;
                tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(("127.0.0.1", port)).await?).await
            });
        }
    });
    assert_eq!(Client::connect(format!("{url}?handshake_timeout=0.2")).await.unwrap_err().kind(), ErrorKind::Timeout);
    assert_eq!(shown(Client::connect(url).await.unwrap().query("SELECT 1")).await, "1");
}
