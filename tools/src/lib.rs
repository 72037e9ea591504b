//! What the `sparktop` binary does with frames and events: finding, storing, comparing, simulating
//! and exporting them. It is no stable interface.

pub mod daemon;
pub mod diff;
pub mod export;
pub mod machine;
pub mod sim;
pub mod sources;
pub mod stacks;
pub mod sys;
pub mod timeline;
