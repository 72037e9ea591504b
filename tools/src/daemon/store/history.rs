//! Finding things in a store. It takes no lock and writes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use sparktop_model::frame::Source;
use sparktop_model::parse::parse_frame;
use zstd::zstd_safe::DCtx;

use super::contents::SegmentContents;
use super::disk_usage::on_disk;
use super::error::StoreError;
use super::folder::{self, LOCK_FILE, LONGEST_SPAN_MS, SYSTEM_DIR, SegmentName, SourceKey};
use super::stream::{Losses, SegmentStream};
use crate::sources::recording::{
    FURTHEST_MS, Period, Range, Reader, RecordingError, answers_to, is_publisher,
};

/// How many programs an error names.
const MOST_NAMED: usize = 12;
/// A segment's name is a little after its first frame if that name was taken.
const NAME_SLACK_MS: u64 = 1000;

/// Why a store gives no frames. It may hold other programs' text.
#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    /// The store cannot be read.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The range makes no sense.
    #[error(transparent)]
    Range(#[from] RecordingError),
    /// It has nothing of what was asked for, or several programs. The text says what it has.
    #[error("{}: {}", .0.display(), .1)]
    Choice(PathBuf, String),
}

/// What is stored of one source: one run of a program.
#[derive(Debug)]
pub struct StoredRun {
    /// Who it is.
    pub source: Arc<Source>,
    /// The time of its first stored frame.
    pub first_unix_ms: u64,
    /// The time of its latest.
    pub latest_unix_ms: u64,
    /// Whether that one is marked as the last.
    pub ended: bool,
    /// The disk space that it takes.
    pub bytes: u64,
}

/// A store's segments, as they were when it was opened.
pub struct History {
    pub(super) dir: PathBuf,
    /// Each oldest first, and in the order of their first segments.
    pub(super) runs: Vec<Vec<SegmentName>>,
    pub(super) losses: Arc<Mutex<Losses>>,
}

impl History {
    /// The user's own store, or the system's if only that exists.
    pub fn default_dir() -> PathBuf {
        let own = folder::default_dir();
        if !own.exists() && Path::new(SYSTEM_DIR).exists() { SYSTEM_DIR.into() } else { own }
    }

    /// This reads only the names of the files.
    pub fn open(dir: &Path) -> Result<Self, HistoryError> {
        let mut runs = BTreeMap::<SourceKey, Vec<SegmentName>>::new();
        for name in folder::segments(dir)? {
            runs.entry(name.key).or_default().push(name);
        }
        if runs.is_empty() && !dir.join(LOCK_FILE).exists() {
            let why = "it is a folder, but not the store of a sparktop daemon".to_owned();
            return Err(HistoryError::Choice(dir.to_owned(), why));
        }
        let mut runs = Vec::from_iter(runs.into_values());
        runs.sort_unstable_by_key(|segments| segments[0]);
        Ok(Self { dir: dir.to_owned(), runs, losses: Arc::default() })
    }

    /// The runs that answer to `wanted` and reach into the range, oldest first.
    pub fn list(
        &self,
        wanted: Option<&str>,
        range: &Range,
    ) -> Result<Vec<StoredRun>, HistoryError> {
        let (from, until) = range.unix_ms();
        let mut runs = Vec::new();
        for (source, segments) in self.find(wanted, (from, until))? {
            runs.extend(self.describe(source, segments)?);
        }
        runs.retain(|run| run.first_unix_ms <= until && run.latest_unix_ms >= from);
        Ok(runs)
    }

    /// Whether any run answers to `wanted`.
    pub fn has(&self, wanted: &str) -> bool {
        let answers = |&name| {
            let sample = SegmentContents::sample(&self.dir, name).ok()??;
            Some(answers_to(&sample.source, wanted))
        };
        self.runs.iter().rev().any(|segments| segments.iter().find_map(answers) == Some(true))
    }

    /// The names of its programs, as an error lists them.
    pub fn programs(&self) -> Result<String, HistoryError> {
        Ok(names(&self.find(None, (0, u64::MAX))?))
    }

