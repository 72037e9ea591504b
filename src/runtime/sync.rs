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
    model_with_preemptions(2, scenario);
}

/// For a scenario with too many threads for the usual bound.
#[cfg(all(test, sparktop_loom))]
pub(crate) fn model_with_preemptions(most: usize, scenario: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(most);
    builder.check(scenario);
}

/// A fence that a model can weaken, to show that it would notice.
#[cfg(all(test, sparktop_loom))]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ModelledFence {
    Sleep,
    Light,
    Heavy,
}

#[cfg(all(test, sparktop_loom))]
impl ModelledFence {
    std::thread_local! {
        /// Loom runs all of a model's threads on the test's own.
        static CURRENT: std::cell::Cell<Option<ModelledFence>> = const { std::cell::Cell::new(None) };
    }

    pub(crate) fn is_weakened(self) -> bool {
        Self::CURRENT.get() == Some(self)
    }

    /// Asserts that `scenario` then fails with this complaint. A model cannot be resumed after a
    /// failure, so the calling test runs again in a process of its own.
    pub(crate) fn breaks(self, scenario: fn(), complaint: &str) {
        const CHILD: &str = "SPARKTOP_LOOM_WEAKEN";
        if std::env::var_os(CHILD).is_some() {
            Self::CURRENT.set(Some(self));
            return model(scenario);
        }
        let child = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
            .env(CHILD, "1")
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&child.stderr);
        assert!(!child.status.success() && stderr.contains(complaint), "{stderr}");
    }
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
#[cfg(all(test, sparktop_loom))]
pub(crate) use loom::cell::UnsafeCell;

/// In the form of loom's, which checks that no two accesses race.
#[cfg(not(all(test, sparktop_loom)))]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(all(test, sparktop_loom)))]
impl<T> UnsafeCell<T> {
    #[inline(always)]
    pub(crate) fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline(always)]
    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}
