//! The daemon's side of its [`helper`]s: one for each [`Owner`], for as long as it has a program to read.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::Child;
use std::sync::{Arc, Weak};

use crossbeam_channel::{Sender, bounded};
use parking_lot::Mutex;
use sparktop_inspect::proc::ProcFs;
use sparktop_model::evidence::Evidence;
use sparktop_model::frame::Frame;
use sparktop_model::limits::MAX_FRAME_BYTES;

use crate::stacks::helper::{self, Owner, Request};
use crate::stacks::{EvidenceSource, TreeStacks};

const MOST_HELPERS: usize = 64;
/// Requests that may wait for a helper which its user has stopped.
const BACKLOG: usize = 8192;

#[derive(Default)]
pub(super) struct Helpers {
    by_owner: Mutex<HashMap<Owner, Weak<Helper>>>,
    /// A process may have several sources.
    by_pid: Mutex<HashMap<u32, Weak<ProcessStacks>>>,
}

type Latest = Mutex<HashMap<u32, Option<Arc<Evidence>>>>;

struct Helper {
    process: Mutex<Child>,
    requests: Sender<Request>,
    /// By pid, of the processes that it was asked to read.
    latest: Arc<Latest>,
}

/// One process, which is read until this is dropped.
struct ProcessStacks {
    pid: u32,
    /// Or why there is none.
    helper: Result<Arc<Helper>, Arc<Evidence>>,
}

/// A process and its descendants, which are read until this is dropped.
pub(super) struct ProgramStacks {
    root: Arc<ProcessStacks>,
    tree: TreeStacks,
    children: Children,
}

struct Children {
    helpers: Arc<Helpers>,
    named_by: Option<u32>,
    reading: HashMap<u32, Option<Arc<ProcessStacks>>>,
}

impl ProgramStacks {
    /// `named_by` is as for [`Helpers::read`].
    pub(super) fn read(helpers: &Arc<Helpers>, pid: u32, named_by: Option<u32>) -> Option<Self> {
        let children = Children { helpers: Arc::clone(helpers), named_by, reading: HashMap::new() };
        Some(Self { root: helpers.read(pid, named_by)?, tree: TreeStacks::of(pid), children })
    }

    /// For a fresh frame.
    pub(super) fn latest(&mut self, frame: &Frame) -> Option<Arc<Evidence>> {
        Some(self.tree.add_to(self.root.latest()?, frame, &mut self.children, |_| false))
    }

    /// Asks for a close look.
    pub(super) fn alert(&self) {
        self.root.alert();
    }
}

impl EvidenceSource for Children {
    fn latest(&mut self, pid: u32) -> Option<Arc<Evidence>> {
        self.reading
            .entry(pid)
            .or_insert_with(|| self.helpers.read(pid, self.named_by))
            .as_ref()?
            .latest()
    }

    fn forget(&mut self, pid: u32) {
        self.reading.remove(&pid);
    }
}

impl Helpers {
    /// `named_by` is the process that has told us the pid, unless the kernel or our own user did.
    fn read(&self, pid: u32, named_by: Option<u32>) -> Option<Arc<ProcessStacks>> {
        if let Some(peer) = named_by {
            [0, Owner::of(pid).ok()?.uid].contains(&Owner::of(peer).ok()?.uid).then_some(())?;
        }
        let mut by_pid = self.by_pid.lock();
        by_pid.retain(|_, it| it.strong_count() > 0);
        Some(by_pid.get(&pid).and_then(Weak::upgrade).unwrap_or_else(|| {
            let helper = self.helper_for(pid).inspect(|it| it.watch(pid)).map_err(|error| {
                let why = ProcFs::default()
                    .denial_of_memory(pid)
                    .map_or_else(|| error.to_string(), |it| it.to_string());
                Arc::new(Evidence::unseen(format!("Stacks cannot be read: {why}.")))
            });
            let stacks = Arc::new(ProcessStacks { pid, helper });
            by_pid.insert(pid, Arc::downgrade(&stacks));
            stacks
        }))
    }

    fn helper_for(&self, pid: u32) -> io::Result<Arc<Helper>> {
        let (owner, mut by_owner) = (Owner::of(pid)?, self.by_owner.lock());
        by_owner.retain(|_, it| it.upgrade().is_some_and(|it| it.is_alive()));
        if let Some(helper) = by_owner.get(&owner).and_then(Weak::upgrade) {
            return Ok(helper);
        }
        if by_owner.len() >= MOST_HELPERS {
            return Err(io::Error::other(format!(
                "the daemon reads those of only {MOST_HELPERS} users or containers; use `sparktop why`"
            )));
        }
        let helper = Arc::new(Helper::start(pid)?);
        by_owner.insert(owner, Arc::downgrade(&helper));
        Ok(helper)
    }
}

impl Helper {
    fn start(pid: u32) -> io::Result<Self> {
        let (mut process, (requests, requested)) = (helper::start(pid)?, bounded(BACKLOG));
        let (mut stdin, stdout) =
            process.stdin.take().zip(process.stdout.take()).expect("both are pipes");
        let helper = Self { process: Mutex::new(process), requests, latest: Arc::default() };
        let latest = Arc::clone(&helper.latest);
        let pass_on = move |request: Request| stdin.write_all(&serde_json::to_vec(&request)?);
        super::spawn("to helper", move || requested.into_iter().try_for_each(pass_on))?;
        super::spawn("from helper", move || hear(BufReader::new(stdout), &latest))?;
        Ok(helper)
    }

    fn is_alive(&self) -> bool {
        matches!(self.process.lock().try_wait(), Ok(None))
    }

    fn watch(&self, pid: u32) {
        self.latest.lock().insert(pid, None);
        let _ = self.requests.try_send(Request::Watch(pid));
    }
}

/// A helper is trusted no more than its user.
fn hear(mut reports: impl BufRead, latest: &Latest) {
    let mut line = Vec::new();
    while reports.by_ref().take(MAX_FRAME_BYTES as u64 / 2).read_until(b'\n', &mut line).is_ok()
        && let Ok((pid, evidence)) = serde_json::from_slice(&line)
    {
        latest.lock().entry(pid).and_modify(|it| *it = Some(evidence));
        line.clear();
    }
    let excuse = Arc::new(Evidence::unseen(
        "Stacks are no longer read, because the daemon's helper has ended; restart the daemon."
            .to_owned(),
    ));
    latest.lock().values_mut().for_each(|it| *it = Some(Arc::clone(&excuse)));
}

impl Drop for Helper {
    fn drop(&mut self) {
        // Its stdin closes too, in case we may not signal its user.
        self.requests = bounded(0).0;
        let _ = self.process.get_mut().kill().and_then(|()| self.process.get_mut().wait());
    }
}

impl ProcessStacks {
    fn latest(&self) -> Option<Arc<Evidence>> {
        match &self.helper {
            Ok(helper) => helper.latest.lock().get(&self.pid)?.clone(),
            Err(excuse) => Some(Arc::clone(excuse)),
        }
    }

    fn alert(&self) {
        self.helper.iter().for_each(|it| _ = it.requests.try_send(Request::Alert(self.pid)));
    }
}

impl Drop for ProcessStacks {
    fn drop(&mut self) {
        if let Ok(helper) = &self.helper {
            helper.latest.lock().remove(&self.pid);
            let _ = helper.requests.try_send(Request::Forget(self.pid));
        }
    }
}
