//! Where a running program keeps what it counts, and the streams that its frames go into.

pub(crate) mod block;
pub(crate) mod holds;
pub(crate) mod kernel;
pub(crate) mod site;
pub(crate) mod stream;
pub(crate) mod timesheet;
