//! What the local server cannot do: SSH keys, the newest report of a queued insert, and the packets that pass between servers.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use arrowhouse::{Client, ErrorKind};

use crate::support::numbers;

/// The server's end of one connection, at revision 54493.
struct Peer(TcpStream);

/// Returns the URL of a peer that plays `script`.
fn peer(script: impl FnOnce(Peer) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("clickhouse://ann@{}/logs", listener.local_addr().unwrap());
    std::thread::spawn(move || script(Peer(listener.accept().unwrap().0)));
    url
}

impl Peer {
    fn send(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).unwrap();
    }

    fn byte(&mut self) -> u8 {
        let mut byte = [0];
        self.0.read_exact(&mut byte).unwrap();
        byte[0]
    }

    fn skip_past(&mut self, marker: &[u8]) {
        let mut seen = Vec::new();
        while !seen.ends_with(marker) {
            seen.push(self.byte());
        }
    }

    fn skip_past_empty_block(&mut self) {
        self.skip_past(b"\xff\xff\xff\xff\0\0\0");
    }

    fn hello(&mut self) {
        self.send(b"\0\x04peer\x1a\x0b\xdd\xa9\x03\x07\x03UTC\x04peer\x01\x0anotchunked\x0anotchunked\0-nonce--");
        // A profile with one setting, so that the client does not ask for it.
        self.send(b"\x0bmax_threads\0\x012\0\0\0");
    }

    fn exception(&mut self, code: u8) {
        self.send(&[2, code, 0, 0, 0, 0, 2, b'n', b'o', 0, 0]);
    }

    /// Refuses the question which server it is, and answers the ping that follows.
    fn withhold_its_name(&mut self) {
        self.skip_past_empty_block();
        self.exception(46);
        assert_eq!(self.byte(), 4);
        self.send(&[4]);
    }

    /// Closing first could reset the connection before the client has read everything.
    fn wait_for_close(mut self) {
        let _ = self.0.read_to_end(&mut Vec::new());
    }
}

#[tokio::test]
async fn packets_between_servers_are_refused_by_name() {
    let packets = [
        (12, "PartUUIDs"),
        (13, "a ReadTaskRequest"),
        (15, "MergeTreeAllRangesAnnouncement"),
        (16, "MergeTreeReadTaskRequest"),
    ];
    for (code, name) in packets {
        let url = peer(move |mut peer| {
            peer.hello();
            peer.skip_past_empty_block();
            peer.send(&[code]);
            peer.wait_for_close();
        });
        let error = Client::connect(url).await.unwrap().query("SELECT 1").execute().await.unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains(name), "{error}");
    }
}

#[tokio::test]
async fn an_asynchronous_insert_says_whether_it_was_flushed() {
    for (waits, flush_fails) in [(true, false), (false, false), (true, true)] {
        let url = peer(move |mut peer| {
            peer.hello();
            peer.withhold_its_name();
            peer.skip_past_empty_block();
            peer.send(b"\x01\0\0\x01\0\x01n\x06UInt64\0");
            peer.skip_past_empty_block();
            // After the flush comes a Progress that holds only the elapsed time.
            if flush_fails {
                peer.exception(252)
            } else {
                peer.send(&[3, 0, 0, 0, 0, 0, 0, 99, 5])
            }
            peer.wait_for_close();
        });
        let insert = Client::connect(url).await.unwrap().insert("t").setting("wait_for_async_insert", waits);
        let outcome = insert.batch(numbers(0..3)).await;
        let outcome = outcome.map(|done| (done.rows, done.queued, done.server.progress.elapsed.as_nanos()));
        let expected = if flush_fails { Err(Some(252)) } else { Ok((3, !waits, 99)) };
        assert_eq!(outcome.map_err(|error| error.code()), expected);
    }
}

#[cfg(feature = "ssh")]
#[tokio::test]
async fn an_ssh_key_signs_the_challenge() {
    use ssh_key::private::Ed25519Keypair;
    use ssh_key::{Cipher, Kdf, LineEnding, PrivateKey, SshSig};

    let [known, stranger] = [1, 2].map(|seed| PrivateKey::from(Ed25519Keypair::from_seed(&[seed; 32])));
    let kdf = Kdf::Bcrypt { salt: vec![3; 16], rounds: 1 };
    let locked = known.encrypt_with(Cipher::Aes256Ctr, kdf, 4, "hunter2").unwrap();
    for (key, passphrase, refusal) in [
        (&known, "", None),
        (&locked, "hunter2", None),
        (&locked, "hunter22", Some(ErrorKind::Usage)),
        (&stranger, "", Some(ErrorKind::Server)),
    ] {
        let public = known.public_key().clone();
        let url = peer(move |mut peer| {
            peer.skip_past(b" SSH KEY AUTHENTICATION ann\0\x0b");
            peer.send(b"\x12\x03\xff\0c");
            assert_eq!(peer.byte(), 12);
            let len = usize::from(peer.byte() & 0x7f) | usize::from(peer.byte()) << 7;
            let signature = SshSig::from_pem((0..len).map(|_| peer.byte()).collect::<Vec<_>>()).unwrap();
            match public.verify("clickhouse", b"54493logsann\xff\0c", &signature) {
                Ok(()) => peer.hello(),
                Err(_) => peer.exception(193),
            }
            peer.wait_for_close();
        });
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, key.to_openssh(LineEnding::LF).unwrap()).unwrap();
        let url = format!("{url}?ssh_key_file={}&ssh_key_passphrase={passphrase}", file.path().display());
        assert_eq!(Client::connect(url).await.err().map(|error| error.kind()), refusal);
    }
}
