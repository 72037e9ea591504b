//! Sockets, with Tokio's names.
//!
//! Streams have futures-io's `AsyncRead` and `AsyncWrite`, Tokio's under the feature `tokio`, and hyper's
//! `Read` and `Write` under `hyper`. A future that is dropped has moved no bytes and taken no connection.
//!
//! A socket belongs to the cluster in which it was made. It works from any thread or other cluster while
//! that one runs, and gives errors after its shutdown.
//!
//! ```
//! use futures_lite::{AsyncReadExt, AsyncWriteExt};
//! use sparktop::net::{TcpListener, TcpStream};
//!
//! sparktop::Cluster::builder().build()?.block_on(async {
//!     let listener = TcpListener::bind("127.0.0.1:0").await?;
//!     let mut client = TcpStream::connect(listener.local_addr()?).await?;
//!     listener.accept().await?.0.write_all(b"hello").await?;
//!     let mut greeting = String::new();
//!     client.read_to_string(&mut greeting).await?;
//!     assert_eq!(greeting, "hello");
//!     std::io::Result::Ok(())
//! })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[macro_use]
mod socket;
#[macro_use]
mod stream;
mod accept;
mod address;
mod split;
pub mod tcp;
mod udp;
#[cfg(any(feature = "tokio", feature = "hyper"))]
mod uninit;
pub mod unix;

pub use address::{ToSocketAddrs, lookup_host};
pub use split::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, WriteHalf};
#[doc(inline)]
pub use tcp::{TcpListener, TcpStream};
pub use udp::UdpSocket;
#[doc(inline)]
pub use unix::{UnixListener, UnixStream};
