//! Workloads of async tasks. Those that are benchmarked are generic over the [`TaskRuntime`], so that
//! every runtime runs the same code. Each is a future for the runtime's `block_on`.

pub(crate) mod blocking;
pub(crate) mod bursty;
pub(crate) mod chains;
pub(crate) mod churn;
pub(crate) mod cycle;
pub(crate) mod echo;
pub(crate) mod group;
mod heartbeat;
pub(crate) mod hog;
pub(crate) mod timers;
pub(crate) mod transfer;
pub(crate) mod yielding;

use std::io;
use std::net::TcpStream;
use std::time::Duration;

pub use chains::spawn;
pub use churn::churn;
pub use cycle::{cycle, pingpong};
pub use echo::echo;
use futures_lite::{AsyncRead, AsyncWrite};
pub(crate) use heartbeat::beside_heartbeats;
pub use timers::timeouts;
pub use transfer::transfer;
pub use yielding::yielding;

use crate::plan::Setting;

/// What the workloads need of the runtime that they are running on.
pub trait TaskRuntime: 'static {
    /// Starts a detached task.
    #[track_caller]
    fn spawn(future: impl Future<Output = ()> + Send + 'static);

    /// Lets other tasks run.
    fn yield_now() -> impl Future<Output = ()> + Send;

    /// Hands a socket to the I/O driver that this runtime's users would choose.
    fn register(stream: TcpStream) -> io::Result<impl Socket>;

    /// Gives whether `future` ended within `limit`, by this runtime's timers.
    fn within(
        limit: Duration,
        future: impl Future<Output = ()> + Send,
    ) -> impl Future<Output = bool> + Send;
}

/// A stream that a task can own.
pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Socket for S {}

/// The current sparktop cluster.
pub struct Sparktop;

impl TaskRuntime for Sparktop {
    fn spawn(future: impl Future<Output = ()> + Send + 'static) {
        sparktop::spawn(future);
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        sparktop::yield_now()
    }

    fn register(stream: TcpStream) -> io::Result<impl Socket> {
        sparktop::net::TcpStream::from_std(stream)
    }

    async fn within(limit: Duration, future: impl Future<Output = ()> + Send) -> bool {
        sparktop::time::timeout(limit, future).await.is_ok()
    }
}

const TASKS: Setting =
    Setting { name: "tasks", help: "Tasks per processor", default: 100, accepted: 2..=100_000 };
