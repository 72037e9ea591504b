//! Which input does what. The one table also makes the help screen and the footer's hints.

use crossterm::event::KeyCode::{self, *};
use crossterm::event::{Event as Input, KeyEvent, KeyModifiers, MouseButton, MouseEventKind};

use super::state::{Action, Edit, Motion, SessionKind};
use super::widgets::Targets;
use crate::control::PlaybackControl;

pub struct Binding {
    /// The keys as the help screen names them.
    pub label: &'static str,
    pub help: &'static str,
    /// The key and a word for the footer.
    pub hint: Option<(&'static str, &'static str)>,
    /// A click on the hint does what the first of them does.
    pub keys: &'static [(Key, Action)],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Plain(KeyCode),
    Control(char),
}

impl Key {
    pub fn of(event: &KeyEvent) -> Self {
        match event.code {
            Char(letter) if event.modifiers.contains(KeyModifiers::CONTROL) => {
                Self::Control(letter)
            }
            code => Self::Plain(code),
        }
    }
}

pub const fn letter(letter: char) -> Key {
    Key::Plain(Char(letter))
}

/// In the order in which the footer runs out of room for them.
pub const BINDINGS: &[Binding] = &[
    Binding {
        label: "q  Ctrl-C",
        help: "Quit, and print the summary",
        hint: Some(("q", "quit")),
        keys: &[(letter('q'), Action::Quit), (Key::Control('c'), Action::Interrupt)],
    },
    Binding {
        label: "?  F1",
        help: "This help",
        hint: Some(("?", "help")),
        keys: &[(letter('?'), Action::Help), (Key::Plain(F(1)), Action::Help)],
    },
    Binding {
        label: "1-9 i  Tab Shift-Tab",
        help: "A tab by its key, the next, the previous",
        hint: None,
        keys: &[(Key::Plain(Tab), Action::TurnTab(1)), (Key::Plain(BackTab), Action::TurnTab(-1))],
    },
    Binding {
        label: "Space  p",
        help: "Pause the screen, or go live again",
        hint: Some(("space", "pause")),
        keys: &[(letter(' '), Action::Pause), (letter('p'), Action::Pause)],
    },
    Binding {
        label: "← →  h l",
        help: "One frame back or forward",
        hint: Some(("←→", "rewind")),
        keys: &[
            (Key::Plain(Left), Action::Seek(-1)),
            (letter('h'), Action::Seek(-1)),
            (Key::Plain(Right), Action::Seek(1)),
            (letter('l'), Action::Seek(1)),
        ],
    },
    Binding {
        label: "[ ]",
        help: "Twenty frames back or forward",
        hint: None,
        keys: &[(letter('['), Action::Seek(-20)), (letter(']'), Action::Seek(20))],
    },
    Binding {
        label: "r",
        help: "Rates of the last interval, or totals since the start",
        hint: Some(("r", "rate/total")),
        keys: &[(letter('r'), Action::SwitchMode)],
    },
    Binding {
        label: "s  S",
        help: "Sort by the next column; reverse the order",
        hint: Some(("s", "sort")),
        keys: &[(letter('s'), Action::SortNext), (letter('S'), Action::SortReverse)],
    },
    Binding {
        label: "/",
        help: "Filter the rows; Enter keeps the filter",
        hint: Some(("/", "filter")),
        keys: &[(letter('/'), Action::Filter)],
    },
    Binding {
        label: "d",
        help: "Dump the counters, as SIGUSR1 does",
        hint: Some(("d", "dump")),
        keys: &[(letter('d'), Action::Dump)],
    },
    Binding {
        label: "+ -",
        help: "A longer or shorter interval",
        hint: Some(("+/-", "interval")),
        keys: &[
            (letter('+'), Action::Plus),
            (letter('='), Action::Plus),
            (letter('-'), Action::Minus),
        ],
    },
    Binding {
        label: "↑ ↓  k j",
        help: "Move by a row",
        hint: Some(("↑↓", "select")),
        keys: &[
            (Key::Plain(Down), Action::Move(Motion::Rows(1))),
            (letter('j'), Action::Move(Motion::Rows(1))),
            (Key::Plain(Up), Action::Move(Motion::Rows(-1))),
            (letter('k'), Action::Move(Motion::Rows(-1))),
        ],
    },
    Binding {
        label: "PgUp PgDn  Ctrl-B/F",
        help: "Move by a page",
        hint: None,
        keys: &[
            (Key::Plain(PageUp), Action::Move(Motion::Pages(-1))),
            (Key::Control('b'), Action::Move(Motion::Pages(-1))),
            (Key::Plain(PageDown), Action::Move(Motion::Pages(1))),
            (Key::Control('f'), Action::Move(Motion::Pages(1))),
        ],
    },
    Binding {
        label: "Home End  g G",
        help: "The first or last row",
        hint: None,
        keys: &[
            (Key::Plain(Home), Action::Move(Motion::To(0))),
            (letter('g'), Action::Move(Motion::To(0))),
            (Key::Plain(End), Action::Move(Motion::To(usize::MAX))),
            (letter('G'), Action::Move(Motion::To(usize::MAX))),
        ],
    },
    Binding {
        label: "Enter",
        help: "The stack of the selected row; accept",
        hint: None,
        keys: &[(Key::Plain(Enter), Action::Accept), (Key::Control('j'), Action::Accept)],
    },
    Binding {
        label: "Esc",
        help: "Close a window, clear the filter, go live, or go back",
        hint: None,
        keys: &[(Key::Plain(Esc), Action::Back)],
    },
    // The screen deals with these two before they get here.
    Binding { label: "Ctrl-Z  Ctrl-L", help: "Suspend; repaint", hint: None, keys: &[] },
];

