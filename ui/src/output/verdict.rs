//! The output of `why`: nothing until the end, and then one verdict.

use std::sync::Arc;
use std::time::Instant;

use sparktop::Frame;
use sparktop_model::finding::{Finding, FindingKind};
use sparktop_model::findings::causes;
use sparktop_model::summary::verdict::Verdict;
use sparktop_model::units::nanoseconds;
use sparktop_tools::sources::recording::is_publisher;

use super::Output;
use super::html::HtmlFile;
use crate::console::Console;
use crate::error::Error;
use crate::source::Update;

pub struct VerdictOutput<'a> {
    console: &'a Console,
    as_json: bool,
    page: Option<HtmlFile>,
    began: Instant,
    /// The first frame with a deadlock that is proven.
    proof: Option<(Arc<Frame>, Instant)>,
}

impl<'a> VerdictOutput<'a> {
    pub fn new(console: &'a Console, as_json: bool, page: Option<HtmlFile>) -> Self {
        Self { console, as_json, page, began: Instant::now(), proof: None }
    }

    fn consider(&mut self, frame: &Frame) {
        self.page.iter_mut().for_each(|page| page.report.take(frame));
        let is_proof =
            |it: &Finding| it.kind == FindingKind::Deadlock && it.active && !it.provisional;
        if self.proof.is_none() && frame.findings.iter().any(is_proof) {
            self.proof = Some((Arc::new(frame.clone()), Instant::now()));
        }
    }
}

/// The frame of the source with the worst finding, else of a scheduler, with the findings of all.
fn principal(last: &[Arc<Frame>]) -> Option<Frame> {
    let rank = |it: &&Arc<Frame>| {
        (it.findings.is_empty(), it.findings.first().map(|it| it.kind), !is_publisher(&it.source))
    };
    let mut frame = Frame::clone(last.iter().min_by_key(rank)?);
    let id = frame.source.id.clone();
    for finding in last.iter().filter(|it| it.source.id != id).flat_map(|it| &it.findings) {
        // The sources of one process share what its stacks show.
        if !frame.findings.iter().any(|it| it.message == finding.message) {
            frame.findings.push(finding.clone());
        }
    }
    causes::fold(&mut frame.findings);
    causes::rank(&mut frame.findings);
    Some(frame)
}

impl Output for VerdictOutput<'_> {
    fn show(&mut self, update: Update) {
        self.consider(&update.frame);
    }

    fn aside(&mut self, frame: &Frame) {
        self.consider(frame);
    }

    fn dump(&mut self, report: String) {
        self.console.dump(report);
    }

    fn is_verdict(&self) -> bool {
        true
    }

    fn has_seen_enough(&self) -> bool {
        self.proof.is_some()
    }

    fn sum_up(&mut self, last: &[Arc<Frame>], console: &Console) -> Result<(), Error> {
        let Some(mut frame) = principal(last) else { return Ok(()) };
        // Ending the program may have changed where it waits.
        if let Some((proof, _)) = self.proof.as_ref().filter(|it| it.0.source.id == frame.source.id)
        {
            (frame.threads, frame.tasks) = (proof.threads.clone(), proof.tasks.clone());
        }
        if self.as_json {
            frame.threads.get_or_insert_default();
            frame.tasks.get_or_insert_default();
            console.print(serde_json::to_string(&frame).expect("a frame always has a JSON form"));
        } else {
            let watched_ns =
                nanoseconds(self.proof.as_ref().map_or_else(Instant::now, |it| it.1) - self.began);
            console.print(console.look.text(Verdict { frame: &frame, watched_ns }.to_string()));
        }
        self.page.take().map_or(Ok(()), |page| page.finish(last, &frame))
    }
}
