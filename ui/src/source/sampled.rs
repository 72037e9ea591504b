//! A process that publishes nothing, as the kernel sees it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};
use sparktop::Frame;
use sparktop::tools::OsSampler;

use super::known::{PULSE, Told};
use super::{Cause, Ending, Lapse, News, Source, Update, lock};
use crate::console::spawn;
use crate::error::Error;

pub struct Sampled {
    process: Arc<Mutex<Process>>,
    news: Receiver<News>,
    /// Makes the thread work out anew when a frame is due. Dropping it ends the thread.
    rouse: Sender<()>,
}

struct Process {
    sampler: OsSampler,
    last: Option<Arc<Frame>>,
}

impl Process {
    fn frame(&mut self) -> Arc<Frame> {
        let frame = self.last.clone().unwrap_or_else(|| Arc::new(self.sampler.sample()));
        self.last = frame.last.then(|| Arc::clone(&frame));
        frame
    }
}

impl Sampled {
    /// If it `stays`, the source is not over when the process is, so that the screen can say so.
    pub fn start(mut sampler: OsSampler, interval: Duration, stays: bool) -> Result<Self, Error> {
        sampler.set_interval(interval);
        let process = Arc::new(Mutex::new(Process { sampler, last: None }));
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
fn follow(process: &Mutex<Process>, tell: &Sender<News>, roused: &Receiver<()>) -> Option<()> {
    loop {
        let due = lock(process).sampler.due();
        if due > Instant::now() {
            (roused.recv_deadline(due) != Err(RecvTimeoutError::Disconnected)).then_some(())?;
            continue;
        }
        let frame = lock(process).frame();
        let is_last = frame.last;
        tell.send(News::Frame(Update { frame, caption: None })).ok()?;
        if is_last {
            return Some(());
        }
    }
}

fn age(tell: &Sender<News>, roused: &Receiver<()>) {
    let (ended, mut told) = (Instant::now(), Told::default());
    while roused.recv_timeout(PULSE) != Err(RecvTimeoutError::Disconnected) {
        let lapse = Some(Lapse { cause: Cause::Ended, age: ended.elapsed() });
        if told.is_news(lapse) {
            let _ = tell.send(News::Lapse(lapse));
        }
    }
}

impl Source for Sampled {
    fn news(&self) -> &Receiver<News> {
        &self.news
    }

    fn snapshots(&self) -> Vec<Arc<Frame>> {
        vec![lock(&self.process).frame()]
    }

    fn set_interval(&self, interval: Duration) {
        lock(&self.process).sampler.set_interval(interval);
        let _ = self.rouse.send(());
    }

    fn finish(self: Box<Self>) -> Ending {
        Ending { last: vec![Update::last(lock(&self.process).frame())], ..Ending::default() }
    }
}