/// These work only in a replay.
pub const REPLAY_BINDINGS: &[Binding] = &[
    Binding {
        label: "< >",
        help: "A twentieth of the recording back or forward",
        hint: Some(("<>", "seek")),
        keys: &[
            (letter('>'), Action::Play(PlaybackControl::Skip(5))),
            (letter('<'), Action::Play(PlaybackControl::Skip(-5))),
        ],
    },
    Binding {
        label: "0  $",
        help: "The start or the end of the recording",
        hint: None,
        keys: &[
            (letter('0'), Action::Play(PlaybackControl::Jump(0, 1))),
            (letter('$'), Action::Play(PlaybackControl::Jump(1, 1))),
        ],
    },
];

/// These work only for a program that we started.
const RUN_BINDINGS: &[Binding] = &[
    Binding {
        label: "o",
        help: "The program's output",
        hint: Some(("o", "output")),
        keys: &[(letter('o'), Action::Output)],
    },
    Binding {
        label: "n",
        help: "The program's next cluster, if it has several",
        hint: None,
        keys: &[(letter('n'), Action::NextSource)],
    },
];

/// These work only where the rows are threads.
pub const THREAD_BINDINGS: &[Binding] = &[Binding {
    label: "f",
    help: "Fold the threads of each pool into one row, or unfold",
    hint: None,
    keys: &[(letter('f'), Action::Fold)],
}];

/// The bindings that work now, with the setting's own after the keys that step.
pub fn bindings(setting: SessionKind) -> impl Iterator<Item = &'static Binding> {
    let own = match setting {
        SessionKind::Live => &[],
        SessionKind::Run => RUN_BINDINGS,
        SessionKind::Replay => REPLAY_BINDINGS,
    };
    BINDINGS.iter().flat_map(move |binding| {
        let follow = binding.first_action() == Some(Action::Seek(-1));
        [binding].into_iter().chain(if follow { own } else { &[] })
    })
}

impl Binding {
    fn first_action(&self) -> Option<Action> {
        self.keys.first().map(|&(_, action)| action)
    }

    /// Its word for the footer and its help, where the setting gives it another meaning.
    pub fn meaning_in(&self, setting: SessionKind) -> Option<(&'static str, &'static str)> {
        match (setting, self.first_action()?) {
            (SessionKind::Run, Action::Quit) => {
                Some(("quit", "End the program or wait for it; Ctrl-C ends it"))
            }
            (SessionKind::Replay, Action::Pause) => {
                Some(("play/pause", "Pause or play; at the end, play again"))
            }
            (SessionKind::Replay, Action::Seek(-1)) => Some(("step", self.help)),
            (SessionKind::Replay, Action::Accept) => {
                Some(("go", "Go to a finding; the stack of the selected row"))
            }
            (SessionKind::Replay, Action::Plus) => Some(("speed", "Play faster or slower")),
            _ => None,
        }
    }
}

/// The answers to the question that `q` asks of a program at work.
pub fn answer(input: &Input) -> Option<Action> {
    match Key::of(&input.as_key_event()?) {
        Key::Plain(Char('e')) => Some(Action::Interrupt),
        Key::Plain(Char('w')) => Some(Action::Leave),
        _ => None,
    }
}

/// While `typing`, letters are text and not commands.
pub fn action(input: &Input, typing: bool, targets: &Targets) -> Option<Action> {
    match input {
        Input::Key(key) => key_action(key, typing),
        Input::Mouse(mouse) => match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => targets.at(mouse.column, mouse.row),
            MouseEventKind::ScrollUp => Some(Action::Move(Motion::Rows(-1))),
            MouseEventKind::ScrollDown => Some(Action::Move(Motion::Rows(1))),
            _ => None,
        },
        _ => None,
    }
}

fn key_action(event: &KeyEvent, typing: bool) -> Option<Action> {
    let key = Key::of(event);
    match key {
        Key::Plain(Char(letter)) if typing => Some(Action::Edit(Edit::Add(letter))),
        Key::Plain(Backspace) | Key::Control('h') if typing => Some(Action::Edit(Edit::Erase)),
        Key::Control('u') if typing => Some(Action::Edit(Edit::Clear)),
        Key::Plain(Char(key)) if let Some(tab) = super::tab::Tab::of_key(key) => {
            Some(Action::Tab(tab))
        }
        _ => find(
            [BINDINGS, RUN_BINDINGS, REPLAY_BINDINGS, THREAD_BINDINGS].into_iter().flatten(),
            key,
        ),
    }
}

pub fn find(bindings: impl IntoIterator<Item = &'static Binding>, key: Key) -> Option<Action> {
    bindings
        .into_iter()
        .flat_map(|it| it.keys)
        .find(|(bound, _)| *bound == key)
        .map(|&(_, action)| action)
}
