//! Where the tools get frames: from sockets, files, the logs of other runtimes, and `/proc`.

pub(crate) mod cgroup;
pub(crate) mod cpu_time;
mod decode;
pub mod descendants;
pub mod eventlog;
pub mod ghc;
pub mod go;
pub mod job;
pub mod named;
pub mod os;
pub mod process;
pub mod recording;
pub mod relay;
pub mod socket;
mod text_log;
