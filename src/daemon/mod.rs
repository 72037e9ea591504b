//! What `sparktop daemon` does, without its command line.

pub mod store;
