//! A TCP echo server and its clients, on loopback.

use std::net::{Ipv4Addr, TcpListener, TcpStream};

use futures_lite::{AsyncReadExt, AsyncWriteExt};

use super::group::TaskGroup;
use super::{Socket, Sparktop, TaskRuntime};
use crate::plan::{Invocation, Setting, StopAfter, Workload, WorkloadError, WorkloadResult};

// Each connection takes two descriptors, and 1,024 is a common limit.
const CONNECTIONS: Setting =
    Setting { name: "connections", help: "Clients", default: 64, accepted: 1..=10_000 };
// A client writes a whole message before it reads, so one has to fit in the sockets' buffers.
const BYTES: Setting =
    Setting { name: "bytes", help: "Bytes in each message", default: 64, accepted: 1..=65_536 };

pub(crate) const ECHO: Workload = Workload {
    name: "echo",
    about: "A TCP echo server and its clients, on loopback",
    caption: "Processors take the events themselves, so pushes are local. Every read waits: see the I/O tab.",
    round: "a message there and back on every connection",
    settings: &[CONNECTIONS, BYTES],
    run: |cluster, job| cluster.block_on(echo::<Sparktop>(job)),
};

/// An operation is one message there and back.
pub async fn echo<R: TaskRuntime>(job: &Invocation) -> WorkloadResult {
    let (connections, bytes) = (job.get(&CONNECTIONS), job.get(&BYTES) as usize);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    let mut pairs = Vec::new();
    for _ in 0..connections {
        let client = TcpStream::connect(address)?;
        let server = loop {
            // Anyone on this machine can connect to the port; only our own client is served.
            let (server, peer) = listener.accept()?;
            if peer == client.local_addr()? {
                break server;
            }
        };
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        pairs.push((R::register(client)?, R::register(server)?));
    }
    let mut group = TaskGroup::new();
    for (client, server) in pairs {
        group.spawn::<R>(serve(server, bytes));
        group.spawn::<R>(call(client, bytes, job.limit.clone()));
    }
    job.limit.check(group.total().await?, connections)
}

async fn serve(mut stream: impl Socket, bytes: usize) -> WorkloadResult {
    let mut buffer = vec![0; bytes];
    loop {
        match stream.read(&mut buffer).await? {
            0 => return Ok(0),
            length => stream.write_all(&buffer[..length]).await?,
        }
    }
}

async fn call(mut stream: impl Socket, bytes: usize, limit: StopAfter) -> WorkloadResult {
    let (mut message, mut reply) = (vec![0; bytes], vec![0; bytes]);
    let mut random = fastrand::Rng::new();
    let mut trips = 0;
    while limit.allows(trips) {
        random.fill(&mut message);
        stream.write_all(&message).await?;
        stream.read_exact(&mut reply).await?;
        if reply != message {
            return Err(WorkloadError::Wrong(format!("reply {trips} differs from its message")));
        }
        trips += 1;
    }
    Ok(trips)
}
