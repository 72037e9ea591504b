//! A program that we start, and every cluster that it or its children build.
//!
//! Threads wait for the [`child`] and its [`links`], and report to the [`supervisor`]. That follows the
//! [`transcript`], keeps the [`source_list`], and tells the session.

mod child;
mod fallback;
mod ghc;
mod go;
mod group_signal;
mod helper;
mod leftovers;
mod links;
mod program;
mod source_list;
mod supervisor;
mod transcript;

use std::io::{self, IsTerminal};
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use sparktop::Frame;
use sparktop::internal::TRACE_VARIABLE;
use sparktop_tools::sources::socket::Rendezvous;
use sparktop_tools::sys::deny_terminal;

use self::child::Child;
use self::fallback::Fallback;
use self::go::GoPrograms;
use self::links::Links;
use self::source_list::SourceList;
use self::supervisor::{Order, Supervisor};
use self::transcript::Transcript;
use crate::cli::{Format, Options, RunArgs};
use crate::console::{Console, Diversion, spawn};
use crate::error::Error;
use crate::files::TraceFile;
use crate::source::{Ending, FrameSource, Leaving, SourceEvent};

/// Does the work of a [`helper`], if this process is one.
pub fn run_helper_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let outcome = match arguments.next()?.to_str()? {
        ghc::drain::ARGUMENT => ghc::drain::run(arguments),
        transcript::holder::ARGUMENT => transcript::holder::run(),
        sparktop_tools::stacks::helper::ARGUMENT => sparktop_tools::stacks::helper::run(arguments),
        _ => return None,
    };
    Some(outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

pub struct Launched {
    news: Receiver<SourceEvent>,
    orders: Sender<Order>,
    supervisor: JoinHandle<Ending>,
    trace: Option<TraceFile>,
    warnings: Receiver<String>,
    _signals: Diversion,
}

impl Launched {
    pub fn start(
        run: &RunArgs,
        format: Format,
        options: &Options,
        console: &Console,
    ) -> Result<Self, Error> {
        let (interval, trace) = (options.interval, TraceFile::of(options)?);
        let ((tell, news), (orders, ordered)) = (unbounded(), unbounded());
        // Before the child exists, so that no signal falls between the two ways of handling it.
        let _signals = console.divert_signals({
            let orders = orders.clone();
            move |signal| drop(orders.send(Order::Pass(signal)))
        })?;
        let mut command = run.command();
        let wants_go = !options.no_stacks && GoPrograms::are_wanted(run.runtime, &command);
        let (warn, warnings) = unbounded();
        let (logging, note) = match ghc::GhcPlan::make(run.runtime, &command) {
            Ok(Some(plan)) => {
                let logging = ghc::Logging::open(
                    plan,
                    &mut command,
                    interval,
                    trace.as_ref().map(|it| it.path.clone()),
                )?;
                (Some(logging), Some(ghc::LATE.to_owned()))
            }
            Ok(None) => (None, None),
            Err(hint) => (None, Some(hint)),
        };
        let (mut links, socket) = Links::open()?;
        command.env(Rendezvous::VARIABLE, socket);
        command.envs(trace.iter().map(|file| (TRACE_VARIABLE, &file.path)));
        let transcript = route_output(&mut command, format, console)?;
        let started = Instant::now();
        let child = Child::start(command, {
            let orders = orders.clone();
            move |exit| drop(orders.send(Order::Exited(exit)))
        })?;
        logging.map_or(Ok(()), |logging| logging.listen(child.id(), &mut links, warn))?;
        let fallback = Fallback::new(child.id(), started, interval, note, &links);
        let sources = SourceList::new(interval, tell);
        let go = wants_go.then(|| GoPrograms::new(started, interval));
        let supervisor = Supervisor::new(child, links, sources, fallback, go, transcript, ordered);
        let supervisor = spawn("supervisor", move || supervisor.run())?;
        Ok(Self { news, orders, supervisor, trace, warnings, _signals })
    }
}

/// Whoever does not get stdout writes to stderr, and the dashboard keeps the terminal to itself.
fn route_output(
    command: &mut Command,
    format: Format,
    console: &Console,
) -> Result<Option<Transcript>, Error> {
    match format {
        Format::Text => console.give_up_stdout(),
        Format::Json => _ = command.stdout(io::stderr()),
        Format::Tui => {
            let (transcript, terminal) = Transcript::open()?;
            if io::stdin().is_terminal() {
                command.stdin(Stdio::null());
            }
            if io::stderr().is_terminal() {
                command.stderr(terminal.try_clone().map_err(Error::cannot("open a terminal"))?);
            }
            deny_terminal(command.stdout(terminal));
            return Ok(Some(transcript));
        }
    }
    Ok(None)
}

impl FrameSource for Launched {
    fn news(&self) -> &Receiver<SourceEvent> {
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

    fn wind_down(&self, why: Leaving) -> bool {
        self.orders.send(Order::Leave(why)).is_ok()
    }

    fn finish(self: Box<Self>) -> Ending {
        let _ = self.orders.send(Order::Leave(Leaving::Unwatched));
        let mut ending = self.supervisor.join().unwrap_or_else(|_| Ending {
            failure: Some(Error::Failed("stopped by a panic".to_owned())),
            ..Ending::default()
        });
        ending.warnings.extend(self.warnings.try_iter());
        ending.warnings.extend(self.trace.and_then(TraceFile::finish));
        ending
    }
}
