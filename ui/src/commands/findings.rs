//! `findings`: what went wrong in any program of the daemon's history.

use std::collections::HashMap;
use std::path::Path;

use serde_json::json;
use sparktop_model::finding::{Finding, FindingKind};
use sparktop_model::units::{or_absent, printable, time};
use sparktop_tools::daemon::store::{History, HistoryError, StoredFinding};
use sparktop_tools::sources::recording::Zone;

use super::history::take_folder_for_store;
use crate::cli::{Format, Options, Stored};
use crate::console::{Console, progress, unless_stopped};
use crate::error::Error;
use crate::fail_on::FailOn;

/// A replay has so much of the time before a finding and after it.
const MARGIN_MS: u64 = 5000;
/// Of a longer finding it has only the beginning.
const LONGEST_REPLAY_MS: u64 = 600_000;

/// `None` among the `kinds` stands for any.
pub fn run(
    mut stored: Stored,
    kinds: &[Option<FindingKind>],
    options: &Options,
    console: &Console,
) -> Result<(), Error> {
    take_folder_for_store(&mut stored);
    let (dir, period) =
        (stored.store.clone().unwrap_or_else(History::default_dir), stored.when.period());
    let range = period.in_store().map_err(HistoryError::from)?;
    let (about, when) = (
        format!("sparktop: {}", dir.display()),
        if period.is_bounded() { format!(" {range}") } else { String::new() },
    );
    let searched = unless_stopped(console, move || {
        progress::begin("searching the history", || None);
        let (history, program) = (History::open(&dir)?, stored.program.as_deref());
        let (found, mut runs) = history.findings(program, &range)?;
        if let Some(program) = program.filter(|_| found.is_empty()) {
            if !history.has(program) {
                return Err(HistoryError::Choice(
                    dir,
                    format!("it has no `{program}`; it has {}", history.programs()?),
                )
                .into());
            }
            runs = history.list(Some(program), &range)?.len();
        }
        Ok((found, runs, history.notes()))
    })?;
    let Some((mut found, runs, mut notes)) = searched else { return Ok(()) };
    found.retain(|it| {
        kinds.is_empty()
            || kinds.iter().any(|kind| kind.is_none_or(|kind| it.finding.involves(kind)))
    });

    let (zone, store) = (period.zone(), stored.store.as_deref());
    match options.format {
        Some(Format::Json) => found.iter().for_each(|it| console.print(as_json(it, zone, store))),
        _ => recurrences(&found).into_iter().for_each(|(it, times)| {
            console.print(console.look.text(as_text(it, times, zone, store)))
        }),
    }
    notes.extend(found.is_empty().then(|| match runs {
        0 => format!("it has no frames{when}, and so cannot tell"),
        _ => format!("it has no {}findings{when}", if kinds.is_empty() { "" } else { "such " }),
    }));
    console.settle();
    notes.iter().for_each(|note| console.report(printable(&format!("{about}: {note}"))));
    let mut fail_on = FailOn::new(&options.fail_on);
    found.iter().for_each(|it| fail_on.weigh(std::slice::from_ref(&it.finding)));
    fail_on.outcome()
}

/// The first of each kind at one place of one run, and how many such there are.
fn recurrences(found: &[StoredFinding]) -> Vec<(&StoredFinding, usize)> {
    let (mut places, mut firsts) = (HashMap::new(), Vec::new());
    for it in found {
        let place = *places
            .entry((&it.source.id, it.finding.kind, it.finding.place()))
            .or_insert(firsts.len());
        match firsts.get_mut(place) {
            Some((_, times)) => *times += 1,
            None => firsts.push((it, 1)),
        }
    }
    firsts
}

fn replay_command(
    StoredFinding { source, finding }: &StoredFinding,
    zone: &Zone,
    store: Option<&Path>,
) -> String {
    let from_ms = finding.from_unix_ms.unwrap_or(0);
    let until_ms =
        finding.until_unix_ms.unwrap_or(0).min(from_ms.saturating_add(LONGEST_REPLAY_MS));
    let [from, until] = [from_ms.saturating_sub(MARGIN_MS), until_ms.saturating_add(MARGIN_MS)]
        .map(|ms| zone.time(ms));
    let store = store.map(Path::to_string_lossy);
    let words = ["sparktop", "replay", "--source", &source.id, "--from", &from, "--until", &until];
    shell_words::join(words.into_iter().chain(store.iter().flat_map(|dir| ["--store", dir])))
}

fn as_text(found: &StoredFinding, times: usize, zone: &Zone, store: Option<&Path>) -> String {
    let StoredFinding { source, finding } = found;
    let (began, pid) = (
        or_absent(finding.from_unix_ms, |ms| zone.time(ms)),
        or_absent(source.pid, |it| it.to_string()),
    );
    let mut heading = format!(
        "! {} in {} (pid {pid}) at {began}, for {}",
        finding.kind.word(),
        source.name,
        time(finding.length_ns())
    );
    heading.extend(finding.active.then_some(" and up to its latest frame"));
    heading.extend((times > 1).then(|| format!("; the longest of {times}")));
    let place = finding
        .blame
        .as_ref()
        .map(ToString::to_string)
        .or(finding.place())
        .map(|it| format!("at {it}"));
    let lines = [
        Some(heading),
        Some(finding.fact().to_owned()),
        place,
        finding.process.as_ref().map(|it| format!("in {it}")),
        Some(replay_command(found, zone, store)),
    ];
    Vec::from_iter(lines.iter().flatten().map(|it| printable(it))).join("\n    ")
}

fn as_json(found: &StoredFinding, zone: &Zone, store: Option<&Path>) -> String {
    let [from, until] = [found.finding.from_unix_ms, found.finding.until_unix_ms]
        .map(|ms| ms.map(|ms| zone.timestamp(ms)));
    let mut json = json!(Finding { from, until, ..found.finding.clone() });
    (json["source"], json["replay"]) =
        (json!(found.source), replay_command(found, zone, store).into());
    json.to_string()
}
