//! A relay to a server on loopback that limits the speed of each connection.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

/// An idle link saves up no more than this, which makes up for sleeping too long.
const BURST: Duration = Duration::from_millis(2);

/// Returns its port.
pub fn relay(server: u16, bytes_per_second: f64) -> io::Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (near, far) = (listener.accept()?.0, TcpStream::connect(("127.0.0.1", server))?);
            for (from, to) in [(near.try_clone()?, far.try_clone()?), (far, near)] {
                thread::spawn(move || pass(from, to, bytes_per_second));
            }
        }
    });
    Ok(port)
}

fn pass(mut from: TcpStream, mut to: TcpStream, bytes_per_second: f64) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (mut buffer, mut free_at) = (vec![0; 128 << 10], Instant::now());
    while let len @ 1.. = from.read(&mut buffer)? {
        free_at = free_at.max(Instant::now() - BURST) + Duration::from_secs_f64(len as f64 / bytes_per_second);
        thread::sleep(free_at.saturating_duration_since(Instant::now()));
        to.write_all(&buffer[..len])?;
    }
    to.shutdown(Shutdown::Write)
}
