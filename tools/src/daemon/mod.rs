//! The daemon: collects every publisher, keeps their history, and serves it to Prometheus.
//!
//! ```text
//! discovery ─ starts ─▶ a follower per socket ─▶ sources ◀─ a thread per HTTP client
//!                                        └─▶ archive ─▶ store
//! ```
//!
//! Whatever can block has a thread to itself, so a stopped program, a slow client and a stuck disk
//! hold up nobody else. The source table's lock is never held across any of them.

mod archive;
mod collector;
mod discovery;
mod http;
mod lazy_store;
mod metrics;
mod notes;
mod source_table;
mod stacks;
pub mod store;

use std::fmt::Write;
use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use sparktop_model::units;
use sparktop_model::units::printable;

use self::archive::Archive;
use self::collector::Collector;
use self::http::Page;
pub use self::lazy_store::LazyStore;
use self::notes::LogSender;
use self::source_table::{Identity, Standing};
use crate::sources::os::ProcessSampler;
use crate::sources::socket::Finder;

/// A running daemon. It is meant to last as long as its process, and serves until that ends.
pub struct Daemon {
    collector: Arc<Collector>,
    notes: Receiver<String>,
}

impl Daemon {
    /// Starts to ask every publisher for a frame per `interval`. It raises the process's limit on
    /// open files as far as it may. Stacks are read by [`helper`](crate::stacks::helper)s, which are this same program.
    pub fn start(
        listener: TcpListener,
        mut history: LazyStore,
        interval: Duration,
        reads_stacks: bool,
    ) -> io::Result<Self> {
        let (notes, noted) = LogSender::channel();
        let archive = Archive::start(move |frame| history.append(frame), notes.clone())?;
        let collector = Arc::new(Collector::new(interval, reads_stacks, archive, notes));
        discovery::start(Finder::of_machine(), Arc::clone(&collector))?;
        let served = Arc::clone(&collector);
        http::start(listener, move |path| page(path, &served))?;
        Ok(Self { collector, notes: noted })
    }

    /// Also collects the kernel's view of a process, which need not publish.
    pub fn follow(&self, process: ProcessSampler) -> io::Result<()> {
        let collector = Arc::clone(&self.collector);
        spawn("sampler", move || collector.follow_process(process)).map(drop)
    }

    /// Lines for its log, safe to print.
    pub fn notes(&self) -> &Receiver<String> {
        &self.notes
    }

    /// The summary of every source as of now, and a line about the daemon itself.
    pub fn dump(&self) -> String {
        self.summary(&self.collector.refresh())
    }

    /// Stores a final frame of every source, and gives the same report as [`Self::dump`].
    pub fn finish(&self) -> String {
        let mute = self.collector.refresh();
        self.collector.archive.close();
        self.summary(&mute)
    }

    /// Numbers that are not of this moment are marked with their age.
    fn summary(&self, mute: &[Arc<Identity>]) -> String {
        let status = self.collector.status(Instant::now());
        let mut text = String::new();
        for source in &status.sources {
            let _ = writeln!(text, "{}", source.frame);
            let standing = match source.standing {
                Standing::Live if mute.contains(&source.identity) => Standing::Silent,
                standing => standing,
            };
            if standing != Standing::Live {
                let age = units::time(units::nanoseconds(source.age));
                let (name, meaning) = (&source.identity, standing.meaning());
                let _ = writeln!(text, "sparktop: {name} {meaning}; these numbers are {age} old");
            }
            text.push('\n');
        }
        let _ = write!(
            text,
            "sparktop daemon summary: sources {} now, {} in all · frames {} stored, {} lost",
            status.sources.iter().filter(|it| !it.standing.is_over()).count(),
            status.sources_seen,
            status.history.stored,
            status.history.lost,
        );
        text
    }
}

fn page(path: &str, collector: &Collector) -> Option<Page> {
    Some(match path {
        "/metrics" => Page {
            content_type: metrics::CONTENT_TYPE,
            body: Box::new(metrics::of(&collector.status(Instant::now()))),
        },
        // A restart would not mend the disk, so this is no failure to whoever probes for life.
        "/healthz" => Page::plain(match collector.archive.counts().fault {
            None => "ok\n".to_owned(),
            Some(fault) => format!("degraded: cannot store history: {}\n", printable(&fault)),
        }),
        "/" => Page::plain("sparktop daemon: see /metrics and /healthz\n"),
        _ => return None,
    })
}

fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<std::thread::JoinHandle<T>> {
    std::thread::Builder::new().name(name.to_owned()).spawn(work)
}
