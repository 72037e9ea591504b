//! What a user can do, whether by key or by mouse.

use super::{FlameAction, Travel};
use crate::control::PlaybackControl;
use crate::dashboard::tab::Tab;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It asks first if a program that we started is at work.
    Quit,
    /// Quits without asking.
    Interrupt,
    /// Leaves the dashboard, and waits for that program.
    Leave,
    Help,
    Dump,
    Output,
    NextSource,
    Accept,
    Back,
    Tab(Tab),
    TurnTab(isize),
    Pause,
    /// By so many frames.
    Seek(isize),
    Play(PlaybackControl),
    SwitchMode,
    Fold,
    /// These two are of the list of processes.
    Tree,
    Workloads,
    /// A longer interval, or a faster replay.
    Plus,
    Minus,
    Move(Motion),
    Travel(Travel),
    Flame(FlameAction),
    SortNext,
    SortReverse,
    SortBy(usize),
    Filter,
    Edit(Edit),
}

impl Action {
    /// In a replay, the keys that deal with time move the recording instead.
    pub fn in_replay(self) -> Option<PlaybackControl> {
        match self {
            Self::Play(control) => Some(control),
            Self::Pause => Some(PlaybackControl::Pause),
            Self::Seek(frames) => Some(PlaybackControl::Step(frames)),
            Self::Plus => Some(PlaybackControl::SpeedUp),
            Self::Minus => Some(PlaybackControl::SlowDown),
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
