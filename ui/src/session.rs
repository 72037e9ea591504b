//! The main loop: carries frames from a source to an output until something ends it.
//!
//! Nothing here waits for a reader or a terminal, so a signal is always answered.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{after, never, select_biased};
use sparktop::Frame;
use sparktop_model::units::printable;
use sparktop_tools::sources::recording::Zone;
use sparktop_tools::stacks::{Purpose, StackReader};

use crate::cli::Options;
use crate::console::{Console, ConsoleEvent};
use crate::control::Request;
use crate::error::Error;
use crate::fail_on::FailOn;
use crate::judge::Judge;
use crate::output::{Output, QuietOutput, Recorder, summaries};
use crate::source::{FrameSource, Leaving, SourceEvent};

/// Every way of ending comes through here, and so prints the summary once. The source is started
/// only when it is certain that it can be recorded.
pub fn run<S: FrameSource + 'static>(
    start: impl FnOnce() -> Result<S, Error>,
    output: Box<dyn Output + '_>,
    options: &Options,
    console: &Console,
) -> Result<(), Error> {
    let is_verdict = output.is_verdict();
    let purpose = if is_verdict { Purpose::Verdict } else { Purpose::LiveView };
    let stacks = (!options.no_stacks).then(|| StackReader::start(purpose, options.allow_pause));
    let judge = Judge::new(stacks.transpose().map_err(Error::cannot("start a thread"))?);
    let recorder = options.record.as_ref().map(|path| Recorder::start(path, options.overwrite));
    let recorder = recorder.transpose()?;
    let source = match start() {
        Ok(source) => source,
        Err(error) => return recorder.map_or(Ok(None), Recorder::finish).and(Err(error)),
    };
    let mut session = Session { output, recorder, ended: HashSet::new(), judge, console };
    let watched = session.watch(&source, options.duration);
    session.output.leave();
    let mut ending = Box::new(source).finish();
    if ending.is_urgent {
        console.stop_waiting_for_readers();
    }
    console.print_whole(&ending.program_output);
    let (mut verdict, zone) = (FailOn::new(&options.fail_on), Zone::local());
    for last in &mut ending.last {
        session.judge.annotate(&mut last.frame);
        verdict.weigh(&last.frame.findings);
        session.pass_on(SourceEvent::Frame(last.clone()));
        zone.date_findings(&mut *Arc::make_mut(&mut last.frame));
    }
    let recorded = session.recorder.map_or(Ok(None), Recorder::finish);
    if !session.output.wants_summary() {
        return watched.and(recorded.map(drop));
    }
    console.settle();
    let summed_up = session
        .output
        .sum_up(&Vec::from_iter(ending.last.into_iter().map(|last| last.frame)), console);
    console.settle();
    let program = ending
        .failure
        .take_if(|it| is_verdict && matches!(it, Error::Program { by_ctrl_c: false, .. }));
    ending.warnings.extend(program.map(|it| it.to_string()));
    for warning in ending.warnings.iter().chain(recorded.iter().flatten()) {
        console.report(format!("sparktop: {}", printable(warning)));
    }
    // The first failure gives the exit status, and none goes unsaid.
    let mut failures =
        [ending.failure, watched.err(), recorded.err(), summed_up.err(), verdict.outcome().err()]
            .into_iter()
            .flatten();
    let first = failures.next();
    failures.for_each(|failure| console.report(failure.line()));
    first.map_or(Ok(()), Err)
}

struct Session<'a> {
    output: Box<dyn Output + 'a>,
    recorder: Option<Recorder>,
    /// The ids of the sources whose last frame has been through.
    ended: HashSet<String>,
    judge: Judge,
    console: &'a Console,
}

