//! Keeping our own threads' writes from ending the program.

use nix::sys::signal::{SigSet, Signal};

/// Makes a broken pipe an error for the calling thread, whatever the program does with SIGPIPE.
pub(crate) fn block() {
    // It fails only for a signal that does not exist.
    let _ = SigSet::from(Signal::SIGPIPE).thread_block();
}
