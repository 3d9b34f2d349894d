//! Reads an Arrow IPC stream, and insists that it is whole.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::thread;

use arrowhouse::arrow::array::RecordBatch;
use arrowhouse::arrow::error::ArrowError;
use arrowhouse::arrow::ipc::reader::StreamReader;
use futures::{Stream, stream};
use tokio::sync::mpsc::{self, Sender};

use crate::Result;

const THREAD_NAME: &str = "arrow-input";
/// The first bytes of every message in a stream.
const CONTINUATION: [u8; 4] = [0xff; 4];

/// The batches in a file, or on stdin for `-`. There is at least one, so that the columns are known.
///
/// A thread decodes the next batch while the caller sends this one.
pub fn read(path: PathBuf) -> Result<impl Stream<Item = Result<RecordBatch>> + Send + 'static> {
    silence_decoder_panics();
    let (sender, mut receiver) = mpsc::channel(1);
    thread::Builder::new().name(THREAD_NAME.to_owned()).spawn(move || {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| forward(&path, &sender)));
        if let Err(error) = outcome.unwrap_or_else(|_| Err("the Arrow stream is damaged".into())) {
            let name = if is_stdin(&path) { Path::new("stdin") } else { &path };
            let _ = sender.blocking_send(Err(format!("{}: {error}", name.display()).into()));
        }
    })?;
    Ok(stream::poll_fn(move |context| receiver.poll_recv(context)))
}

/// Arrow's decoder panics on some damaged input, which is then reported like any other error.
fn silence_decoder_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if thread::current().name() != Some(THREAD_NAME) {
            report(panic);
        }
    }));
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn forward(path: &Path, sender: &Sender<Result<RecordBatch>>) -> Result {
    let source: Box<dyn Read> = if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut source = BufReader::new(source);
    let mut start = [0; 4];
    Unending(&mut source).read_exact(&mut start)?;
    if start != CONTINUATION {
        return Err(match &start {
            b"PAR1" => "this is Parquet, which `arrowhouse sql` loads with --table and INSERT INTO … SELECT",
            b"ARRO" => "this is an Arrow IPC file, and only the stream format is read",
            _ => "this is not an Arrow IPC stream",
        }
        .into());
    }
    let mut reader = StreamReader::try_new(Unending(start.chain(&mut source)), None).map_err(cause)?;
    let first = reader.next();
    // A reader that has met the marker stays at its end.
    let first = first.unwrap_or_else(|| Ok(RecordBatch::new_empty(reader.schema())));
    for batch in [first].into_iter().chain(reader) {
        sender.blocking_send(Ok(batch.map_err(cause)?)).map_err(|_| "the insert has ended")?;
    }
    match source.fill_buf()? {
        [] => Ok(()),
        _ => Err("more data follows the Arrow stream's end-of-stream marker".into()),
    }
}

fn cause(error: ArrowError) -> arrowhouse::BoxError {
    match error {
        ArrowError::IoError(_, cause) => cause.into(),
        other => format!("the Arrow stream is damaged: {other}").into(),
    }
}

/// Turns the end of input into an error. Arrow's reader would take it for the end of the stream.
struct Unending<R>(R);

impl<R: Read> Read for Unending<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => Err(io::Error::other("the Arrow stream ends before its end-of-stream marker")),
            count => Ok(count),
        }
    }
}
