//! `history`: what the daemon has stored.

use serde_json::json;
use sparktop_model::units;
use sparktop_model::units::{or_absent, printable};
use sparktop_tools::daemon::store::{History, HistoryError, StoredRun};
use sparktop_tools::sources::recording::Zone;

use crate::cli::{Format, Stored};
use crate::console::{Console, progress, unless_stopped};
use crate::error::Error;

pub fn run(mut stored: Stored, format: Option<Format>, console: &Console) -> Result<(), Error> {
    take_folder_for_store(&mut stored);
    let (dir, period) = (stored.store.unwrap_or_else(History::default_dir), stored.when.period());
    let range = period.in_store().map_err(HistoryError::from)?;
    let nothing = match (&stored.program, period.is_bounded()) {
        (None, false) => "it holds no frames".to_owned(),
        (None, true) => format!("it has nothing {range}"),
        (Some(program), _) => format!("it has nothing of `{program}` {range}"),
    };
    let about = format!("sparktop: {}", dir.display());
    let listed = unless_stopped(console, move || {
        progress::begin("reading the history", || None);
        let history = History::open(&dir)?;
        Ok((history.list(stored.program.as_deref(), &range)?, history.notes()))
    })?;
    let Some((runs, mut notes)) = listed else { return Ok(()) };
    let zone = period.zone();
    if runs.is_empty() {
        notes.push(nothing);
    } else if format == Some(Format::Json) {
        runs.iter().for_each(|run| console.print(as_json(run, zone)));
    } else {
        let first = format!("FIRST ({})", zone.name());
        console
            .print(row([&first, "LATEST", "ENDED", "SIZE", "PID", "ID", "NAME"].map(String::from)));
        runs.iter().for_each(|run| console.print(console.look.text(row(cells(run, zone)))));
    }
    console.settle();
    notes.iter().for_each(|note| console.report(printable(&format!("{about}: {note}"))));
    Ok(())
}

/// A store's folder may stand in the place of a program.
pub(super) fn take_folder_for_store(stored: &mut Stored) {
    if stored.store.is_none() {
        let folder = stored.program.take_if(|word| History::open(word.as_ref()).is_ok());
        stored.store = folder.map(Into::into);
    }
}

/// The name comes last, because it may hold spaces.
fn row([first, latest, ended, size, pid, id, name]: [String; 7]) -> String {
    format!("{first:<26}  {latest:<26}  {ended:<5}  {size:>7}  {pid:>7}  {id:<16}  {name}")
}

fn cells(run: &StoredRun, zone: &Zone) -> [String; 7] {
    [
        zone.time(run.first_unix_ms),
        zone.time(run.latest_unix_ms),
        if run.ended { "yes" } else { "no" }.to_owned(),
        units::bytes(run.bytes),
        or_absent(run.source.pid, |pid| pid.to_string()),
        printable(&run.source.id),
        printable(&run.source.name),
    ]
}

fn as_json(run: &StoredRun, zone: &Zone) -> String {
    json!({
        "id": run.source.id,
        "name": run.source.name,
        "pid": run.source.pid,
        "runtime": run.source.runtime,
        "host": run.source.host,
        "first": zone.timestamp(run.first_unix_ms),
        "latest": zone.timestamp(run.latest_unix_ms),
        "first_unix_ms": run.first_unix_ms,
        "latest_unix_ms": run.latest_unix_ms,
        "ended": run.ended,
        "bytes": run.bytes,
    })
    .to_string()
}