    /// What has been found damaged so far.
    pub fn notes(&self) -> Vec<String> {
        self.losses.lock().notes()
    }

    /// The frames of one program in a period, a run at a time. Only segments near it are read.
    pub fn read(&self, wanted: Option<&str>, period: &Period) -> Result<Reader, HistoryError> {
        let range = period.in_store()?;
        let (from, until) = range.unix_ms();
        let mut runs = self
            .find(wanted, (from.saturating_sub(FURTHEST_MS), until.saturating_add(FURTHEST_MS)))?;
        if wanted.is_none() && period.is_bounded() {
            let listed = self.list(None, &range)?;
            runs.retain(|(source, _)| listed.iter().any(|run| run.source.id == source.id));
        }
        if wanted.is_none() && runs.iter().any(|(it, _)| it.name != runs[0].0.name) {
            return Err(self.refusal(format!("choose a program with --source: {}", names(&runs))));
        }
        runs.sort_by_key(|(source, _)| !is_publisher(source));
        let (from, until) = (from.saturating_sub(FURTHEST_MS), until.saturating_add(FURTHEST_MS));
        let mut segments = Vec::new();
        for (_, all) in &runs {
            segments.extend(self.in_order_of_frames(near(all, (from, until)).copied().collect())?);
        }
        let losses = Arc::clone(&self.losses);
        let lines =
            SegmentStream::new(self.dir.clone(), segments, from..=until, Arc::clone(&losses));
        let notes = move || losses.lock().notes();
        let mut reader = Reader::of_store(lines, range.clone(), notes)?;
        match reader.look_ahead() {
            Ok(()) => Ok(reader),
            Err(RecordingError::Empty | RecordingError::NothingInRange { .. }) => {
                Err(self.refusal(self.instead(wanted, &range)?))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Names are times of day, which are out of order where the clock was set back.
    fn in_order_of_frames(&self, names: Vec<SegmentName>) -> Result<Vec<SegmentName>, StoreError> {
        if names.len() < 2 {
            return Ok(names);
        }
        let mut placed = Vec::new();
        for name in names {
            let first = SegmentContents::sample(&self.dir, name)
                .map_err(StoreError::unusable(&self.dir))?;
            placed.push((first.map(|it| (it.elapsed_ns, it.seq)), name));
        }
        placed.sort_unstable();
        Ok(placed.into_iter().map(|it| it.1).collect())
    }

    /// The runs that may have frames between these times.
    fn find(
        &self,
        wanted: Option<&str>,
        times: (u64, u64),
    ) -> Result<Vec<SourceSegments<'_>>, StoreError> {
        let mut found = Vec::new();
        for segments in &self.runs {
            let begun =
                segments.partition_point(|it| it.start_ms <= times.1.saturating_add(NAME_SLACK_MS));
            let is_over =
                segments[segments.len() - 1].start_ms.saturating_add(LONGEST_SPAN_MS) <= times.0;
            for &name in segments[..begun].iter().rev().filter(|_| !is_over) {
                let sample = SegmentContents::sample(&self.dir, name);
                let Some(frame) = sample.map_err(StoreError::unusable(&self.dir))? else {
                    self.losses.lock().set(name, self.contents(name)?.loss);
                    continue;
                };
                if wanted.is_none_or(|wanted| answers_to(&frame.source, wanted)) {
                    found.push((Arc::clone(&frame.source), &segments[..]));
                }
                break;
            }
        }
        Ok(found)
    }

    fn describe(
        &self,
        source: Arc<Source>,
        segments: &[SegmentName],
    ) -> Result<Option<StoredRun>, StoreError> {
        let sizes = segments.iter().filter_map(|name| name.path(&self.dir).metadata().ok());
        let bytes = sizes.map(|file| on_disk(file.len())).sum();
        for name in self.in_order_of_frames(possible_ends(segments))?.into_iter().rev() {
            let contents = self.contents(name)?;
            self.losses.lock().set(name, contents.loss);
            let Some(&(latest_unix_ms, ref payload)) = contents.frames.last() else { continue };
            let json = contents.json(&mut DCtx::create(), payload).unwrap_or_default();
            let ended = parse_frame(&json).is_ok_and(|frame| frame.last);
            let first_unix_ms = segments[0].start_ms.min(latest_unix_ms);
            return Ok(Some(StoredRun { source, first_unix_ms, latest_unix_ms, ended, bytes }));
        }
        Ok(None)
    }

    /// Says what there is, when the range has nothing.
    fn instead(&self, wanted: Option<&str>, range: &Range) -> Result<String, StoreError> {
        let mut runs = self.find(None, (0, u64::MAX))?;
        let (present, notes) = (names(&runs), self.notes());
        runs.retain(|(source, _)| wanted.is_none_or(|wanted| answers_to(source, wanted)));
        let text = match wanted {
            _ if present.is_empty() => "it holds no frames".to_owned(),
            Some(wanted) if runs.is_empty() => format!("it has no `{wanted}`; it has {present}"),
            _ => {
                let of = wanted.map(|wanted| format!(" of `{wanted}`")).unwrap_or_default();
                format!("it has nothing{of} {range}; {}", self.nearest(&runs, range)?)
            }
        };
        Ok([vec![text], notes].concat().join("; "))
    }

    fn nearest(&self, runs: &[SourceSegments], range: &Range) -> Result<String, StoreError> {
        let ((from, until), mut before, mut after) = (range.unix_ms(), None, BTreeSet::new());
        for (_, segments) in runs {
            let next = segments.partition_point(|name| name.start_ms < from);
            for &name in segments.iter().take(next + 1).skip(next.saturating_sub(1)) {
                let times = Vec::from_iter(self.contents(name)?.frames.iter().map(|it| it.0));
                before = before.max(times.iter().copied().filter(|&ms| ms < from).max());
                after.extend(times.iter().copied().filter(|&ms| ms > until).min());
            }
        }
        let sides = [("last frame before", before), ("first frame after", after.first().copied())];
        let sides = sides.into_iter().filter_map(|(side, ms)| {
            Some(format!("the {side} that is from {}", range.zone.time(ms?)))
        });
        let sides = Vec::from_iter(sides).join(", and ");
        Ok(if sides.is_empty() { "no frame can be read".to_owned() } else { sides })
    }

    pub(super) fn contents(&self, name: SegmentName) -> Result<SegmentContents, StoreError> {
        SegmentContents::read(&self.dir, name).map_err(StoreError::unusable(&self.dir))
    }

    fn refusal(&self, why: String) -> HistoryError {
        HistoryError::Choice(self.dir.clone(), why)
    }
}

/// A source and all its segments.
type SourceSegments<'a> = (Arc<Source>, &'a [SegmentName]);

/// The segments that may be a run's latest. One that the next follows at the usual distance is not,
/// which spares a long run most reads. The last few stand in for each other after damage.
fn possible_ends(segments: &[SegmentName]) -> Vec<SegmentName> {
    let is_usual = |pair: &[SegmentName]| {
        (LONGEST_SPAN_MS..LONGEST_SPAN_MS + FURTHEST_MS)
            .contains(&(pair[1].start_ms - pair[0].start_ms))
    };
    let last_few = segments.len().saturating_sub(4);
    let irregular =
        segments[..=last_few].windows(2).filter(|pair| !is_usual(pair)).map(|pair| pair[0]);
    irregular.chain(segments[last_few..].iter().copied()).collect()
}

pub(super) fn near(
    segments: &[SegmentName],
    (from, until): (u64, u64),
) -> impl Iterator<Item = &SegmentName> {
    segments.iter().filter(move |name| {
        name.start_ms <= until.saturating_add(NAME_SLACK_MS)
            && name.start_ms.saturating_add(LONGEST_SPAN_MS) > from
    })
}

fn names(runs: &[SourceSegments]) -> String {
    let names = BTreeSet::from_iter(runs.iter().map(|(source, _)| &source.name));
    let more = names.len().saturating_sub(MOST_NAMED);
    let named = Vec::from_iter(names.iter().take(MOST_NAMED).map(|name| format!("`{name:.80}`")));
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    named.join(", ") + &more
}
