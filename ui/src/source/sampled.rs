//! A process that publishes nothing, as the kernel sees it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};
use parking_lot::Mutex;
use sparktop::Frame;
use sparktop_tools::sources::os::ProcessSampler;

use super::latest::{PULSE, ReportedLapse};
use super::{Cause, Ending, FrameSource, Lapse, SourceEvent, Update};
use crate::console::spawn;
use crate::error::Error;

pub struct Sampled {
    process: Arc<Mutex<SampledState>>,
    news: Receiver<SourceEvent>,
    /// Makes the thread work out anew when a frame is due. Dropping it ends the thread.
    rouse: Sender<()>,
}

struct SampledState {
    sampler: ProcessSampler,
    last: Option<Arc<Frame>>,
}

impl SampledState {
    fn frame(&mut self) -> Arc<Frame> {
        let frame = self.last.clone().unwrap_or_else(|| Arc::new(self.sampler.sample()));
        self.last = frame.last.then(|| Arc::clone(&frame));
        frame
    }
}

impl Sampled {
    /// If it `stays`, the source is not over when the process is, so that the screen can say so.
    pub fn start(
        mut sampler: ProcessSampler,
        interval: Duration,
        stays: bool,
    ) -> Result<Self, Error> {
        sampler.set_interval(interval);
        let process = Arc::new(Mutex::new(SampledState { sampler, last: None }));
        let ((tell, news), (rouse, roused)) = (bounded(16), unbounded());
        spawn("sampler", {
            let process = Arc::clone(&process);
            move || {
                follow(&process, &tell, &roused).filter(|()| stays).map(|()| age(&tell, &roused))
            }
        })?;
        Ok(Self { process, news, rouse })
    }
}

/// `None` if the session ends before the process does.
fn follow(
    process: &Mutex<SampledState>,
    tell: &Sender<SourceEvent>,
    roused: &Receiver<()>,
) -> Option<()> {
    loop {
        let due = process.lock().sampler.due();
        if due > Instant::now() {
            (roused.recv_deadline(due) != Err(RecvTimeoutError::Disconnected)).then_some(())?;
            continue;
        }
        let frame = process.lock().frame();
        let is_last = frame.last;
        tell.send(SourceEvent::Frame(Update { frame, caption: None })).ok()?;
        if is_last {
            return Some(());
        }
    }
}

fn age(tell: &Sender<SourceEvent>, roused: &Receiver<()>) {
    let (ended, mut told) = (Instant::now(), ReportedLapse::default());
    while roused.recv_timeout(PULSE) != Err(RecvTimeoutError::Disconnected) {
        let lapse = Some(Lapse { cause: Cause::Ended, age: ended.elapsed() });
        if told.is_news(lapse) {
            let _ = tell.send(SourceEvent::Lapse(lapse));
        }
    }
}

impl FrameSource for Sampled {
    fn news(&self) -> &Receiver<SourceEvent> {
        &self.news
    }

    fn snapshots(&self) -> Vec<Arc<Frame>> {
        vec![self.process.lock().frame()]
    }

    fn set_interval(&self, interval: Duration) {
        self.process.lock().sampler.set_interval(interval);
        let _ = self.rouse.send(());
    }

    fn finish(self: Box<Self>) -> Ending {
        Ending { last: vec![Update::last(self.process.lock().frame())], ..Ending::default() }
    }
}
