//! The selection and the zoom of the flame graph.

use std::sync::Arc;

use sparktop_model::stack::{CallTree, TimeKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlameAction {
    Caller,
    /// The widest.
    Callee,
    Sibling(isize),
    /// By its place among the boxes that were drawn.
    Select(usize),
    Zoom,
    SwitchTime,
    SwitchFolding,
}

#[derive(Default)]
pub struct Flame {
    pub time: TimeKind,
    pub is_unfolded: bool,
    /// The functions from the root to the selected one.
    pub path: Vec<Arc<str>>,
    /// So many of those have the whole width.
    pub zoom: usize,
    /// These two are as it was last drawn.
    pub tree: CallTree,
    pub boxes: Vec<Vec<Arc<str>>>,
}

impl Flame {
    /// Keeps as much of the selection as the new tree has.
    pub fn learn(&mut self, tree: CallTree) {
        while tree.at(&self.path).is_none() {
            self.path.pop();
        }
        (self.zoom, self.tree) = (self.zoom.min(self.path.len()), tree);
    }

    pub fn apply(&mut self, action: FlameAction) -> Option<()> {
        match action {
            FlameAction::Caller => _ = self.path.pop(),
            FlameAction::Callee => {
                let (function, _) =
                    self.tree.at(&self.path)?.callees.iter().max_by_key(|(_, it)| it.ns())?;
                self.path.push(Arc::clone(function));
            }
            FlameAction::Sibling(by) => {
                let level =
                    Vec::from_iter(self.boxes.iter().filter(|it| it.len() == self.path.len()));
                let here = level.iter().position(|it| **it == self.path)?;
                self.path = level.get(here.checked_add_signed(by)?)?.to_vec();
            }
            FlameAction::Select(index) if self.boxes.get(index)? == &self.path => {
                self.zoom = self.path.len()
            }
            FlameAction::Select(index) => self.path = self.boxes[index].clone(),
            FlameAction::Zoom => self.zoom = self.path.len(),
            FlameAction::SwitchTime => {
                self.time = match self.time {
                    TimeKind::Both => TimeKind::Cpu,
                    TimeKind::Cpu => TimeKind::Wait,
                    TimeKind::Wait => TimeKind::Both,
                }
            }
            FlameAction::SwitchFolding => self.is_unfolded = !self.is_unfolded,
        }
        self.zoom = self.zoom.min(self.path.len());
        Some(())
    }
}
