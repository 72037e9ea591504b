//! Two runs side by side, as text.

use std::path::{Path, PathBuf};

use sparktop_model::units;
use sparktop_model::units::{or_absent, printable};
use sparktop_tools::diff::{
    ComparedRun, Diff, DiffRow, DiffUnit, Extent, Fault, Group, Pair, Verdict,
};

/// How many changes the opening sentence names.
const MOST_NAMED: usize = 3;

pub fn text(diff: &Diff, [a, b]: &[PathBuf; 2]) -> String {
    let mut lines = vec![heading("A", a, &diff.a), heading("B", b, &diff.b), titles("")];
    // Wall and CPU time stand even where both runs lack them.
    let totals = diff.totals.iter().enumerate();
    let totals = totals.filter(|(place, it)| *place < 2 || it.a.or(it.b).is_some());
    lines.extend(totals.map(|(_, pair)| line(pair, "")));
    lines.push(String::new());
    lines.extend(turnover(diff).chain(outcome(diff)));
    lines.extend(diff.notes.iter().map(|note| printable(note)));

    let shown = Vec::from_iter(diff.measures.iter().filter(|row| !is_nothing(row)));
    for rows in shown.chunk_by(|one, next| one.group == next.group) {
        lines.push(titles(match rows[0].group {
            Group::Rates => "rates",
            Group::Ratios => "ratios",
            Group::Latencies => "latencies",
            Group::Levels => "mean levels",
        }));
        lines.extend(rows.iter().map(|row| line(&row.pair, remark(row))));
    }
    lines.push(match diff.findings.is_empty() {
        true => "\nNeither run has a finding.".to_owned(),
        false => titles("findings, as share of time"),
    });
    lines.extend(diff.findings.iter().flat_map(fault));
    lines.join("\n")
}

/// Its row, the words of the longest in the later run that has it, and its sites if there are several.
fn fault(fault: &Fault) -> Vec<String> {
    let share = |extent: &Option<Extent>| {
        extent.as_ref().map_or("none".to_owned(), |it| value(it.share, DiffUnit::Share))
    };
    let (change, remark) = match (&fault.a, &fault.b) {
        (Some(a), Some(b)) => (change(a.share, b.share), "in both"),
        (Some(_), None) => ("gone".to_owned(), "only in A"),
        (None, _) => ("new".to_owned(), "only in B"),
    };
    let side = if fault.b.is_some() { "B" } else { "A" };
    let extent = fault.b.as_ref().or(fault.a.as_ref());
    let message = or_absent(extent, |it| printable(&it.longest.message));
    let label = format!("  {}", fault.kind.word());
    let sites = |extent: &Option<Extent>| {
        Vec::from_iter(extent.iter().flat_map(|it| &it.sites).map(|site| printable(site)))
    };
    let sides = [("A", sites(&fault.a)), ("B", sites(&fault.b))];
    let are_several = sides.iter().any(|(_, sites)| sites.len() > 1);
    let places = sides.iter().filter(|(_, sites)| are_several && !sites.is_empty());
    let mut lines = vec![
        cells(&label, [share(&fault.a), share(&fault.b), change], remark),
        format!("    {side}: {message}"),
    ];
    lines.extend(places.map(|(side, sites)| format!("    {side} at: {}", sites.join(", "))));
    lines
}

/// Names the findings that only one run has.
fn turnover(diff: &Diff) -> impl Iterator<Item = String> {
    [("Gone in B", true), ("New in B", false)].into_iter().filter_map(|(lead, is_gone)| {
        let is_meant = |it: &&Fault| if is_gone { &it.b } else { &it.a }.is_none();
        let kinds = Vec::from_iter(diff.findings.iter().filter(is_meant).map(|it| it.kind.word()));
        (!kinds.is_empty()).then(|| format!("{lead}: {}.", kinds.join(", ")))
    })
}

