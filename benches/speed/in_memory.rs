//! Decoding and encoding without a socket, beside a plain copy of the same bytes.

use std::hint::black_box;

use arrowhouse::Client;
use arrowhouse::bench_support::{decode, encode};
use bytes::Bytes;

use crate::Result;
use crate::timing::{Stopwatch, median, spread};
use crate::workloads::Workload;

const ROUNDS: usize = 11;
/// Fits the processor's cache. With a larger one the copy is slower than decoding, and so no floor.
const SINK_BYTES: usize = 256 << 10;

pub const HEADER: &str = "\
| Workload | Blocks | Copy | Decode ÷ copy | Encode ÷ copy |
| --- | ---: | ---: | ---: | ---: |
";

/// Seconds of CPU.
struct Round {
    copy: f64,
    decode: f64,
    encode: f64,
}

/// Stands in for a socket: every byte is copied once, into memory that is used again.
struct Sink(Vec<u8>);

impl Sink {
    fn write(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(self.0.len()) {
            self.0[..piece.len()].copy_from_slice(piece);
            black_box(&mut self.0);
        }
    }
}

/// Returns a row of the table.
pub async fn measure(client: &Client, workload: &Workload, sql: &str) -> Result<String> {
    let batches = client.query(format!("{sql} LIMIT {}", workload.rows / 2)).collect().await?;
    let mut blocks = Vec::new();
    encode(&batches, |part| blocks.extend_from_slice(part))?;
    let blocks = Bytes::from(blocks);

    let mut originals = batches.iter();
    decode(blocks.clone(), |batch| assert!(originals.next() == Some(&batch), "a round trip changed a batch")).await?;
    assert_eq!(originals.len(), 0);

    let (mut sink, mut rounds) = (Sink(vec![0; SINK_BYTES]), Vec::new());
    for _ in 0..ROUNDS {
        let stopwatch = Stopwatch::start();
        sink.write(&blocks);
        let copied = stopwatch.read().cpu;
        decode(blocks.clone(), |batch| drop(black_box(batch))).await?;
        let decoded = stopwatch.read().cpu;
        encode(&batches, |part| sink.write(part))?;
        rounds.push(Round { copy: copied, decode: decoded - copied, encode: stopwatch.read().cpu - decoded });
    }
    let gigabytes = blocks.len() as f64 / 1e9;
    Ok(format!(
        "| `{}` | {gigabytes:.2} GB | {:.1} GB/s | {} | {} |\n",
        workload.name,
        median(&rounds, |round| gigabytes / round.copy),
        spread(&rounds, |round| round.decode / round.copy),
        spread(&rounds, |round| round.encode / round.copy),
    ))
}
