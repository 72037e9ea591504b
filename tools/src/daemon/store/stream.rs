//! Some segments' frames as JSON Lines, so that a store is read like any recording.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;
use std::vec;

use parking_lot::Mutex;
use zstd::zstd_safe::DCtx;

use super::contents::{Loss, SegmentContents};
use super::folder::SegmentName;

/// What could not be read of a store.
#[derive(Default)]
pub(super) struct Losses(BTreeMap<SegmentName, Loss>);

impl Losses {
    /// Replaces what an earlier look at the segment found.
    pub(super) fn set(&mut self, name: SegmentName, loss: Loss) {
        if loss != Loss::default() {
            self.0.insert(name, loss);
        }
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let note = |how: &str, count: fn(&Loss) -> u64| {
            let file = self.0.iter().find(|(_, loss)| count(loss) > 0)?.0.path("".as_ref());
            Some(match self.0.values().map(count).sum() {
                1_u64 => format!("skipped {how} data in {}", file.display()),
                all => format!("skipped {how} data in {all} places, first in {}", file.display()),
            })
        };
        let notes = [note("damaged", |it| it.damaged), note("cut-off", |it| it.is_cut_off.into())];
        notes.into_iter().flatten().collect()
    }
}

/// It holds one segment at a time.
pub(super) struct SegmentStream {
    dir: PathBuf,
    segments: vec::IntoIter<SegmentName>,
    times: RangeInclusive<u64>,
    open: Option<(SegmentName, SegmentContents, usize)>,
    line: Cursor<Vec<u8>>,
    zstd: DCtx<'static>,
    losses: Arc<Mutex<Losses>>,
}

impl SegmentStream {
    pub(super) fn new(
        dir: PathBuf,
        segments: Vec<SegmentName>,
        times: RangeInclusive<u64>,
        losses: Arc<Mutex<Losses>>,
    ) -> Self {
        let (segments, zstd) = (segments.into_iter(), DCtx::create());
        Self { dir, segments, times, open: None, line: Cursor::default(), zstd, losses }
    }

    fn has_more(&mut self) -> io::Result<bool> {
        while self.line.position() == self.line.get_ref().len() as u64 {
            if let Some((name, contents, next)) = &mut self.open
                && let Some((unix_ms, payload)) = contents.frames.get(*next)
            {
                *next += 1;
                if !self.times.contains(unix_ms) {
                    continue;
                }
                match contents.json(&mut self.zstd, payload) {
                    Some(json) => self.line = Cursor::new([&json, &b"\n"[..]].concat()),
                    None => {
                        contents.loss.damaged += 1;
                        self.losses.lock().set(*name, contents.loss);
                    }
                }
            } else if let Some(name) = self.segments.next() {
                let contents = SegmentContents::read(&self.dir, name)?;
                self.losses.lock().set(name, contents.loss);
                self.open = Some((name, contents, 0));
            } else {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Read for SegmentStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.has_more()?;
        self.line.read(buffer)
    }
}