impl Session<'_> {
    fn watch(&mut self, source: &dyn FrameSource, duration: Option<Duration>) -> Result<(), Error> {
        let deadline = duration.map_or_else(never, after);
        let mut stoppage = self.recorder.as_ref().map_or_else(never, Recorder::stoppage);
        let (mut failure, mut has_answer) = (None, false);
        loop {
            let request = select_biased! {
                recv(deadline) -> _ => match source.wind_down(Leaving::TimeIsUp) {
                    true => None,
                    false => break,
                },
                recv(self.console.events()) -> event => match event.unwrap_or(ConsoleEvent::Quit) {
                    ConsoleEvent::Quit => {
                        self.console.stop_waiting_for_readers();
                        Some(Request::Leave)
                    }
                    ConsoleEvent::Dump => Some(Request::Dump),
                    ConsoleEvent::Failed(error) => {
                        failure.get_or_insert(error);
                        Some(Request::Leave)
                    }
                    ConsoleEvent::Terminal(event) => self.output.handle(event),
                },
                recv(stoppage) -> why => {
                    why.into_iter().for_each(|why| self.output.dump(why));
                    stoppage = never();
                    None
                },
                recv(source.news()) -> news => {
                    let Ok(news) = news else { break };
                    self.take(news);
                    // Frames that came faster than they can be drawn share one drawing.
                    self.take_waiting(source);
                    None
                }
            };
            match request {
                Some(Request::Quit) => {
                    self.console.stop_waiting_for_readers();
                    if !source.wind_down(Leaving::Quit) {
                        break;
                    }
                }
                Some(Request::Leave) => {
                    if !source.wind_down(Leaving::Unwatched) {
                        break;
                    }
                    self.output.leave();
                    self.output = Box::new(QuietOutput(self.console));
                }
                Some(Request::Back) => break,
                Some(Request::Dump) => match source.snapshots() {
                    frames if frames.is_empty() => {
                        self.output.dump("No frame has come yet.".into())
                    }
                    mut frames => {
                        frames.iter_mut().for_each(|frame| self.judge.annotate(frame));
                        self.output.dump(summaries(&frames));
                    }
                },
                Some(Request::Interval(interval)) => source.set_interval(interval),
                Some(Request::NextSource) => source.show_next(),
                Some(Request::Play(_)) | None => {}
            }
            if self.output.has_seen_enough()
                && !std::mem::replace(&mut has_answer, true)
                && !source.wind_down(Leaving::Deadlocked)
            {
                break;
            }
            if self.console.events().is_empty() {
                self.output.refresh();
            }
        }
        self.take_waiting(source);
        failure.map_or(Ok(()), Err)
    }

    fn take_waiting(&mut self, source: &dyn FrameSource) {
        let waiting = source.news().len();
        source.news().try_iter().take(waiting).for_each(|news| self.take(news));
    }

    fn take(&mut self, mut news: SourceEvent) {
        match &mut news {
            SourceEvent::Frame(update) | SourceEvent::Turn(update) => {
                self.judge.annotate(&mut update.frame)
            }
            SourceEvent::Aside(frame) => self.judge.annotate(frame),
            SourceEvent::Lapse(_) | SourceEvent::Pane(_) | SourceEvent::Output(_) => {}
        }
        self.pass_on(news);
    }

    fn pass_on(&mut self, news: SourceEvent) {
        match news {
            SourceEvent::Frame(update) if self.record(&update.frame) => self.output.show(update),
            SourceEvent::Aside(frame) if self.record(&frame) => self.output.aside(&frame),
            SourceEvent::Frame(_) | SourceEvent::Aside(_) => {}
            SourceEvent::Turn(update) => self.output.turn_to(update),
            SourceEvent::Lapse(lapse) => self.output.lapse(lapse),
            SourceEvent::Pane(pane) => self.output.pane(pane),
            SourceEvent::Output(bytes) => self.console.print_whole(&bytes),
        }
    }

    /// False for a last frame that has come before, as news and now with the ending.
    fn record(&mut self, frame: &Arc<Frame>) -> bool {
        let is_new = !frame.last || self.ended.insert(frame.source.id.clone());
        if let Some(recorder) = self.recorder.as_mut().filter(|_| is_new) {
            recorder.record(frame);
        }
        is_new
    }
}
