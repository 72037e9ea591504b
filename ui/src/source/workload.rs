//! A built-in workload on a cluster in this process.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, select};
use parking_lot::Mutex;
use sparktop::{Cluster, Frame, Subscription};
use sparktop_tools::sources::process::ProcessProbe;
use sparktop_workloads::{Control, WorkloadPlan, WorkloadResult};

use super::{Caption, Ending, FrameSource, SourceEvent, Update};
use crate::cli::Options;
use crate::console::spawn;
use crate::error::Error;
use crate::files::TraceFile;

/// How long a stopped workload has to finish its rounds and check its result.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct RunningWorkload {
    name: &'static str,
    cluster: Arc<Cluster>,
    annotator: Arc<Annotator>,
    news: Receiver<SourceEvent>,
    runner: JoinHandle<WorkloadResult>,
    /// Disconnects when the runner ends, also by a panic.
    running: Receiver<()>,
    trace: Option<TraceFile>,
}

impl RunningWorkload {
    pub fn start(
        plan: WorkloadPlan,
        processors: Option<usize>,
        options: &Options,
    ) -> Result<Self, Error> {
        let name = plan.workload().name;
        let mut builder = Cluster::builder().name(name).tally_interval(options.interval);
        let trace = TraceFile::of(options)?;
        if let Some(file) = &trace {
            builder = builder.trace(&file.path);
        }
        if let Some(processors) = processors {
            builder = builder.processors(processors);
        }
        let cluster = Arc::new(builder.dump_on_sigusr1(false).summary_on_exit(false).build()?);
        let control = Control::default();
        let probe = Mutex::new(ProcessProbe::new(std::process::id()));
        let annotator = Arc::new(Annotator { control: control.clone(), probe });

        let (sender, news) = bounded(16);
        let (alive, running) = bounded(0);
        let _ = sender.send(SourceEvent::Frame(annotator.update(cluster.snapshot())));
        spawn("relay", {
            let (frames, annotator) = (cluster.subscribe(), Arc::clone(&annotator));
            let running = running.clone();
            move || relay(&frames, &annotator, &running, &sender)
        })?;
        let runner = spawn("workload", {
            let cluster = Arc::clone(&cluster);
            move || {
                let _alive = alive;
                plan.run(&cluster, &control)
            }
        })?;
        Ok(Self { name, cluster, annotator, news, runner, running, trace })
    }
}

impl FrameSource for RunningWorkload {
    fn news(&self) -> &Receiver<SourceEvent> {
        &self.news
    }

    fn snapshots(&self) -> Vec<Arc<Frame>> {
        vec![self.annotator.update(self.cluster.snapshot()).frame]
    }

    fn set_interval(&self, interval: Duration) {
        self.cluster.set_tally_interval(interval);
    }

    fn finish(self: Box<Self>) -> Ending {
        let Self { name, cluster, annotator, runner, running, trace, .. } = *self;
        annotator.control.stop();
        let mut ending = Ending::default();
        if running.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            let warning =
                format!("{name} did not stop in {PATIENCE:?}, so its result is unchecked");
            ending.warnings.push(warning);
        } else {
            ending.failure = match runner.join() {
                Ok(Ok(_operations)) => None,
                Ok(Err(failure)) => Some(Error::Failed(format!("{name} failed: {failure}"))),
                Err(_) => Some(Error::Failed(format!("{name} panicked"))),
            };
        }
        // A runner that has not stopped still borrows the cluster, which then ends with the process.
        let mut last = Arc::try_unwrap(cluster).map_or_else(|it| it.snapshot(), Cluster::shutdown);
        last.last = true;
        ending.warnings.extend(trace.and_then(TraceFile::finish));
        Ending { last: vec![annotator.update(last)], ..ending }
    }
}

/// Adds what the cluster does not know to its frames.
struct Annotator {
    control: Control,
    probe: Mutex<ProcessProbe>,
}

impl Annotator {
    fn update(&self, mut frame: Frame) -> Update {
        frame.process = self.probe.lock().read();
        let caption = self.control.stage().map(|stage| Caption {
            title: stage.name.to_owned(),
            step: stage.step,
            text: stage.caption.to_owned(),
        });
        Update { frame: Arc::new(frame), caption }
    }
}

/// Annotates each frame as it is made, so that the process's CPU time is of the same moment.
fn relay(
    frames: &Subscription,
    annotator: &Annotator,
    running: &Receiver<()>,
    to: &Sender<SourceEvent>,
) {
    loop {
        let frame = select! {
            recv(frames) -> frame => frame.ok(),
            recv(running) -> _ => None,
        };
        let Some(frame) = frame else { return };
        if to.send(SourceEvent::Frame(annotator.update(Arc::unwrap_or_clone(frame)))).is_err() {
            return;
        }
    }
}
