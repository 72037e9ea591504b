//! What is counted, how it is added up, and how it is shown as text.
//!
//! This module knows no runtime. Sources fill in a [`frame::FrameData`]; outputs read one.

pub(crate) mod block;
pub(crate) mod catalogue;
pub(crate) mod finding;
pub(crate) mod frame;
pub(crate) mod kernel;
pub(crate) mod latency;
#[cfg(feature = "tools")]
pub(crate) mod parse;
pub(crate) mod pools;
pub(crate) mod site;
pub(crate) mod sparks;
pub(crate) mod stream;
pub(crate) mod summary;
pub(crate) mod timesheet;
pub mod units;
pub(crate) mod values;
#[cfg(feature = "tools")]
pub(crate) mod window;