fn heading(side: &str, path: &Path, run: &ComparedRun) -> String {
    let mut facts = vec![run.source.name.clone(), run.source.runtime.to_string()];
    facts.extend(run.processors.map(|count| counted(count, "processor")));
    facts.push(counted(run.frames as f64, "frame"));
    facts.extend(run.source.simulated.then(|| "simulated".to_owned()));
    printable(&format!("{side}  {}: {}", path.display(), facts.join(" · ")))
}

fn counted(count: f64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1.0 { "" } else { "s" })
}

/// The answer in a few lines, unless a run is too short for one.
fn outcome(diff: &Diff) -> Vec<String> {
    let changes = diff.changes();
    if diff.a.is_too_short() || diff.b.is_too_short() {
        return Vec::new();
    } else if diff.measures.iter().all(|row| row.verdict == Verdict::OneSided) {
        return vec!["The two runs have no measure in common.".to_owned()];
    } else if changes.is_empty() {
        return vec!["No measure changed by more than runs vary.".to_owned()];
    }
    let count = counted(changes.len() as f64, "measure");
    let largest =
        diff.distinct_changes().into_iter().take(MOST_NAMED).map(|row| line(&row.pair, ""));
    let lead = if changes.len() > MOST_NAMED { ", most of all" } else { "" };
    [format!("{count} changed by more than runs vary{lead}:")].into_iter().chain(largest).collect()
}

fn is_nothing(row: &DiffRow) -> bool {
    row.pair.a.into_iter().chain(row.pair.b).all(|value| value == 0.0)
}

fn remark(row: &DiffRow) -> &'static str {
    match row.verdict {
        Verdict::Changed => "changed",
        Verdict::Unknown => "? too little data",
        Verdict::SameTotal => "~ same in total",
        Verdict::CpuSupply => "~ CPU supply",
        Verdict::WithinVariation => "~ within variation",
        Verdict::Small => "~ small",
        Verdict::Same => "",
        Verdict::OneSided if row.pair.a.is_some() => "only in A",
        Verdict::OneSided => "only in B",
    }
}

fn titles(group: &str) -> String {
    format!("\n{}", cells(group, ["A", "B", "change"].map(String::from), ""))
}

fn line(pair: &Pair, remark: &str) -> String {
    let [a, b] = [pair.a, pair.b].map(|it| or_absent(it, |it| value(it, pair.unit)));
    let change = or_absent(pair.a.zip(pair.b), |(a, b)| change(a, b));
    cells(&format!("  {}", pair.name), [a, b, change], remark)
}

/// At most 80 columns.
fn cells(label: &str, [a, b, change]: [String; 3], remark: &str) -> String {
    format!("{label:<30}{a:>9}{b:>9}{change:>12}  {remark}").trim_end().to_owned()
}

fn value(value: f64, unit: DiffUnit) -> String {
    match unit {
        DiffUnit::PerSecond | DiffUnit::Count => units::rate(value),
        DiffUnit::Share if value > 0.0 && value < 0.0005 => "<0.1%".to_owned(),
        DiffUnit::Share if value > 0.0 && value < 0.0995 => format!("{:.1}%", value * 100.0),
        DiffUnit::Share => units::percent(value),
        DiffUnit::Ns => units::time(value.round() as u64),
        DiffUnit::Bytes => units::bytes(value as u64),
    }
}

fn change(a: f64, b: f64) -> String {
    let times = a.max(b) / a.min(b);
    match (a, b) {
        _ if a == b => "same".to_owned(),
        (0.0, _) => "from 0".to_owned(),
        (_, 0.0) => "to 0".to_owned(),
        _ if times >= 2.0 => {
            format!("{}× {}", units::rate(times), if b > a { "more" } else { "less" })
        }
        _ if times < 1.1 => format!("{:+.1}%", (b / a - 1.0) * 100.0),
        _ => format!("{:+.0}%", (b / a - 1.0) * 100.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_reads_as_a_share_until_it_is_a_factor() {
        let shown = [100.0, 103.0, 60.0, 250.0, 0.5, 0.0].map(|b| change(100.0, b));
        assert_eq!(shown, ["same", "+3.0%", "-40%", "2.5× more", "200× less", "to 0"]);
    }
}
