//! What the tools, the binary and the tests need of the library: mostly the other end of publishing. It may
//! change in any release, which is why they pin the library's version.

pub use crate::publish::{CONNECT_VARIABLE, Peer, Publisher, TALLY_INTERVALS, folder, socket_file};
pub use crate::runtime::{
    MAX_PROCESSORS, TRACE_VARIABLE, check_environment, default_audience, next_join_is_unfenced,
    trace_path,
};
