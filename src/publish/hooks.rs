//! The two process-wide hooks: the dump on SIGUSR1, and the last frame on `process::exit`.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Once};
use std::{io, mem, process};

use super::dumper::{Dumper, SignalPipe};
use super::outlet::{Reporter, print};
use crate::lock::Unpoisoned;
use crate::sys;

static HOOKED: Mutex<Hooked> = Mutex::new(Hooked::NONE);

/// The process that [`HOOKED`] is of. A forked child inherits the hooks, but not the threads.
static HOOKED_PID: AtomicU32 = AtomicU32::new(0);

struct Hooked {
    sources: Vec<Arc<dyn Reporter>>,
    signals: Option<&'static SignalPipe>,
    /// Runs while any source wants dumps.
    dumper: Option<Dumper>,
}

impl Hooked {
    const NONE: Self = Self { sources: Vec::new(), signals: None, dumper: None };
}

/// Keeps one source hooked until it is dropped.
pub(crate) struct Hooks {
    source: Arc<dyn Reporter>,
}

impl Hooks {
    pub(super) fn install(source: Arc<dyn Reporter>) -> io::Result<Self> {
        static EXIT_HOOK: Once = Once::new();
        EXIT_HOOK.call_once(|| sys::call_at_exit(finish_all));

        let mut hooked = HOOKED.lock().unpoisoned();
        if HOOKED_PID.swap(process::id(), Relaxed) != process::id() {
            mem::forget(mem::replace(&mut *hooked, Hooked::NONE));
        }
        if source.outlet().dumps() && hooked.dumper.is_none() {
            if hooked.signals.is_none() {
                hooked.signals = SignalPipe::install()?;
            }
            hooked.dumper = hooked.signals.map(|it| Dumper::start(it, dump_all)).transpose()?;
        }
        hooked.sources.push(Arc::clone(&source));
        Ok(Self { source })
    }
}

impl Drop for Hooks {
    fn drop(&mut self) {
        let mut hooked = HOOKED.lock().unpoisoned();
        hooked.sources.retain(|source| !Arc::ptr_eq(source, &self.source));
        let wanted = hooked.sources.iter().any(|source| source.outlet().dumps());
        let dumper = hooked.dumper.take_if(|_| !wanted);
        drop(hooked);
        if let Some(dumper) = dumper {
            dumper.stop();
        }
    }
}

fn sources() -> Vec<Arc<dyn Reporter>> {
    HOOKED.lock().unpoisoned().sources.clone()
}

fn dump_all() {
    sources().iter().filter(|it| it.outlet().dumps()).for_each(|it| print(&it.snapshot()));
}

extern "C" fn finish_all() {
    if HOOKED_PID.load(Relaxed) == process::id() {
        sources().iter().for_each(|source| source.finish());
    }
}
