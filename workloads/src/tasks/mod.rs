//! Workloads of async tasks. Those that are benchmarked are generic over the [`Runtime`], so that
//! every runtime runs the same code. Each is a future for the runtime's `block_on`.

pub(crate) mod bursty;
pub(crate) mod chains;
pub(crate) mod churn;
pub(crate) mod crew;
pub(crate) mod cycle;
pub(crate) mod echo;
mod heartbeat;
pub(crate) mod hog;
pub(crate) mod transfer;
pub(crate) mod yielding;

pub use chains::spawn;
pub use churn::churn;
pub use cycle::{cycle, pingpong};
pub use echo::echo;
pub(crate) use heartbeat::beside_heartbeats;
pub use transfer::transfer;
pub use yielding::yielding;

use crate::plan::Setting;

/// What the workloads need of the runtime that they are running on.
pub trait Runtime: 'static {
    /// Starts a detached task.
    #[track_caller]
    fn spawn(future: impl Future<Output = ()> + Send + 'static);

    /// Lets other tasks run.
    fn yield_now() -> impl Future<Output = ()> + Send;
}

/// The current sparktop cluster.
pub struct Sparktop;

impl Runtime for Sparktop {
    fn spawn(future: impl Future<Output = ()> + Send + 'static) {
        sparktop::spawn(future);
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        sparktop::yield_now()
    }
}

const TASKS: Setting =
    Setting { name: "tasks", help: "Tasks per processor", default: 100, accepted: 2..=100_000 };
