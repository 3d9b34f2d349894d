//! The text of a file in UTF-8, cut into chunks of whole rows.

use std::ops::Range;
use std::time::Duration;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use tokio::io::AsyncReadExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::cells::Cell;
use crate::error::{bail, error};
use crate::store::codec::Bytes;
use crate::store::storage;
use crate::{Error, Result};

const DECODED_AT_ONCE: usize = 64 << 10;
/// Files take turns at gathering a longer row, so that several which never end do not add up.
const LONG_ROW_BYTES: usize = 8 << 20;
static LONG_ROW_TURN: Semaphore = Semaphore::const_new(1);
/// The file whose turn it is may itself be waiting, for a pipe or for its reader.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
pub(super) const ENCODING_ADVICE: &str =
    "name the file's encoding with <encoding>, such as windows-1252, or binary for any bytes";

/// Whole rows. Those of CSV and TSV have been split into cells.
#[derive(Default)]
pub(super) struct Chunk {
    pub bytes: Vec<u8>,
    pub first_line: u64,
    pub line_ends: usize,
    pub cells: Vec<Cell>,
    /// For each row, the number of cells up to its end.
    pub ends: Vec<u32>,
    /// The lines that could not be split, if those are rejected.
    pub broken: Vec<Misfit>,
}

/// The bytes of a row that cannot be loaded, and why.
pub(super) type Misfit = (Range<usize>, Error);

impl Chunk {
    /// The line of the file in which the byte at `offset` lies.
    pub(super) fn line_of(&self, offset: usize) -> u64 {
        self.first_line + line_ends(&self.bytes[..offset.min(self.bytes.len())])
    }

    pub(super) fn at_line(&self, error: Error, offset: usize) -> Error {
        error.context(format_args!("line {}", self.line_of(offset)))
    }

    /// The lines of ascending offsets, in one pass.
    pub(super) fn lines_of(&self, offsets: impl Iterator<Item = usize>) -> impl Iterator<Item = u64> {
        let end = if self.bytes.contains(&b'\n') { b'\n' } else { b'\r' };
        offsets.scan((0, self.first_line), move |(at, line), offset| {
            *line += memchr::memchr_iter(end, &self.bytes[std::mem::replace(at, offset)..offset]).count() as u64;
            Some(*line)
        })
    }

    /// The bytes of a row of cells, with its quotes and without its line break.
    pub(super) fn span_of(&self, row: &[Cell]) -> Range<usize> {
        let (start, end) = (row[0].start as usize, row[row.len() - 1].end as usize);
        let start = memchr::memrchr2(b'\n', b'\r', &self.bytes[..start]).map_or(0, |at| at + 1);
        start..memchr::memchr2(b'\n', b'\r', &self.bytes[end..]).map_or(self.bytes.len(), |len| end + len)
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = &[Cell]> {
        let starts = std::iter::once(&0).chain(&self.ends);
        starts.zip(&self.ends).map(|(start, end)| &self.cells[*start as usize..*end as usize])
    }
}

fn line_ends(bytes: &[u8]) -> u64 {
    match memchr::memchr_iter(b'\n', bytes).count() {
        0 => memchr::memchr_iter(b'\r', bytes).count() as u64,
        count => count as u64,
    }
}

pub(super) fn row_too_long(limit: usize) -> Error {
    error!(Limit, "a row passes the limit max_row_bytes={limit}; is a quote never closed?")
}

pub(super) struct TextBuffer {
    reader: Bytes,
    /// `None` for bytes that stay as they are.
    decoder: Option<Decoder>,
    pub buffer: Vec<u8>,
    /// The line at which the buffer begins.
    pub line: u64,
    pub has_bom: bool,
    pub has_ended: bool,
    /// How many more bytes may be read. A sample ends in the middle of a row.
    allowance: u64,
    turn: Option<SemaphorePermit<'static>>,
}

impl TextBuffer {
    /// A byte order mark outranks `encoding`.
    pub(super) async fn open(mut reader: Bytes, encoding: Option<&'static Encoding>, allowance: u64) -> Result<Self> {
        let mut start = Vec::new();
        (&mut reader).take(3).read_to_end(&mut start).await.map_err(storage)?;
        let (marked, mark_len) = Encoding::for_bom(&start).unzip();
        let decoder =
            marked.or(encoding).filter(|encoding| *encoding != UTF_8).map(Encoding::new_decoder_without_bom_handling);
        let reader = Box::new(std::io::Cursor::new(start.split_off(mark_len.unwrap_or(0))).chain(reader));
        Ok(Self {
            reader,
            decoder,
            buffer: Vec::new(),
            line: 1,
            has_bom: marked.is_some(),
            has_ended: false,
            allowance,
            turn: None,
        })
    }

