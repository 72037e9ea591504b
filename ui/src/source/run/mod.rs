//! A program that we start, and every cluster that it or its children build.
//!
//! Threads wait for the [`child`], its [`links`] and its [`transcript`]. They all report to the
//! [`supervisor`], which keeps the [`roster`] of clusters and tells the session.

mod child;
mod fallback;
mod ghc;
mod go;
mod helper;
mod leftovers;
mod links;
mod program;
mod roster;
mod supervisor;
mod transcript;
mod witness;

use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use sparktop::Frame;
use sparktop::tools::{Rendezvous, TRACE_VARIABLE, deny_terminal};

use self::child::Child;
use self::fallback::Fallback;
use self::links::Links;
use self::roster::Roster;
use self::supervisor::{Order, Supervisor};
use self::transcript::Transcript;
use super::{Ending, News, Source};
use crate::cli::{Format, Options, Run};
use crate::console::{Console, Diversion, spawn};
use crate::error::Error;
use crate::files;

/// Does the work of one of the processes that empty a program's pipes, if this is one.
pub fn run_helper_if_asked() -> Option<ExitCode> {
    go::sieve::run_if_asked().or_else(ghc::drain::run_if_asked)
}

pub struct Launched {
    news: Receiver<News>,
    orders: Sender<Order>,
    supervisor: JoinHandle<Ending>,
    trace: Option<PathBuf>,
    warnings: Receiver<String>,
    _signals: Diversion,
}

impl Launched {
    pub fn start(
        run: &Run,
        format: Format,
        options: &Options,
        console: &Console,
    ) -> Result<Self, Error> {
        let (interval, trace) = (options.interval, files::clear_for_trace(options)?);
        let ((tell, news), (orders, ordered)) = (unbounded(), unbounded());
        // Before the child exists, so that no signal falls between the two ways of handling it.
        let _signals = console.divert_signals({
            let orders = orders.clone();
            move |signal| drop(orders.send(Order::Pass(signal)))
        })?;
        let mut command = run.command();
        let go_plan = go::Plan::make(run.runtime, &mut command, interval);
        let (warn, warnings) = unbounded();
        let (logging, note) = match ghc::Plan::make(run.runtime, &command, interval) {
            Ok(Some(plan)) => {
                let logging = ghc::Logging::open(plan, &mut command, interval, trace.clone())?;
                (Some(logging), Some(ghc::LATE.to_owned()))
            }
            Ok(None) => (None, None),
            Err(hint) => (None, Some(hint)),
        };
        let (mut links, socket) = Links::open()?;
        command.env(Rendezvous::VARIABLE, socket);
        command.envs(trace.iter().map(|file| (TRACE_VARIABLE, file)));
        let (transcript, stderr) = route_output(&mut command, format, console)?;
        let stderr = stderr.map_or_else(Stdio::inherit, Stdio::from);
        let tracing = match go_plan {
            Some(plan) => Some(go::Tracing::open(plan, &mut command, stderr)?),
            None => {
                command.stderr(stderr);
                None
            }
        };
        let started = Instant::now();
        let child = Child::start(command, {
            let orders = orders.clone();
            move |exit| drop(orders.send(Order::Exited(exit)))
        })?;
        tracing.map_or(Ok(()), |tracing| tracing.listen(child.id(), &mut links))?;
        logging.map_or(Ok(()), |logging| logging.listen(child.id(), &mut links, warn))?;
        let fallback = Fallback::new(child.id(), started, interval, note, &links);
        let roster = Roster::new(interval, tell);
        let supervisor = Supervisor::new(child, links, roster, fallback, transcript, ordered);
        let supervisor = spawn("supervisor", move || supervisor.run())?;
        Ok(Self { news, orders, supervisor, trace, warnings, _signals })
    }
}

/// Whoever does not get stdout writes to stderr, and the dashboard keeps the terminal to itself.
/// Also gives the child's stderr, if that is not ours.
fn route_output(
    command: &mut Command,
    format: Format,
    console: &Console,
) -> Result<(Option<Transcript>, Option<OwnedFd>), Error> {
    match format {
        Format::Text => console.give_up_stdout(),
        Format::Json => _ = command.stdout(io::stderr()),
        Format::Tui => {
            let (transcript, terminal) = Transcript::open()?;
            if io::stdin().is_terminal() {
                command.stdin(Stdio::null());
            }
            let stderr = io::stderr().is_terminal().then(|| terminal.try_clone()).transpose();
            let stderr = stderr.map_err(Error::cannot("open a terminal"))?;
            deny_terminal(command.stdout(terminal));
            return Ok((Some(transcript), stderr));
        }
    }
    Ok((None, None))
}

impl Source for Launched {
    fn news(&self) -> &Receiver<News> {
        &self.news
    }

    fn snapshots(&self) -> Vec<Arc<Frame>> {
        let (reply, frames) = bounded(1);
        let _ = self.orders.send(Order::Snapshots(reply));
        // A supervisor that has ended drops the order, and with it the way back.
        frames.recv().unwrap_or_default()
    }

    fn set_interval(&self, interval: Duration) {
        let _ = self.orders.send(Order::Interval(interval));
    }

    fn show_next(&self) {
        let _ = self.orders.send(Order::ShowNext);
    }

    fn wind_down(&self) -> bool {
        self.orders.send(Order::End).is_ok()
    }

    fn finish(self: Box<Self>) -> Ending {
        let _ = self.orders.send(Order::End);
        let mut ending = self.supervisor.join().unwrap_or_else(|_| Ending {
            failure: Some(Error::Failed("stopped by a panic".to_owned())),
            ..Ending::default()
        });
        ending.warnings.extend(self.warnings.try_iter());
        if self.trace.is_some_and(|file| !file.exists() && !file.to_string_lossy().contains('%')) {
            ending
                .warnings
                .push("the program wrote no trace; its runtime has no events".to_owned());
        }
        ending
    }
}
