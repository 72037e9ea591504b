//! The two process-wide hooks: the dump on SIGUSR1, and the last frame on `process::exit`.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;
use std::{io, process, thread};

use signal_hook::consts::SIGUSR1;
use signal_hook::iterator::{self, Signals};

use super::tally;
use crate::lock::Unpoisoned;
use crate::runtime::shared::Shared;
use crate::runtime::shutdown::wait_until;
use crate::sys;

static HOOKED: Mutex<Hooked> =
    Mutex::new(Hooked { clusters: Vec::new(), owns_signal: false, dumper: None });

/// The process that set the exit hook. A forked child inherits the hook, but not the threads.
static HOOKED_PID: AtomicU32 = AtomicU32::new(0);

struct Hooked {
    clusters: Vec<Arc<Shared>>,
    /// Whether we have installed the signal's handler. signal-hook never removes it, so between
    /// clusters the signal does nothing.
    owns_signal: bool,
    /// Runs while any cluster wants dumps.
    dumper: Option<Dumper>,
}

/// Keeps one cluster hooked until it is dropped.
pub(crate) struct Hooks {
    cluster: u64,
}

impl Hooks {
    pub(crate) fn install(shared: &Arc<Shared>) -> io::Result<Self> {
        static EXIT_HOOK: Once = Once::new();
        EXIT_HOOK.call_once(|| {
            HOOKED_PID.store(process::id(), Relaxed);
            sys::call_at_exit(finish_all);
        });

        let mut hooked = HOOKED.lock().unpoisoned();
        if shared.settings.dump_on_sigusr1
            && hooked.dumper.is_none()
            && (hooked.owns_signal || sys::has_default_disposition(SIGUSR1))
        {
            let signals = Signals::new([SIGUSR1])?;
            hooked.owns_signal = true;
            hooked.dumper = Some(Dumper::start(signals)?);
        }
        hooked.clusters.push(Arc::clone(shared));
        Ok(Self { cluster: shared.id })
    }
}

impl Drop for Hooks {
    fn drop(&mut self) {
        let mut hooked = HOOKED.lock().unpoisoned();
        hooked.clusters.retain(|cluster| cluster.id != self.cluster);
        let wanted = hooked.clusters.iter().any(|cluster| cluster.settings.dump_on_sigusr1);
        let dumper = hooked.dumper.take_if(|_| !wanted);
        drop(hooked);
        if let Some(dumper) = dumper {
            dumper.stop();
        }
    }
}

fn clusters() -> Vec<Arc<Shared>> {
    HOOKED.lock().unpoisoned().clusters.clone()
}

extern "C" fn finish_all() {
    if HOOKED_PID.load(Relaxed) == process::id() {
        clusters().iter().for_each(|cluster| tally::finish(cluster));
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
            for _ in &mut signals {
                for cluster in clusters().iter().filter(|it| it.settings.dump_on_sigusr1) {
                    tally::print(&tally::snapshot(cluster));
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