    /// Whether the buffer reaches the end of the file.
    pub(super) fn is_whole(&self) -> bool {
        self.has_ended && self.allowance > 0
    }

    /// Reads until the buffer has `len` bytes. How the bytes arrive makes no difference, so chunks are repeatable.
    pub(super) async fn fill(&mut self, len: usize) -> Result<()> {
        if self.has_ended || self.buffer.len() >= len {
            return Ok(());
        }
        if len > LONG_ROW_BYTES && self.turn.is_none() {
            self.turn = tokio::time::timeout(LONGEST_WAIT, LONG_ROW_TURN.acquire()).await.ok().and_then(Result::ok);
        }
        // A buffer that grew by itself would double. A decoded byte takes up to three.
        let spare = if self.decoder.is_some() { 4 * DECODED_AT_ONCE } else { 0 };
        if self.buffer.try_reserve_exact(len - self.buffer.len() + spare).is_err() {
            bail!(Limit, "line {}: there is no memory for a row of {len} bytes; is a quote never closed?", self.line);
        }
        let mut raw = Vec::new();
        while self.buffer.len() < len && !self.has_ended {
            let (wanted, into) = match self.decoder {
                None => (len - self.buffer.len(), &mut self.buffer),
                Some(_) => (DECODED_AT_ONCE, &mut raw),
            };
            into.reserve(wanted);
            let read =
                (&mut self.reader).take(self.allowance.min(wanted as u64)).read_to_end(into).await.map_err(storage)?;
            self.allowance -= read as u64;
            self.has_ended = read < wanted;
            self.decode(&raw)?;
            raw.clear();
        }
        Ok(())
    }

    fn decode(&mut self, raw: &[u8]) -> Result<()> {
        let is_last = self.is_whole();
        let Some(decoder) = &mut self.decoder else { return Ok(()) };
        let start = self.buffer.len();
        self.buffer.resize(start + decoder.max_utf8_buffer_length_without_replacement(raw.len()).unwrap_or(0), 0);
        let (outcome, _, written) = decoder.decode_to_utf8_without_replacement(raw, &mut self.buffer[start..], is_last);
        self.buffer.truncate(start + written);
        if outcome != DecoderResult::InputEmpty {
            bail!(
                Malformed,
                "line {} is not {}",
                self.line + line_ends(&self.buffer),
                decoder.encoding().name();
                ENCODING_ADVICE
            );
        }
        Ok(())
    }

    /// Takes the first `len` bytes off the buffer.
    pub(super) fn take(&mut self, len: usize) -> Chunk {
        self.turn = None;
        let rest = self.buffer.split_off(len);
        let bytes = std::mem::replace(&mut self.buffer, rest);
        let (first_line, line_ends) = (self.line, line_ends(&bytes));
        self.line += line_ends;
        Chunk { bytes, first_line, line_ends: line_ends as usize, ..Chunk::default() }
    }

    /// Reads about `len` bytes, or more until `split` finds a whole row in them. It says how many bytes its rows take.
    pub(super) async fn next<T>(
        &mut self,
        mut len: usize,
        max_row_bytes: usize,
        mut split: impl FnMut(&[u8], bool) -> Result<(usize, T), (usize, Error)>,
    ) -> Result<Option<(Chunk, T)>> {
        // Cells count their bytes in 32 bits.
        let limit = max_row_bytes.min(i32::MAX as usize);
        len = len.min(limit);
        loop {
            self.fill(len).await?;
            let at_line = |(offset, error): (usize, Error)| {
                error.context(format_args!("line {}", self.line + line_ends(&self.buffer[..offset])))
            };
            match split(&self.buffer, self.is_whole()).map_err(at_line)? {
                (used @ 1.., found) => return Ok(Some((self.take(used), found))),
                _ if self.has_ended => return Ok(None),
                _ if self.buffer.len() > limit => return Err(at_line((0, row_too_long(limit)))),
                _ => len = (self.buffer.len() * 2).min(limit + 1),
            }
        }
    }
}
