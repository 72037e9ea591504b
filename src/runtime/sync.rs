//! The primitives of the queues and the sleep protocol, which loom replaces to check that code.

#[cfg(not(all(test, sparktop_loom)))]
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard, atomic};

#[cfg(all(test, sparktop_loom))]
pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard, atomic};

/// Whether this is a loom build, in which capacities shrink so that the model reaches overflow.
pub(crate) const MODELLING: bool = cfg!(all(test, sparktop_loom));

/// Sets low bits of whatever pointer is there, with relaxed ordering. Loom has no `fetch_or` for it.
pub(crate) fn set_tag<T>(pointer: &atomic::AtomicPtr<T>, tag: usize) {
    use atomic::Ordering::Relaxed;

    #[cfg(not(all(test, sparktop_loom)))]
    pointer.fetch_or(tag, Relaxed);
    #[cfg(all(test, sparktop_loom))]
    let _ = pointer.fetch_update(Relaxed, Relaxed, |it| Some(it.map_addr(|address| address | tag)));
}

/// Checks `scenario` in every order of events that needs at most two preemptions, or as many as
/// `LOOM_MAX_PREEMPTIONS` says.
#[cfg(all(test, sparktop_loom))]
pub(crate) fn model(scenario: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(2);
    builder.check(scenario);
}

/// A thread-local with a constant initial value, which loom's macro has no syntax for.
macro_rules! const_thread_local {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
        #[cfg(not(all(test, sparktop_loom)))]
        std::thread_local!($(#[$doc])* static $name: $type = const { $value });
        #[cfg(all(test, sparktop_loom))]
        loom::thread_local!(static $name: $type = $value);
    };
}
pub(crate) use const_thread_local;
