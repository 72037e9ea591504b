//! Where the tools get frames: from sockets, files, the logs of other runtimes, and `/proc`.

mod cgroup;
pub mod eventlog;
pub mod ghc;
pub mod go;
pub(crate) mod job;
pub(crate) mod neighbours;
pub(crate) mod os;
pub(crate) mod process;
pub mod recording;
pub(crate) mod relay;
pub(crate) mod socket;
