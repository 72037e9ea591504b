//! Where tasks and threads wait, and the counters.

use maud::{Markup, html};
use sparktop_model::catalogue::Metric;
use sparktop_model::frame::FrameData;
use sparktop_model::stack::{Group, WaitsOn};
use sparktop_model::units::{amount, count, or_absent, percent, time};
use sparktop_model::window::Window;

use super::text;

/// Of tasks and of threads, on the whole page.
const MOST_GROUPS: usize = 20;
const MOST_CALLS: usize = 24;
const MOST_SITES: usize = 20;

pub(super) fn calls(lines: &[String]) -> Markup {
    html! {
        pre {
            @for line in lines.iter().take(MOST_CALLS) { (text(line)) "\n" }
            @if lines.len() > MOST_CALLS { "… " (lines.len() - MOST_CALLS) " more" }
        }
    }
}

pub(super) fn waits(frame: &FrameData, runs: usize) -> Markup {
    html! {
        @for (noun, groups) in [("tasks", &frame.tasks), ("threads", &frame.threads)] {
            @if let Some(groups) = groups.as_ref().filter(|it| !it.is_empty()) {
                @let (shown, rest) = groups.split_at(groups.len().min(MOST_GROUPS / runs));
                section {
                    h2 { "Where " (noun) " wait" }
                    ul.groups { @for it in shown { (group(it)) } }
                    @if !rest.is_empty() { p.muted { (rest.iter().map(|it| it.count).fold(0, u64::saturating_add)) " more in " (rest.len()) " other places." } }
                }
            }
        }
    }
}

fn group(group: &Group) -> Markup {
    html! {
        li {
            span.sick[group.waits_on == Some(WaitsOn::Lock)] { (text(&group.heading())) }
            // Where a scheduler parks says nothing of the program.
            @if group.waits_on != Some(WaitsOn::Work) && !group.stack.is_empty() { (calls(&group.lines())) }
        }
    }
}

pub(super) fn counters(frame: &FrameData) -> Markup {
    let sites = Window::since_start(frame).sites();
    let latencies =
        ["ready wait", "run", "gc pause", "timer late"].into_iter().zip(frame.latency.all());
    let latencies = Vec::from_iter(
        latencies.filter_map(|(name, it)| Some((name, it.filter(|it| it.count() > 0)?))),
    );
    html! {
        @if !sites.is_empty() {
            section {
                h2 { "Sites and labels" }
                (table(&["Site", "Share", "Mean run", "Longest"], sites.iter().take(MOST_SITES).map(|it| {
                    vec![text(&it.site.site), or_absent(it.share, percent), or_absent(it.mean_run_ns, time), time(it.site.longest_run_ns)]
                })))
            }
        }
        section {
            h2 { "Counters" }
            @if !latencies.is_empty() {
                (table(&["Latency", "Samples", "p50", "p99", "Max"], latencies.iter().map(|(name, it)| {
                    let times = [0.5, 0.99, 1.0].map(|share| or_absent(it.quantile_ns(share), time));
                    [(*name).to_owned(), count(it.count())].into_iter().chain(times).collect()
                })))
            }
            table {
                thead { tr { th { "Name" } th { "Value" } th.prose { "Meaning" } } }
                tbody { @for it in frame.total.iter() { (metric(it)) } @for it in frame.gauges.iter() { (metric(it)) } }
            }
        }
    }
}

fn metric((metric, value): (impl Metric, u64)) -> Markup {
    html! { tr.muted[value == 0] { th scope="row" { (metric.name()) } td { (amount(value, metric.unit())) } td.prose.muted { (metric.meaning()) } } }
}

fn table(titles: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Markup {
    html! {
        table {
            thead { tr { @for title in titles { th { (title) } } } }
            tbody { @for row in rows { tr { th scope="row" { (row[0]) } @for cell in &row[1..] { td { (cell) } } } } }
        }
    }
}
