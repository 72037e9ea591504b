//! `client HOST:PORT METHOD PATH [BODY]` prints the answer.

use service::client::{Failure, send};
use sparktop::net::TcpStream;
use sparktop::time::{Duration, timeout};

fn main() -> Result<(), Failure> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [host, method, path, body @ ..] = &arguments[..] else {
        return Err("usage: client HOST:PORT METHOD PATH [BODY]".into());
    };
    let request = hyper::Request::builder()
        .method(method.as_str())
        .uri(path)
        .header("host", host)
        .body(body.join(" "))?;
    let exchange = async { send(TcpStream::connect(host).await?, request).await };
    let response = sparktop::Cluster::builder()
        .build()?
        .block_on(timeout(Duration::from_secs(10), exchange))??;
    println!("{}\n{}", response.status(), response.body());
    Ok(())
}
