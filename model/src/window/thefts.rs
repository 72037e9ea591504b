//! Who took work from whom during a window.

use std::collections::{BTreeMap, HashMap};

use super::{Before, Window};
use crate::frame::ProcessorData;

/// Which thefts to count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TheftKind {
    /// Those of tasks and of sparks.
    All,
    /// Only those of sparks.
    Sparks,
}

impl TheftKind {
    fn of(self, thief: &ProcessorData) -> Option<&BTreeMap<u32, u64>> {
        match self {
            Self::All => thief.stolen_from.as_ref(),
            Self::Sparks => thief.sparks_stolen_from.as_ref(),
        }
    }
}

/// Thefts between groups of neighbouring processors: a row per thief, a column per victim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TheftMatrix {
    /// The id of the first processor in each group.
    pub groups: Vec<u32>,
    /// How many processors make a group. The last may have fewer.
    pub group_size: usize,
    elapsed_ns: u64,
    cells: Vec<Option<u64>>,
}

impl TheftMatrix {
    /// The thefts by one group from another, or `None` if a count fell.
    pub fn count(&self, thief: usize, victim: usize) -> Option<u64> {
        self.cells[thief * self.groups.len() + victim]
    }

    /// [`Self::count`] per second.
    pub fn rate(&self, thief: usize, victim: usize) -> Option<f64> {
        Some(self.count(thief, victim)? as f64 * 1e9 / self.elapsed_ns as f64)
    }

    /// The largest count.
    pub fn peak(&self) -> u64 {
        self.cells.iter().flatten().copied().max().unwrap_or(0)
    }
}

impl Window<'_> {
    /// The thefts in at most `most_groups` rows and columns, if the source records victims.
    pub fn thefts(&self, kind: TheftKind, most_groups: usize) -> Option<TheftMatrix> {
        let elapsed_ns = self.elapsed_ns()?;
        let processors = &self.later.processors;
        processors.iter().find(|processor| kind.of(processor).is_some())?;
        let group_size = processors.len().div_ceil(most_groups.max(1));
        let groups: Vec<u32> = processors.iter().step_by(group_size).map(|it| it.id).collect();
        let group_of: HashMap<u32, usize> =
            processors.iter().enumerate().map(|(index, it)| (it.id, index / group_size)).collect();

        let mut cells = vec![Some(0_u64); groups.len() * groups.len()];
        for (before, thief) in self.processor_pairs() {
            let earlier = match before {
                Before::Start => None,
                Before::Was(was) => kind.of(was),
                Before::Unlisted => continue,
            };
            let row = group_of[&thief.id] * groups.len();
            for (victim, now) in kind.of(thief).into_iter().flatten() {
                let rise = now.checked_sub(*earlier.and_then(|it| it.get(victim)).unwrap_or(&0));
                if rise != Some(0)
                    && let Some(column) = group_of.get(victim)
                {
                    let cell = &mut cells[row + column];
                    *cell = cell.zip(rise).map(|(sum, rise)| sum.saturating_add(rise));
                }
            }
        }
        Some(TheftMatrix { groups, group_size, elapsed_ns, cells })
    }
}
