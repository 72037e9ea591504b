//! The Sparks tab, and the other tabs on a fork-join program.

use insta::assert_snapshot;

use super::frames::{fork_join, typical};
use super::*;

fn viewer(size: (u16, u16), processors: u32) -> Viewer {
    Viewer::new(size, fork_join(processors, "src/tree.rs:9"))
}

#[test]
fn few_and_many_processors_at_two_sizes() {
    for (size, processors) in [((80, 24), 2), ((80, 24), 256), ((160, 50), 4), ((160, 50), 256)] {
        let screen = viewer(size, processors).open("Sparks").text();
        assert_snapshot!(format!("{processors}_sparks_{}", size.0), screen);
    }
}

#[test]
fn the_advice_says_how_much_larger_the_leaves_should_be() {
    // Sizes halve from 20 ms, so depth 11 is the first under 10 µs. It leaves 2^11 - 1 of the
    // 2^20 - 1 sparks.
    let screen = viewer((80, 24), 2).open("Sparks").text();
    let row = screen.lines().find_map(|line| line.split_once("││ 10µs")).expect(&screen).1;
    assert_eq!(Vec::from_iter(row.split_whitespace()), ["~500×", "11", "│"]);
}

#[test]
fn it_says_when_there_are_none() {
    Viewer::new((40, 10), typical(2)).open("Sparks").shows("No sparks yet");
}

#[test]
fn the_overview_shows_sparks_and_raises_no_alarm() {
    assert_snapshot!("overview", viewer((80, 24), 3).text());
    for processors in [3, 16, 256] {
        let mut viewer = viewer((80, 24), processors);
        Tab::ALL.iter().for_each(|tab| viewer.open(tab.title()).hides("!"));
    }
}

#[test]
fn it_follows_the_mode_and_rewinding() {
    let mut viewer = viewer((80, 24), 2);
    viewer.open("Sparks").shows("converted     32");
    viewer.keys("h");
    viewer.shows("converted     40");
    viewer.keys(" r");
    viewer.shows("converted    656");
    viewer.shows("820 samples");
}

#[test]
fn sites_can_be_sorted_and_filtered() {
    let mut viewer = viewer((80, 24), 2);
    viewer.open("Sparks").shows("▌src/tree.rs:9");
    viewer.shows("dud  over");
    viewer.keys("s");
    viewer.shows("▌src/memo.rs:7");
    viewer.keys("/tree");
    viewer.shows("▌src/tree.rs:9");
}

#[test]
fn a_foreign_site_stays_text() {
    let mut viewer = Viewer::new((160, 50), fork_join(2, "\x1b[2J.rs:1"));
    viewer.open("Sparks").shows("\\u{1b}[2J.rs:1");
}
