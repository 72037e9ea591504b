use std::sync::Arc;

use sparktop_model::finding::{Finding, FindingKind};
use sparktop_model::frame::{FrameData, Process, Source};
use sparktop_model::stack::{Group, Location, Profile, ProfileEntry, Stack};

use super::*;

const MARKUP: &str = "</script><img src=x>\"'&";

fn stack(seed: u64) -> Stack {
    let call = |depth: u64| Location {
        function: format!("{MARKUP}::{}::f{}", "module".repeat(20), seed >> (depth / 4)).into(),
        file: Some(format!("src/{MARKUP}.rs").into()),
        line: Some(depth as u32 + 1),
        own: true,
        inlined: false,
    };
    Stack::new((0..40).map(call))
}

/// An hour at half a core, whose last frame has as much as a frame ever does.
fn page_of_an_hour(runs: u64) -> String {
    let mut report = HtmlReport::default();
    for run in 0..runs {
        let source =
            Arc::new(Source { id: run.to_string(), name: MARKUP.to_owned(), ..Source::default() });
        let frame = |step: u64| FrameData {
            elapsed_ns: step * 250_000_000,
            process: Some(Process {
                cpu_ns: Some(step * 125_000_000),
                rss_bytes: Some(step << 10),
                ..Process::default()
            }),
            ..FrameData::empty(Arc::clone(&source))
        };
        (0..14_400).for_each(|step| report.take(&frame(step).into()));
        let finding = |seed: u64| Finding {
            from_ns: seed * 10_000_000_000,
            site: Some(format!("{MARKUP}{seed}").into()),
            stack: Some(stack(seed)),
            source_text: Some(MARKUP.into()),
            ..Finding::new(FindingKind::Hog, MARKUP.repeat(1000).into())
        };
        let groups = Some(Vec::from_iter((0..400).map(|seed| Group {
            count: 1,
            stack: stack(seed),
            ..Group::default()
        })));
        let entries = (0..1500)
            .map(|seed| ProfileEntry { cpu_ns: 1_000_000, wait_ns: seed, stack: stack(seed) })
            .collect();
        let (findings, profile) =
            ((0..200).map(finding).collect(), Some(Arc::new(Profile { partial: false, entries })));
        report.take(
            &FrameData {
                last: true,
                findings,
                profile,
                tasks: groups.clone(),
                threads: groups,
                ..frame(14_400)
            }
            .into(),
        );
    }
    let mut page = Vec::new();
    report.write(&Zone::local(), &mut page).unwrap();
    String::from_utf8(page).unwrap()
}

#[test]
fn an_hour_is_under_a_megabyte_its_rates_stay_true_and_names_stay_text() {
    for runs in [1, 5] {
        let page = page_of_an_hour(runs);
        assert!(page.len() < 1_000_000, "{}", page.len());
        assert!(page.contains("CPU, with a peak of 50%") && page.contains("60.0min"));
        assert!(
            !page.contains("<img")
                && page.matches("</script>").count() == page.matches("<script").count()
        );
        assert_eq!(page.contains("1 more runs are left out"), runs == 5);
    }
}
