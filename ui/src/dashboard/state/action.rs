//! What a user can do, whether by key or by mouse.

use super::Travel;
use crate::replay::Control;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Quit,
    Help,
    Dump,
    Output,
    NextSource,
    Accept,
    Back,
    Tab(usize),
    TurnTab(isize),
    Pause,
    /// By so many frames.
    Seek(isize),
    Play(Control),
    SwitchMode,
    Fold,
    /// A longer interval, or a faster replay.
    Plus,
    Minus,
    Move(Motion),
    Travel(Travel),
    SortNext,
    SortReverse,
    SortBy(usize),
    Filter,
    Edit(Edit),
}

impl Action {
    /// In a replay, the keys that deal with time move the recording instead.
    pub fn in_replay(self) -> Option<Control> {
        match self {
            Self::Play(control) => Some(control),
            Self::Pause => Some(Control::Pause),
            Self::Seek(frames) => Some(Control::Step(frames)),
            Self::Plus => Some(Control::SpeedUp),
            Self::Minus => Some(Control::SlowDown),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Rows(isize),
    Pages(isize),
    To(usize),
}

impl Motion {
    /// Where it leads, before that is limited to the rows that exist.
    pub fn starting_at(self, row: usize, page: usize) -> usize {
        match self {
            Self::Rows(rows) => row.saturating_add_signed(rows),
            Self::Pages(pages) => row.saturating_add_signed(pages * page.max(1) as isize),
            Self::To(row) => row,
        }
    }
}

/// A change to the filter's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Add(char),
    Erase,
    Clear,
}
