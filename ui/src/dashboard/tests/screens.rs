//! What is drawn. After a deliberate change, `INSTA_UPDATE=always cargo test` renews the snapshots.

use insta::assert_snapshot;
use ratatui::style::Color;

use super::frames::{fork_join, hostile, sparse, typical};
use super::*;
use crate::cli::{ColorChoice, LookOptions};
use crate::dashboard::{Choice, Picker};
use crate::look::Look;

const SMALL: (u16, u16) = (80, 24);
const LARGE: (u16, u16) = (160, 50);

fn look(options: LookOptions) -> Look {
    Look::choose(&options, |_| None)
}

#[test]
fn each_tab_at_two_sizes() {
    for (size, processors) in [(SMALL, 4), (LARGE, 2)] {
        let mut viewer = Viewer::new(size, typical(processors));
        // The filter keeps the snapshot apart from the catalogue's growth.
        viewer.open("Counters").keys("/pop.");
        viewer.press(KeyCode::Enter);
        for tab in Tab::ALL {
            let name = format!("{}_{}x{}", tab.title().to_lowercase(), size.0, size.1);
            assert_snapshot!(name, viewer.open(tab.title()).text());
        }
    }
}

#[test]
fn many_processors() {
    for (size, processors) in [(SMALL, 16), (SMALL, 256), (LARGE, 256)] {
        let mut viewer = Viewer::new(size, typical(processors));
        viewer.shows(&format!("! #{} held 1.20s, sleeping, by src/main.rs:41", processors - 2));
        assert_snapshot!(format!("{processors}_overview_{}", size.0), viewer.text());
        assert_snapshot!(
            format!("{processors}_matrix_{}", size.0),
            viewer.open("Processors").text()
        );
    }
}

#[test]
fn the_smallest_screen_and_one_smaller() {
    assert_snapshot!("smallest", Viewer::new((40, 10), typical(2)).text());
    Viewer::new((39, 10), typical(2)).shows("Window too small");
}

#[test]
fn help() {
    let mut viewer = Viewer::new((80, 34), typical(2));
    viewer.keys("?");
    assert_snapshot!(viewer.text());
}

#[test]
fn what_a_source_lacks_is_never_zero() {
    let mut viewer = Viewer::new(SMALL, sparse(2));
    assert_snapshot!("absent", viewer.text());
    for tab in Tab::ALL {
        for wrong in [" 0%  ", "busy 0%", "/s 0", " 0ns", " 0 samples"] {
            viewer.open(tab.title()).hides(wrong);
        }
    }
}

#[test]
fn foreign_text_stays_text() {
    let mut viewer = Viewer::new(SMALL, hostile());
    assert_snapshot!("hostile", viewer.open("Tasks").text());
    for tab in Tab::ALL {
        let screen = viewer.open(tab.title()).text();
        assert!(!screen.contains(|it: char| it == '\u{202e}' || it.is_control() && it != '\n'));
        for line in screen.lines().filter(|line| line.starts_with(['│', '╰'])) {
            assert!(line.width() == 80 && line.ends_with(['│', '┃', '╯', '╮']), "{screen}");
        }
    }
}

#[test]
fn ascii_mode_has_a_twin_for_every_symbol() {
    let ascii = look(LookOptions { ascii: true, ..LookOptions::default() });
    let marks = |viewer: &Viewer| viewer.text().matches('?').count();
    let screens = [(SMALL, 4), (SMALL, 256), (LARGE, 2)].into_iter().flat_map(|(size, count)| {
        [typical(count), fork_join(count, "a.rs:1")].map(|updates| Viewer::new(size, updates))
    });
    for mut viewer in screens {
        for keys in (1..=Tab::ALL.len()).map(|tab| format!("{tab}s")).chain([" ?".into()]) {
            viewer.keys(&keys);
            let before = marks(&viewer);
            ascii.adapt(&mut viewer.buffer);
            assert!(viewer.text().is_ascii() && marks(&viewer) == before, "{}", viewer.text());
        }
    }
    let mut viewer = Viewer::new(SMALL, hostile());
    ascii.adapt(&mut viewer.buffer);
    assert_snapshot!("ascii", viewer.text());
}

#[test]
fn each_colour_depth_uses_only_its_own_colours() {
    let colours = |color| {
        let mut viewer = Viewer::new(SMALL, typical(4));
        look(LookOptions { color, ..LookOptions::default() }).adapt(&mut viewer.buffer);
        let used = viewer.buffer.content.into_iter().flat_map(|cell| [cell.fg, cell.bg]);
        used.filter(|&colour| colour != Color::Reset).collect::<Vec<_>>()
    };
    assert_eq!(colours(ColorChoice::Never), []);
    let basic = colours(ColorChoice::Basic);
    assert!(basic.contains(&Color::Red));
    assert!(!basic.iter().any(|it| matches!(it, Color::Rgb(..) | Color::Indexed(_))));
    assert!(colours(ColorChoice::Indexed).iter().all(|it| matches!(it, Color::Indexed(16..))));
}

#[test]
fn every_tab_survives_every_small_size() {
    let tiny = (0..=41).flat_map(|width| (0..=11).map(move |height| (width, height)));
    // Every height, at the widths on either side of each change in a layout.
    let widths = [40, 51, 58, 63, 64, 76, 131];
    let usable = widths.into_iter().flat_map(|width| (10..=27).map(move |height| (width, height)));
    let sizes: Vec<_> =
        tiny.chain(usable).chain([(58, 39), (76, 47), (1000, 10), (40, 300)]).collect();
    let first_frame_only = typical(1)[..1].to_vec();
    let sources = [
        hostile(),
        typical(256).split_off(38),
        sparse(0),
        first_frame_only,
        fork_join(2, "a.rs:1"),
        fork_join(256, "a.rs:1").split_off(38),
    ];
    std::thread::scope(|scope| {
        for updates in sources {
            scope.spawn(|| survives(Viewer::new(SMALL, updates), &sizes));
        }
    });
}

pub fn survives(mut viewer: Viewer, sizes: &[(u16, u16)]) {
    for keys in (1..=Tab::ALL.len()).map(|tab| format!("{tab}G")).chain(["3?".into()]) {
        viewer.keys(&keys);
        for &(width, height) in sizes {
            viewer.resize(width, height);
            let first = viewer.buffer.content.first().map(|cell| cell.symbol());
            // The message that a window is too small starts in the corner, and the header does not.
            let fits = width >= 40 && height >= 10;
            assert!(first.is_none_or(|first| (first == " ") == fits), "{}", viewer.text());
        }
    }
}

#[test]
fn picker() {
    let choice = |name: &str| Choice {
        name: name.into(),
        about: format!("What {name} does"),
        detail: format!("What to look at in {name}."),
        command: format!("sparktop watch {name}"),
    };
    let mut picker = Picker::new(["first", "second"].map(choice).into());
    let mut drawn = |width, height| {
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        picker.draw(&mut buffer);
        text_of(&buffer)
    };
    (10..30).for_each(|height| assert!(drawn(40, height).contains("second")));
    assert_snapshot!(drawn(80, 20));
}
