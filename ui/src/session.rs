//! The main loop: carries frames from a source to an output until something ends it.
//!
//! Nothing here waits for a reader or a terminal, so a signal is always answered.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{after, never, select_biased};
use sparktop::Frame;
use sparktop::tools::Tracker;
use sparktop::tools::recording::Zone;
use sparktop::tools::units::printable;

use crate::cli::Options;
use crate::console::{Console, Event};
use crate::error::Error;
use crate::output::{Output, Recorder, Request};
use crate::source::{News, Source};
use crate::verdict::Verdict;

/// From so many sources on, those that have ended are forgotten.
const MOST_TRACKERS: usize = 4096;

/// Every way of ending comes through here, and so prints the summary once. The source is started
/// only when it is certain that it can be recorded.
pub fn run<S: Source + 'static>(
    start: impl FnOnce() -> Result<S, Error>,
    output: Box<dyn Output + '_>,
    options: &Options,
    console: &Console,
) -> Result<(), Error> {
    let recorder = options.record.as_ref().map(|path| Recorder::start(path, options.overwrite));
    let recorder = recorder.transpose()?;
    let source = start().inspect_err(|_| recorder.iter().for_each(Recorder::remove_file))?;
    let mut session =
        Session { output, recorder, ended: HashSet::new(), trackers: HashMap::new(), console };
    let watched = session.watch(&source, options.duration);
    session.output.leave();
    let mut ending = Box::new(source).finish();
    if ending.is_urgent {
        console.hurry();
    }
    console.print_whole(&ending.program_output);
    let (mut verdict, zone) = (Verdict::new(&options.fail_on), Zone::local());
    for last in &mut ending.last {
        session.annotate(&mut last.frame);
        verdict.weigh(&last.frame.findings);
        session.pass_on(News::Frame(last.clone()));
        zone.date_findings(&mut *Arc::make_mut(&mut last.frame));
    }
    let recorded = session.recorder.map_or(Ok(None), Recorder::finish);
    console.settle();
    if !ending.last.is_empty() {
        console.report(summaries(ending.last.iter().map(|last| &last.frame)));
    }
    for warning in ending.warnings.iter().chain(recorded.iter().flatten()) {
        console.report(format!("sparktop: {}", printable(warning)));
    }
    // The first failure gives the exit status, and none goes unsaid.
    let mut failures = [ending.failure, watched.err(), recorded.err(), verdict.outcome().err()]
        .into_iter()
        .flatten();
    let first = failures.next();
    failures.for_each(|failure| console.report(failure.line()));
    first.map_or(Ok(()), Err)
}

fn summaries<'a>(frames: impl IntoIterator<Item = &'a Arc<Frame>>) -> String {
    Vec::from_iter(frames.into_iter().map(ToString::to_string)).join("\n\n")
}

struct Session<'a> {
    output: Box<dyn Output + 'a>,
    recorder: Option<Recorder>,
    /// The ids of the sources whose last frame has been through.
    ended: HashSet<String>,
    /// By source id. A source cannot judge by what we add to its frames, so this is done anew.
    trackers: HashMap<String, Tracker>,
    console: &'a Console,
}

impl Session<'_> {
    fn watch(&mut self, source: &dyn Source, duration: Option<Duration>) -> Result<(), Error> {
        let deadline = duration.map_or_else(never, after);
        let mut stoppage = self.recorder.as_ref().map_or_else(never, Recorder::stoppage);
        let mut is_leaving = false;
        loop {
            let request = select_biased! {
                recv(deadline) -> _ => match source.wind_down() {
                    true => None,
                    false => break,
                },
                recv(self.console.events()) -> event => match event.unwrap_or(Event::Quit) {
                    // A terminal that closes says so in several ways, which is not to insist.
                    Event::Quit => (!is_leaving).then_some(Request::Quit),
                    Event::Dump => Some(Request::Dump),
                    Event::Failed(error) => return Err(error),
                    Event::Terminal(event) => self.output.handle(event),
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
                    self.console.hurry();
                    is_leaving = true;
                    if !source.wind_down() {
                        break;
                    }
                }
                Some(Request::Dump) => match source.snapshots() {
                    frames if frames.is_empty() => {
                        self.output.dump("No frame has come yet.".into())
                    }
                    mut frames => {
                        frames.iter_mut().for_each(|frame| self.annotate(frame));
                        self.output.dump(summaries(&frames));
                    }
                },
                Some(Request::Interval(interval)) => source.set_interval(interval),
                Some(Request::NextSource) => source.show_next(),
                Some(Request::Play(_)) | None => {}
            }
            if self.console.events().is_empty() {
                self.output.refresh();
            }
        }
        self.take_waiting(source);
        Ok(())
    }

    fn take_waiting(&mut self, source: &dyn Source) {
        let waiting = source.news().len();
        source.news().try_iter().take(waiting).for_each(|news| self.take(news));
    }

    fn take(&mut self, mut news: News) {
        match &mut news {
            News::Frame(update) | News::Turn(update) => self.annotate(&mut update.frame),
            News::Aside(frame) => self.annotate(frame),
            News::Lapse(_) | News::Pane(_) => {}
        }
        self.pass_on(news);
    }

    fn annotate(&mut self, frame: &mut Arc<Frame>) {
        if self.trackers.len() >= MOST_TRACKERS && !self.trackers.contains_key(&frame.source.id) {
            self.trackers.retain(|id, _| !self.ended.contains(id));
        }
        let tracker = self.trackers.entry(frame.source.id.clone()).or_default();
        tracker.annotate(&mut *Arc::make_mut(frame));
    }

    fn pass_on(&mut self, news: News) {
        match news {
            News::Frame(update) if self.record(&update.frame) => self.output.show(update),
            News::Aside(frame) if self.record(&frame) => self.output.aside(&frame),
            News::Frame(_) | News::Aside(_) => {}
            News::Turn(update) => self.output.turn_to(update),
            News::Lapse(lapse) => self.output.lapse(lapse),
            News::Pane(pane) => self.output.pane(pane),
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
