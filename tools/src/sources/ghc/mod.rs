//! A running Haskell program. `docs/ghc.md` has what can be seen of one, and when.

mod binary;
mod live;
mod options;

pub use binary::GhcBinary;
pub use live::LiveLog;
pub use options::RtsOptions;
