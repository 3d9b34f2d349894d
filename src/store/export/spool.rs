//! The bytes of an export, on their way from the thread that encodes them to the task that stores them.

use std::io::{self, Write};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::mpsc::{self, Receiver, Sender};

use crate::Result;
use crate::bytes::Put;
use crate::error::error;
use crate::io::Pooled;

const PIECE_BYTES: usize = 1 << 20;
const WAITING_PIECES: usize = 4;

/// Each file is a start, its bytes and an end.
pub(super) enum Piece {
    Start,
    Bytes(Pooled),
    End,
}

/// It blocks while the store is behind, so it is not for async code.
#[derive(Clone)]
pub(super) struct Pieces(Sender<Piece>);

impl Pieces {
    pub(super) fn new() -> (Self, Receiver<Piece>) {
        let (sender, receiver) = mpsc::channel(WAITING_PIECES);
        (Self(sender), receiver)
    }

    pub(super) fn send(&self, piece: Piece) -> Result<()> {
        self.0.blocking_send(piece).map_err(|_| error!(Cancelled, "the export was stopped"))
    }
}

/// Cuts what a writer writes into pieces.
pub(super) struct Spool {
    pieces: Pieces,
    piece: Pooled,
    /// The count of its bytes, which stays up to date.
    pub written: Arc<AtomicU64>,
}

impl Spool {
    pub(super) fn new(pieces: Pieces) -> Self {
        Self { pieces, piece: Pooled::default(), written: Arc::default() }
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.piece.len() == PIECE_BYTES {
            self.flush()?;
        }
        if self.piece.capacity() == 0 {
            self.piece = Pooled::expecting(PIECE_BYTES);
        }
        let len = bytes.len().min(PIECE_BYTES - self.piece.len());
        self.piece.put(&bytes[..len]);
        self.written.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.piece.len() == 0 {
            return Ok(());
        }
        self.pieces.send(Piece::Bytes(mem::take(&mut self.piece))).map_err(io::Error::other)
    }
}
