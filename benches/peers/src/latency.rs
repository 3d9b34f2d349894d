//! `SELECT 1` on a warm pool, beside a bare socket's round trip.

use std::io::{Read, Write};
use std::time::Instant;

use crate::drain::{EMPTY_BLOCK, END_OF_STREAM, connect, query};
use crate::timing::{median, spread};
use crate::{Result, Stage};

const SQL: &str = "SELECT 1";
const TRIPS: usize = 200;
const ROUNDS: usize = 21;
/// The server's own timing is in the reply, so its size varies by a few bytes.
const SLACK: u64 = 8;

pub async fn measure(stage: &Stage) -> Result<()> {
    let expected = stage.client.query(SQL).execute().await?.bytes.received - SLACK;
    let (mut socket, request, mut reply) = (connect(stage.server.port())?, query(SQL, None, &EMPTY_BLOCK), [0; 4096]);
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        for _ in 0..TRIPS {
            assert_eq!(stage.client.query(SQL).collect().await?[0].num_rows(), 1);
        }
        let (ours, start) = (start.elapsed().as_secs_f64(), Instant::now());
        for _ in 0..TRIPS {
            socket.write_all(&request)?;
            let mut len = 0;
            while (len as u64) < expected || reply[len - 1] != END_OF_STREAM {
                len += Some(socket.read(&mut reply[len..])?).filter(|len| *len > 0).ok_or("the reply ends early")?;
            }
        }
        rounds.push((ours, start.elapsed().as_secs_f64()));
    }
    let microseconds = median(&rounds, |(_, bare)| bare * 1e6 / TRIPS as f64);
    println!("{} the bare socket's {microseconds:.0} µs.", spread(&rounds, |(ours, bare)| ours / bare));
    Ok(())
}
