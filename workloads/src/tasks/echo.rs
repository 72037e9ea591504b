//! A TCP echo server and its clients, on loopback, with async-io's sockets.

use std::net::{Ipv4Addr, TcpListener, TcpStream};

use async_io::Async;
use futures_lite::{AsyncReadExt, AsyncWriteExt};

use super::crew::Crew;
use super::{Runtime, Sparktop};
use crate::plan::{Failure, Job, Limit, Outcome, Setting, Workload};

// Each connection takes two descriptors, and 1,024 is a common limit.
const CONNECTIONS: Setting =
    Setting { name: "connections", help: "Clients", default: 64, accepted: 1..=10_000 };
// A client writes a whole message before it reads, so one has to fit in the sockets' buffers.
const BYTES: Setting =
    Setting { name: "bytes", help: "Bytes in each message", default: 64, accepted: 1..=65_536 };

pub(crate) const ECHO: Workload = Workload {
    name: "echo",
    about: "A TCP echo server and its clients, on loopback",
    caption: "The I/O thread wakes tasks from outside, so pushes are extern. Runs are system calls.",
    round: "a message there and back on every connection",
    settings: &[CONNECTIONS, BYTES],
    run: |cluster, job| cluster.block_on(echo::<Sparktop>(job)),
};

/// An operation is one message there and back.
pub async fn echo<R: Runtime>(job: &Job) -> Outcome {
    let (connections, bytes) = (job.get(&CONNECTIONS), job.get(&BYTES) as usize);
    let listener = Async::<TcpListener>::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.get_ref().local_addr()?;
    let mut pairs = Vec::new();
    for _ in 0..connections {
        let client = Async::<TcpStream>::connect(address).await?;
        let server = loop {
            // Anyone on this machine can connect to the port; only our own client is served.
            let (server, peer) = listener.accept().await?;
            if peer == client.get_ref().local_addr()? {
                break server;
            }
        };
        client.get_ref().set_nodelay(true)?;
        server.get_ref().set_nodelay(true)?;
        pairs.push((client, server));
    }
    let mut crew = Crew::new();
    for (client, server) in pairs {
        crew.spawn::<R>(serve(server, bytes));
        crew.spawn::<R>(call(client, bytes, job.limit.clone()));
    }
    job.limit.check(crew.total().await?, connections)
}

async fn serve(mut stream: Async<TcpStream>, bytes: usize) -> Outcome {
    let mut buffer = vec![0; bytes];
    loop {
        match stream.read(&mut buffer).await? {
            0 => return Ok(0),
            length => stream.write_all(&buffer[..length]).await?,
        }
    }
}

async fn call(mut stream: Async<TcpStream>, bytes: usize, limit: Limit) -> Outcome {
    let (mut message, mut reply) = (vec![0; bytes], vec![0; bytes]);
    let mut random = fastrand::Rng::new();
    let mut trips = 0;
    while limit.allows(trips) {
        random.fill(&mut message);
        stream.write_all(&message).await?;
        stream.read_exact(&mut reply).await?;
        if reply != message {
            return Err(Failure::Wrong(format!("reply {trips} differs from its message")));
        }
        trips += 1;
    }
    Ok(trips)
}
