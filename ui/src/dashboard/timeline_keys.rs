//! The keys and the mouse on the Timeline tab, where they come before all others.

use crossterm::event::KeyCode::{Enter, Left, Right};
use crossterm::event::{Event as Input, MouseButton, MouseEventKind};
use ratatui::layout::Rect;

use super::keys::{self, Binding, Key, letter};
use super::state::Action::{self, Travel as Go};
use super::state::{SessionKind, Travel};

const BINDINGS: &[Binding] = &[
    Binding {
        label: "+ -",
        help: "Zoom in or out at the cursor; the wheel, at the pointer",
        hint: Some(("+/-", "zoom")),
        keys: &[
            (letter('+'), Go(Travel::Zoom { closer: true, at: None })),
            (letter('='), Go(Travel::Zoom { closer: true, at: None })),
            (letter('-'), Go(Travel::Zoom { closer: false, at: None })),
        ],
    },
    Binding {
        label: "← →  h l",
        help: "Move the cursor; a click does too",
        hint: Some(("←→", "cursor")),
        keys: &[
            (Key::Plain(Right), Go(Travel::Step(1))),
            (letter('l'), Go(Travel::Step(1))),
            (Key::Plain(Left), Go(Travel::Step(-1))),
            (letter('h'), Go(Travel::Step(-1))),
        ],
    },
    Binding {
        label: "a",
        help: "Show all of the run",
        hint: Some(("a", "all")),
        keys: &[(letter('a'), Go(Travel::Whole))],
    },
    Binding {
        label: "L",
        help: "The longest run; again, the next longest",
        hint: Some(("L", "longest")),
        keys: &[(letter('L'), Go(Travel::LongestRun))],
    },
    Binding {
        label: "I",
        help: "The longest idle stretch; again, the next longest",
        hint: Some(("I", "idle")),
        keys: &[(letter('I'), Go(Travel::LongestIdle))],
    },
    Binding {
        label: "[ ]",
        help: "Pan by half a screen; a drag pans too",
        hint: Some(("[]", "pan")),
        keys: &[(letter(']'), Go(Travel::Pan(1))), (letter('['), Go(Travel::Pan(-1)))],
    },
    Binding {
        label: ", .",
        help: "The lane's previous or next stretch",
        hint: Some((",.", "stretch")),
        keys: &[
            (letter('.'), Go(Travel::Stretch { forward: true })),
            (letter(','), Go(Travel::Stretch { forward: false })),
        ],
    },
    Binding {
        label: "m  M",
        help: "The next or the previous marker",
        hint: Some(("m", "marker")),
        keys: &[
            (letter('m'), Go(Travel::Marker { forward: true })),
            (letter('M'), Go(Travel::Marker { forward: false })),
        ],
    },
];

const REPLAY_BINDINGS: &[Binding] = &[
    Binding {
        label: "Enter",
        help: "Take the replay, and so the other tabs, to the cursor",
        hint: Some(("Enter", "replay here")),
        keys: &[(Key::Plain(Enter), Go(Travel::ReplayHere))],
    },
    Binding {
        label: "c",
        help: "Take the cursor to the replay",
        hint: None,
        keys: &[(letter('c'), Go(Travel::ToReplay))],
    },
];

pub fn bindings(setting: SessionKind) -> impl Iterator<Item = &'static Binding> {
    BINDINGS.iter().chain(if setting == SessionKind::Replay { REPLAY_BINDINGS } else { &[] })
}

/// Left of the `plot` are the lanes' names, where the wheel scrolls as it does elsewhere.
pub fn action(input: &Input, plot: Rect) -> Option<Action> {
    let mouse = match input {
        Input::Key(key) => return keys::find(bindings(SessionKind::Replay), Key::of(key)),
        Input::Mouse(mouse) => mouse,
        _ => return None,
    };
    let (x, y) = (mouse.column, mouse.row);
    Some(Go(match mouse.kind {
        _ if !(plot.top()..plot.bottom()).contains(&y) => return None,
        MouseEventKind::Down(MouseButton::Left) => Travel::Press(x, y),
        MouseEventKind::Drag(MouseButton::Left) => Travel::Drag(x),
        _ if x < plot.x => return None,
        MouseEventKind::ScrollUp => Travel::Zoom { closer: true, at: Some(x) },
        MouseEventKind::ScrollDown => Travel::Zoom { closer: false, at: Some(x) },
        _ => return None,
    }))
}
