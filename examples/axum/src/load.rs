//! A customer for each route, on plain threads, so that none of their work shows in the runtime.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::Duration;

const PATHS: [&str; 4] = ["/health", "/products/7", "/search", "/invoices/42"];
const BETWEEN_REQUESTS: Duration = Duration::from_millis(10);

/// They go on until the server is gone.
pub fn start(server: SocketAddr) {
    for path in PATHS {
        thread::spawn(move || {
            while get(server, path).is_ok() {
                thread::sleep(BETWEEN_REQUESTS);
            }
        });
    }
}

fn get(server: SocketAddr, path: &str) -> io::Result<u64> {
    let mut stream = TcpStream::connect(server)?;
    let request = format!("GET {path} HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes())?;
    io::copy(&mut stream, &mut io::sink())
}
