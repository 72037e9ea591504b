//! The viewer's side of publishing: finding programs, and reading their frames.

mod connection;
mod finder;
mod listeners;
mod rendezvous;
mod survey;
mod target;

pub use connection::{Connection, ConnectionError};
pub(crate) use finder::{Finder, complaint};
pub use rendezvous::{KeepOpen, Rendezvous};
pub use survey::{Program, Survey};
pub use target::{TargetError, find_program};
