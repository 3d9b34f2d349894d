//! Each codec through a relay that passes 1 Gbit/s.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use crate::reads::smaller;
use crate::run::{Job, interleaved, ratio, wall};
use crate::timing::median;
use crate::{Result, Stage};

const BYTES_PER_SECOND: f64 = 125e6;
/// An idle link saves up no more than this, which makes up for sleeping too long.
const BURST: Duration = Duration::from_millis(2);

pub async fn measure(stage: &Stage) -> Result<()> {
    let port = relay(stage.server.port())?;
    println!("| Workload | None | LZ4 | ZSTD | LZ4 ÷ best |\n| --- | ---: | ---: | ---: | ---: |");
    for workload in smaller() {
        let sql = workload.prepare(&stage.client).await?;
        let jobs =
            ["none", "lz4", "zstd"].map(|codec| Job { port, ..Job::new(stage, "arrowhouse", "read", codec, &sql) });
        let all = interleaved(&jobs, workload.rows).into_iter().collect::<Result<Vec<_>>>()?;
        let cells: Vec<_> = all.iter().map(|samples| format!("{:.2} s", median(samples, wall))).collect();
        let behind = all.iter().map(|other| ratio(&all[1], other, wall)).fold(1.0, f64::max);
        println!("| `{}` | {} | {behind:.2} |", workload.name, cells.join(" | "));
        workload.remove(&stage.client).await?;
    }
    Ok(())
}

fn relay(server: u16) -> io::Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (near, far) = (listener.accept()?.0, TcpStream::connect(("127.0.0.1", server))?);
            for (from, to) in [(near.try_clone()?, far.try_clone()?), (far, near)] {
                thread::spawn(move || pass(from, to));
            }
        }
    });
    Ok(port)
}

fn pass(mut from: TcpStream, mut to: TcpStream) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (mut buffer, mut free_at) = (vec![0; 128 << 10], Instant::now());
    while let len @ 1.. = from.read(&mut buffer)? {
        free_at = free_at.max(Instant::now() - BURST) + Duration::from_secs_f64(len as f64 / BYTES_PER_SECOND);
        thread::sleep(free_at.saturating_duration_since(Instant::now()));
        to.write_all(&buffer[..len])?;
    }
    to.shutdown(Shutdown::Write)
}
