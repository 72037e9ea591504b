//! The two process-wide hooks: the dump on SIGUSR1, and the last frame on `process::exit`.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;
use std::{io, process, thread};

use signal_hook::consts::SIGUSR1;
use signal_hook::iterator::{self, Signals};

use super::outlet::{Reporter, print};
use crate::lock::Unpoisoned;
use crate::sys;
use crate::wait::wait_until;

static HOOKED: Mutex<Hooked> =
    Mutex::new(Hooked { sources: Vec::new(), owns_signal: false, dumper: None });

/// The process that set the exit hook. A forked child inherits the hook, but not the threads.
static HOOKED_PID: AtomicU32 = AtomicU32::new(0);

struct Hooked {
    sources: Vec<Arc<dyn Reporter>>,
    /// Whether we have installed the signal's handler. signal-hook never removes it, so between
    /// sources the signal does nothing.
    owns_signal: bool,
    /// Runs while any source wants dumps.
    dumper: Option<Dumper>,
}

/// Keeps one source hooked until it is dropped.
pub(crate) struct Hooks {
    source: Arc<dyn Reporter>,
}

impl Hooks {
    pub(super) fn install(source: Arc<dyn Reporter>) -> io::Result<Self> {
        static EXIT_HOOK: Once = Once::new();
        EXIT_HOOK.call_once(|| {
            HOOKED_PID.store(process::id(), Relaxed);
            sys::call_at_exit(finish_all);
        });

        let mut hooked = HOOKED.lock().unpoisoned();
        if source.outlet().dumps()
            && hooked.dumper.is_none()
            && (hooked.owns_signal || sys::has_default_disposition(SIGUSR1))
        {
            let signals = Signals::new([SIGUSR1])?;
            hooked.owns_signal = true;
            hooked.dumper = Some(Dumper::start(signals)?);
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

extern "C" fn finish_all() {
    if HOOKED_PID.load(Relaxed) == process::id() {
        sources().iter().for_each(|source| source.finish());
    }
}

/// The thread that prints dumps. It is not the timer, because a full stderr pipe can block it.
struct Dumper {
    signals: iterator::Handle,
    thread: thread::JoinHandle<()>,
}

impl Dumper {
    fn start(mut signals: Signals) -> io::Result<Self> {
        let handle = signals.handle();
        let thread = thread::Builder::new().name("sparktop-dump".into()).spawn(move || {
            sys::block_sigpipe();
            for _ in &mut signals {
                for source in sources().iter().filter(|it| it.outlet().dumps()) {
                    print(&source.snapshot());
                }
            }
        })?;
        Ok(Self { signals: handle, thread })
    }

    fn stop(self) {
        self.signals.close();
        if wait_until(Duration::from_secs(1), || self.thread.is_finished()) {
            let _ = self.thread.join();
        }
    }
}
