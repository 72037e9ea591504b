//! The answer of `sparktop why`: what is wrong, and then where everything waits and runs.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use crate::frame::FrameData;
use crate::stack::{Group, Location, Profile, WaitsOn};
use crate::units::{or_absent, percent, printable, time};

const MOST_GROUPS: usize = 8;
const MOST_HOT_PLACES: usize = 6;
/// Less CPU time than this gives too few samples to rank places by.
const LEAST_CPU_NS: u64 = 100_000_000;

/// The text for a last frame.
pub struct Verdict<'a> {
    /// With all findings.
    pub frame: &'a FrameData,
    /// For how long the program was watched.
    pub watched_ns: u64,
}

impl FrameData {
    /// What to say if it has no findings. It claims nothing of what could not be seen.
    pub fn without_findings(&self) -> &'static str {
        match &self.stacks {
            None => "The counters show no fault. No stacks were read.",
            Some(it) if it.whole == 0 && it.cut == 0 => "No verdict: no stack could be read.",
            Some(it) if !it.unseen.is_empty() => {
                "No full verdict: what could be seen shows no fault, but some of the program is hidden."
            }
            Some(_) => "Nothing has been found wrong.",
        }
    }
}

impl Display for Verdict<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { frame, watched_ns } = *self;
        let (name, pid) =
            (printable(&frame.source.name), or_absent(frame.source.pid, |it| it.to_string()));
        write!(f, "sparktop why: {name} · pid {pid} · watched for {}", time(watched_ns))?;
        if frame.findings.is_empty() {
            write!(f, "\n\n{}", frame.without_findings())?;
        }
        frame.findings.iter().try_for_each(|finding| write!(f, "\n\n{finding}"))?;
        for (index, note) in frame.all_notes().enumerate() {
            write!(f, "{}\nnote: {}", if index == 0 { "\n" } else { "" }, printable(note))?;
        }
        groups(f, "threads", frame.threads.as_deref())?;
        groups(f, "tasks", frame.tasks.as_deref())?;
        frame.profile.iter().try_for_each(|profile| hot_places(f, profile))
    }
}

fn groups(f: &mut Formatter<'_>, title: &str, groups: Option<&[Group]>) -> fmt::Result {
    let Some(groups) = groups else { return Ok(()) };
    let members = |groups: &[Group]| groups.iter().map(|it| it.count).fold(0, u64::saturating_add);
    write!(f, "\n\n{title}: {}", members(groups))?;
    let (shown, rest) = groups.split_at(MOST_GROUPS.min(groups.len()));
    for group in shown {
        write!(f, "\n  {}", group.heading())?;
        // Where a scheduler parks says nothing of the program.
        let lines = if group.waits_on == Some(WaitsOn::Work) { Vec::new() } else { group.lines() };
        lines.iter().try_for_each(|line| write!(f, "\n      {line}"))?;
    }
    match rest {
        [] => Ok(()),
        _ => write!(
            f,
            "\n  {} more in {} other places; --format json has them all",
            members(rest),
            rest.len()
        ),
    }
}

/// Time in a library counts for the line that called it.
fn hot_places(f: &mut Formatter<'_>, profile: &Profile) -> fmt::Result {
    let mut places = HashMap::<&Location, u64>::new();
    for entry in profile.entries.iter().filter(|it| it.cpu_ns > 0) {
        if let Some(place) = entry.stack.own().or(entry.stack.locations().first()) {
            *places.entry(place).or_default() += entry.cpu_ns;
        }
    }
    let all_ns = places.values().sum::<u64>();
    if all_ns < LEAST_CPU_NS {
        return Ok(());
    }
    let mut places =
        Vec::from_iter(places.into_iter().map(|(place, ns)| (ns, printable(&place.to_string()))));
    places.sort_by(|one, other| other.cmp(one));
    write!(f, "\n\ncpu: {} sampled", time(all_ns))?;
    let shown = places.iter().take(MOST_HOT_PLACES).filter(|(ns, _)| ns * 50 >= all_ns);
    shown.into_iter().try_for_each(|(ns, place)| {
        write!(f, "\n  {:>5}  {place}", percent(*ns as f64 / all_ns as f64))
    })
}
