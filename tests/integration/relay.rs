//! A relay in front of a real server, which records its replies or damages them.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// What happens to the reply at a position, counted from the last call of [`Relay::arm`].
#[derive(Clone, Copy, Debug, Default)]
pub enum Damage {
    #[default]
    None,
    Cut(usize),
    Flip(usize),
    Stall(usize),
}

#[derive(Default)]
struct State {
    damage: Damage,
    reply: Vec<u8>,
}

pub struct Relay {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Relay {
    pub async fn start(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = relay.state.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(forward(client, target, state.clone()));
            }
        });
        relay
    }

    pub fn url(&self, database: &str, options: &str) -> String {
        format!("clickhouse://127.0.0.1:{}/{database}?{options}", self.port)
    }

    /// Starts a new recording. The damage happens once.
    pub fn arm(&self, damage: Damage) {
        *self.state.lock().unwrap() = State { damage, reply: Vec::new() };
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
                Damage::None => {}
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
    tokio::select! {
        outcome = replies => outcome,
        outcome = tokio::io::copy(&mut from_client, &mut to_server) => outcome.map(drop),
    }
}

impl State {
    /// Returns the damage that falls within `bytes`, with its position there.
    fn record(&mut self, bytes: &[u8]) -> Damage {
        let start = self.reply.len();
        self.reply.extend(bytes);
        let (at, damage): (_, fn(usize) -> Damage) = match self.damage {
            Damage::None => return Damage::None,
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
