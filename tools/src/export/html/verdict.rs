//! The top of the page: what is wrong, and on which line.

use std::cmp::Reverse;
use std::ops::Range;

use maud::{Markup, html};
use sparktop_model::finding::Finding;
use sparktop_model::frame::FrameData;
use sparktop_model::units::time;

use super::{tables, text};
use crate::sources::recording::Zone;

/// On the whole page.
const MOST_FINDINGS: usize = 12;

pub(super) fn headline(frame: &FrameData) -> String {
    match recurrences(&frame.findings).first() {
        Some((worst, _)) => format!(
            "{}{}",
            worst.kind.word(),
            worst.place().map(|it| format!(" at {}", text(&it))).unwrap_or_default()
        ),
        None => frame.without_findings().to_owned(),
    }
}

/// The longest of each kind at one place, with the number of such, the most serious first.
fn recurrences(findings: &[Finding]) -> Vec<(&Finding, usize)> {
    let mut all = Vec::from_iter(findings);
    all.sort_by_cached_key(|it| (it.kind, it.place(), Reverse(it.length_ns())));
    let alike = all.chunk_by(|one, other| (one.kind, one.place()) == (other.kind, other.place()));
    let mut longest = Vec::from_iter(alike.map(|it| (it[0], it.len())));
    longest.sort_by_key(|(it, _)| (it.kind, Reverse(it.length_ns())));
    longest
}

/// `watched_ns` is in the source's time.
pub(super) fn section(
    frame: &FrameData,
    watched_ns: Range<u64>,
    zone: &Zone,
    runs: usize,
) -> Markup {
    let (source, findings) = (&frame.source, recurrences(&frame.findings));
    let dates = source
        .unix_ms_at(watched_ns.start)
        .zip(frame.unix_ms())
        .map(|(from, until)| zone.stretch(from, until));
    let facts = [
        source.pid.map(|it| format!("pid {it}")),
        source.host.as_deref().map(text),
        source.simulated.then(|| "simulated".to_owned()),
        dates,
    ];
    let shown = findings.len().min(MOST_FINDINGS / runs);
    html! {
        header {
            p.program { strong { (text(&source.name)) } @for fact in facts.iter().flatten() { " · " (fact) } }
            h1.sick[!findings.is_empty()] { (headline(frame)) }
        }
        @for &(finding, times) in &findings[..shown] { (card(finding, times, zone)) }
        @if shown < findings.len() { p.note { "There are " (findings.len() - shown) " more findings; " code { "sparktop report" } " has them all." } }
        @for note in frame.all_notes().take(8) { p.note { (text(note)) } }
    }
}

fn card(finding: &Finding, times: usize, zone: &Zone) -> Markup {
    let began = finding.from_unix_ms.map_or_else(|| time(finding.from_ns), |ms| zone.time(ms));
    html! {
        section.finding {
            p { strong.sick { (finding.kind.word()) } " " (text(finding.fact())) }
            @if let Some(place) = finding.blame.as_ref().map(ToString::to_string).or(finding.place()) {
                pre.guilty { (text(&place)) @if let Some(line) = &finding.source_text { "\n" mark { (text(line)) } } }
            }
            @if !finding.story.is_empty() { ul { @for sentence in finding.story.iter().take(8) { li { (text(sentence)) } } } }
            @if let Some(advice) = &finding.advice { p { (text(advice)) } }
            p.muted {
                "From " (began) ", for " (time(finding.length_ns()))
                @if times > 1 { "; the longest of " (times) }
                @if let Some(process) = &finding.process { ", in " (text(&process.to_string())) }
                @for (place, kind) in finding.consequences.iter().enumerate() { (if place == 0 { ". It also explains " } else { ", " }) (kind.word()) }
                "."
            }
            @if let Some(stack) = &finding.stack { details { summary { "Its stack" } (tables::calls(&stack.unfolded())) } }
        }
    }
}
