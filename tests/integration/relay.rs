//! A relay in front of a real server, which records its replies or damages them.
#![allow(dead_code, reason = "each set of features uses its own part")]

use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrowhouse::Client;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::support::server;

pub const END_OF_STREAM: u8 = 5;
const GATE_POLL: Duration = Duration::from_millis(10);

/// What happens to the reply at a position, counted from the last call of [`Relay::arm`].
#[derive(Clone, Copy, Debug, Default)]
pub enum Damage {
    #[default]
    None,
    Cut(usize),
    Flip(usize),
    Stall(usize),
    /// Cuts off the EndOfStream packet.
    CutBeforeEnd,
}

#[derive(Default)]
struct State {
    damage: Damage,
    reply: Vec<u8>,
    accepted: usize,
    open: JoinSet<std::io::Result<()>>,
    is_down: bool,
    holds_requests: bool,
    requests: Vec<u8>,
    gate: Option<Gate>,
}

/// Holds back the requests that have a text, once enough of them have passed.
struct Gate {
    text: &'static str,
    passes_left: usize,
    is_reached: bool,
}

pub struct Relay {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

/// A client whose connections to the shared server pass through a relay.
pub async fn relayed(database: &str, options: &str) -> (Relay, Client) {
    let relay = Relay::start(server().port()).await;
    let client = Client::connect(relay.url(database, options)).await.unwrap();
    (relay, client)
}

/// A connection's first write asks which server it has reached. After this one, the next reply is a statement's own.
pub async fn learn_the_server(client: &Client) {
    client.query("INSERT INTO FUNCTION null('n UInt8') SELECT 1").execute().await.unwrap();
}

impl Relay {
    pub async fn start(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = relay.state.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let mut locked = state.lock().unwrap();
                if !locked.is_down {
                    locked.accepted += 1;
                    locked.open.spawn(forward(client, target, state.clone()));
                }
            }
        });
        relay
    }

    pub fn url(&self, database: &str, options: &str) -> String {
        format!("clickhouse://127.0.0.1:{}/{database}?{options}", self.port)
    }

    /// Starts a new recording. The damage happens once.
    pub fn arm(&self, damage: Damage) {
        let mut state = self.state.lock().unwrap();
        (state.damage, state.reply) = (damage, Vec::new());
    }

    /// How many connections it has relayed.
    pub fn connections(&self) -> usize {
        self.state.lock().unwrap().accepted
    }

    pub async fn close_connections(&self) {
        let mut open = std::mem::take(&mut self.state.lock().unwrap().open);
        open.shutdown().await;
    }

    /// Closes all connections, and each new one at once.
    pub async fn go_down(&self) {
        self.state.lock().unwrap().is_down = true;
        self.close_connections().await;
    }

    /// While this is on, a connection whose client sends anything is never read again.
    pub fn hold_requests(&self, hold: bool) {
        self.state.lock().unwrap().holds_requests = hold;
    }

    /// All that clients have sent.
    pub fn requests(&self) -> Vec<u8> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn close_gate(&self, text: &'static str, passes_left: usize) {
        self.state.lock().unwrap().gate = Some(Gate { text, passes_left, is_reached: false });
    }

    pub async fn wait_at_gate(&self) {
        let reached = async {
            while !self.state.lock().unwrap().gate.as_ref().is_some_and(|gate| gate.is_reached) {
                tokio::time::sleep(GATE_POLL).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), reached).await.expect("no request reached the gate");
    }

    pub fn open_gate(&self) {
        self.state.lock().unwrap().gate = None;
    }

    pub fn recording(&self) -> Vec<u8> {
        self.state.lock().unwrap().reply.clone()
    }
}

async fn forward(mut client: TcpStream, target: u16, state: Arc<Mutex<State>>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (client.split(), server.split());
    let replies = async {
        let mut buffer = vec![0; 1 << 16];
        while let len @ 1.. = from_server.read(&mut buffer).await? {
            let damage = state.lock().unwrap().record(&buffer[..len]);
            match damage {
                Damage::None | Damage::CutBeforeEnd => {}
                Damage::Flip(at) => buffer[at] ^= 0xff,
                Damage::Cut(at) => return to_client.write_all(&buffer[..at]).await,
                Damage::Stall(at) => {
                    to_client.write_all(&buffer[..at]).await?;
                    std::future::pending().await
                }
            }
            to_client.write_all(&buffer[..len]).await?;
        }
        Ok(())
    };
    let requests = async {
        let mut buffer = vec![0; 1 << 16];
        while let len @ 1.. = from_client.read(&mut buffer).await? {
            if state.lock().unwrap().holds_requests {
                std::future::pending().await
            }
            while state.lock().unwrap().is_held_at_gate(&buffer[..len]) {
                tokio::time::sleep(GATE_POLL).await;
            }
            state.lock().unwrap().requests.extend(&buffer[..len]);
            to_server.write_all(&buffer[..len]).await?;
        }
        Ok(())
    };
    tokio::select! {
        outcome = replies => outcome,
        outcome = requests => outcome,
    }
}

impl State {
    fn is_held_at_gate(&mut self, request: &[u8]) -> bool {
        let Some(gate) = self.gate.as_mut().filter(|gate| String::from_utf8_lossy(request).contains(gate.text)) else {
            return false;
        };
        gate.is_reached = gate.passes_left == 0;
        gate.passes_left = gate.passes_left.saturating_sub(1);
        gate.is_reached
    }

    /// Returns the damage that falls within `bytes`, with its position there.
    fn record(&mut self, bytes: &[u8]) -> Damage {
        let start = self.reply.len();
        self.reply.extend(bytes);
        let (at, damage): (_, fn(usize) -> Damage) = match self.damage {
            Damage::CutBeforeEnd if bytes.ends_with(&[END_OF_STREAM]) => (self.reply.len() - 1, Damage::Cut),
            Damage::None | Damage::CutBeforeEnd => return Damage::None,
            Damage::Cut(at) => (at, Damage::Cut),
            Damage::Flip(at) => (at, Damage::Flip),
            Damage::Stall(at) => (at, Damage::Stall),
        };
        if at >= self.reply.len() {
            return Damage::None;
        }
        self.damage = Damage::None;
        damage(at - start)
    }
}
