//! The keys of the Stacks tab, where they come before all others.

use crossterm::event::KeyCode::{Down, Enter, Left, Right, Up};

use super::keys::{Binding, Key, letter};
use super::state::Action::Flame;
use super::state::FlameAction::*;

pub const BINDINGS: &[Binding] = &[
    Binding {
        label: "↑ ↓  k j",
        help: "The caller, or the widest callee",
        hint: Some(("↑↓", "depth")),
        keys: &[
            (Key::Plain(Down), Flame(Callee)),
            (letter('j'), Flame(Callee)),
            (Key::Plain(Up), Flame(Caller)),
            (letter('k'), Flame(Caller)),
        ],
    },
    Binding {
        label: "← →  h l",
        help: "The neighbour on the left or right",
        hint: Some(("←→", "across")),
        keys: &[
            (Key::Plain(Right), Flame(Sibling(1))),
            (letter('l'), Flame(Sibling(1))),
            (Key::Plain(Left), Flame(Sibling(-1))),
            (letter('h'), Flame(Sibling(-1))),
        ],
    },
    Binding {
        label: "Enter",
        help: "Give the selected call the whole width; Esc undoes it",
        hint: Some(("Enter", "zoom")),
        keys: &[(Key::Plain(Enter), Flame(Zoom))],
    },
    Binding {
        label: "c",
        help: "All time, that on a CPU, or that off it",
        hint: Some(("c", "on/off cpu")),
        keys: &[(letter('c'), Flame(SwitchTime))],
    },
    Binding {
        label: "f",
        help: "Show the calls within libraries, or fold them",
        hint: Some(("f", "libraries")),
        keys: &[(letter('f'), Flame(SwitchFolding))],
    },
];
