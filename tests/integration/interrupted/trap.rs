//! A relay that counts a job's statements, and holds the job at one of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;
use std::{future, io};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use crate::relay::END_OF_STREAM;

/// Only a Query packet has this: the TCP interface, no system user, no host name, and the client's name.
const QUERY_MARK: &[u8] = b"\x01\0\0\x0aarrowhouse";
/// A statement that goes on for this long beside the next one is taken to be endless.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// The server does not have the statement yet.
    Before,
    /// The statement has just been sent on.
    During,
    /// The server has run it, and the client lacks the end of the answer.
    After,
}

#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// Counted from 0, over all connections.
    pub statement: usize,
    pub moment: Moment,
}

impl Place {
    pub const NOWHERE: Self = Self { statement: usize::MAX, moment: Moment::Before };
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Set,
    Sprung,
    Released,
    Cut,
    Closed,
}

struct Shared {
    place: Place,
    statements: AtomicUsize,
    state: watch::Sender<State>,
}

pub struct Trap {
    pub port: u16,
    shared: Arc<Shared>,
    listening: JoinHandle<()>,
}

impl Trap {
    pub async fn set(server_port: u16, place: Place) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared = Arc::new(Shared { place, statements: 0.into(), state: watch::Sender::new(State::Set) });
        let listening = tokio::spawn(listen(listener, server_port, shared.clone()));
        Self { port, shared, listening }
    }

    pub fn statements(&self) -> usize {
        self.shared.statements.load(Ordering::SeqCst)
    }

    /// Whether the job has come to the place. From then on, none of its statements passes.
    pub fn is_sprung(&self) -> bool {
        *self.shared.state.borrow() != State::Set
    }

    pub fn release(&self) {
        self.shared.state.send_replace(State::Released);
    }

    /// Closes the connection of the trapped statement, and releases the others.
    pub fn cut(&self) {
        self.shared.state.send_replace(State::Cut);
    }

    /// Closes all connections, and each new one at once.
    pub fn close(&self) {
        self.shared.state.send_replace(State::Closed);
    }
}

impl Drop for Trap {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

async fn listen(listener: TcpListener, server_port: u16, shared: Arc<Shared>) {
    let mut open = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        let connection = Connection { shared: shared.clone(), is_trapped: false.into() };
        open.spawn(connection.forward(client, server_port));
    }
}

struct Connection {
    shared: Arc<Shared>,
    is_trapped: AtomicBool,
}

impl Connection {
    async fn forward(self, mut client: TcpStream, server_port: u16) -> io::Result<()> {
        let mut server = TcpStream::connect(("127.0.0.1", server_port)).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (from_client, to_client) = client.split();
        let (from_server, to_server) = server.split();
        tokio::select! {
            biased;
            () = self.until(|state| self.is_ended_by(state)) => Ok(()),
            outcome = self.forward_requests(from_client, to_server) => outcome,
            outcome = self.forward_replies(from_server, to_client) => outcome,
        }
    }

    async fn forward_requests(&self, mut client: ReadHalf<'_>, mut server: WriteHalf<'_>) -> io::Result<()> {
        let place = self.shared.place;
        let mut buffer = vec![0; 1 << 16];
        while let len @ 1.. = client.read(&mut buffer).await? {
            let request = &buffer[..len];
            let is_statement = request.windows(QUERY_MARK.len()).any(|bytes| bytes == QUERY_MARK);
            let number = is_statement.then(|| self.shared.statements.fetch_add(1, Ordering::SeqCst));
            let is_the_one = number == Some(place.statement);
            self.is_trapped.fetch_or(is_the_one, Ordering::SeqCst);
            if is_the_one && place.moment == Moment::Before {
                self.spring().await;
            }
            if number > Some(place.statement) {
                let _ = tokio::time::timeout(PATIENCE, self.until(|state| state != State::Set)).await;
                self.spring().await;
            }
            server.write_all(request).await?;
            if is_the_one && place.moment == Moment::During {
                self.spring().await;
            }
        }
        Ok(())
    }

    async fn forward_replies(&self, mut server: ReadHalf<'_>, mut client: WriteHalf<'_>) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        while let len @ 1.. = server.read(&mut buffer).await? {
            let reply = &buffer[..len];
            if self.is_trapped.load(Ordering::SeqCst) && reply.ends_with(&[END_OF_STREAM]) {
                self.spring().await;
            }
            client.write_all(reply).await?;
        }
        Ok(())
    }

    /// Returns once the connection may go on.
    async fn spring(&self) {
        self.shared.state.send_if_modified(|state| {
            let is_set = *state == State::Set;
            if is_set {
                *state = State::Sprung;
            }
            is_set
        });
        self.until(|state| state != State::Sprung).await;
        let state = *self.shared.state.borrow();
        if self.is_ended_by(state) {
            future::pending().await
        }
    }

    fn is_ended_by(&self, state: State) -> bool {
        state == State::Closed || (state == State::Cut && self.is_trapped.load(Ordering::SeqCst))
    }

    async fn until(&self, is_reached: impl Fn(State) -> bool) {
        let _ = self.shared.state.subscribe().wait_for(|state| is_reached(*state)).await;
    }
}
