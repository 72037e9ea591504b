//! One page to hand to a colleague. It loads nothing, and only its flame graphs need its script.
//!
//! Every part has a bound, so that its size does not grow with the length of the run.

mod flame;
mod graphs;
mod tables;
#[cfg(test)]
mod tests;
mod verdict;

use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use sparktop_model::findings::RunFindings;
use sparktop_model::frame::Frame;
use sparktop_model::units::printable;

use self::graphs::Series;
use crate::sources::recording::{Zone, is_publisher};

/// The sickest get a part of the page.
const MOST_SHOWN: usize = 4;
const MOST_FOLLOWED: usize = 64;
const LONGEST_TEXT: usize = 400;
/// Even if a name got through as markup, it could fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";

/// Gathers frames, and then writes the page.
#[derive(Default)]
pub struct HtmlReport {
    runs: Vec<ReportedRun>,
    left_out: usize,
}

struct ReportedRun {
    latest: Frame,
    findings: RunFindings,
    series: Series,
}

impl ReportedRun {
    fn rank(&self) -> impl Ord + use<> {
        let worst = self.findings.log.findings().iter().map(|it| it.kind).min();
        (worst.is_none(), worst, !is_publisher(&self.latest.source))
    }
}

impl HtmlReport {
    /// Takes the next frame of any source.
    pub fn take(&mut self, frame: &Frame) {
        let place =
            self.runs.iter().position(|it| it.latest.source.id == frame.source.id).unwrap_or_else(
                || {
                    if self.runs.len() == MOST_FOLLOWED {
                        self.runs.sort_by_key(ReportedRun::rank);
                        self.runs.pop();
                        self.left_out += 1;
                    }
                    self.runs.push(ReportedRun {
                        latest: frame.clone(),
                        findings: RunFindings::starting_at(frame),
                        series: Series::default(),
                    });
                    self.runs.len() - 1
                },
            );
        let run = &mut self.runs[place];
        if frame.elapsed_ns >= run.latest.elapsed_ns {
            run.findings.log.follow(&frame.findings);
            run.series.add(frame);
            run.latest.clone_from(frame);
        }
    }

    /// Forgets the sources for which there has been a better one.
    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.runs.retain(|it| is_wanted(&it.latest.source.id));
    }

    /// Times of day are those of `zone`.
    pub fn write(mut self, zone: &Zone, mut output: impl Write) -> io::Result<()> {
        for run in &mut self.runs {
            if !run.latest.last {
                run.findings.conclude(&mut run.latest);
            }
            run.findings.log.follow(&run.latest.findings);
        }
        self.runs.sort_by_key(ReportedRun::rank);
        self.left_out += self.runs.drain(self.runs.len().min(MOST_SHOWN)..).count();
        let title = self.runs.first().map(|it| {
            format!("{}: {}", text(&it.latest.source.name), verdict::headline(&it.latest))
        });
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    link rel="icon" href="data:,";
                    title { (title.unwrap_or_default()) " · sparktop" }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    main { @for run in &self.runs { (article(run, self.runs.len(), zone)) } }
                    footer {
                        @if self.left_out > 0 { p { (self.left_out) " more runs are left out; --source picks one." } }
                        "Made by sparktop " (env!("CARGO_PKG_VERSION")) "."
                    }
                    script { (PreEscaped(include_str!("flame.js"))) }
                }
            }
        };
        output.write_all(page.0.as_bytes())?;
        output.flush()
    }
}

/// The page's room is shared among so many `runs`.
fn article(ReportedRun { latest, series, .. }: &ReportedRun, runs: usize, zone: &Zone) -> Markup {
    html! {
        article {
            (verdict::section(latest, series.span_ns(), zone, runs))
            (graphs::section(series, &latest.findings))
            (flame::section(latest, runs))
            (tables::waits(latest, runs))
            (tables::counters(latest))
        }
    }
}

/// The program's own text, cut short and with nothing that reorders the page's. Maud escapes it.
fn text(foreign: &str) -> String {
    let end = foreign.floor_char_boundary(LONGEST_TEXT);
    printable(&foreign[..end]) + if end < foreign.len() { "…" } else { "" }
}
