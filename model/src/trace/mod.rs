//! The events of a trace, in the format of GHC's eventlog.

pub mod event;
pub mod framing;
