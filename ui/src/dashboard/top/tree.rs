//! Processes under their parents.

use std::collections::{HashMap, HashSet};

use super::table::ListedProcess;

/// Deeper ones are indented no further, so that their names still show.
const DEEPEST: usize = 6;

/// Siblings keep their order. One whose parent is not listed is a root.
pub fn arrange(rows: Vec<ListedProcess<'_>>) -> Vec<ListedProcess<'_>> {
    let pids = HashSet::<u32>::from_iter(rows.iter().map(|it| it.process.pid));
    let mut children = HashMap::<Option<u32>, Vec<ListedProcess>>::new();
    for row in rows {
        children
            .entry(Some(row.process.parent).filter(|it| pids.contains(it)))
            .or_default()
            .push(row);
    }
    let mut arranged = Vec::new();
    // Each with the lines that pass its own children.
    let mut pending = Vec::from_iter(
        children.remove(&None).into_iter().flatten().rev().map(|it| (it, String::new())),
    );
    while let Some((row, lines)) = pending.pop() {
        for (place, mut child) in
            children.remove(&Some(row.process.pid)).into_iter().flatten().rev().enumerate()
        {
            let (branch, line) = if place == 0 { ("╰ ", "  ") } else { ("├ ", "│ ") };
            child.branch = format!("{lines}{branch}");
            let deeper = if lines.chars().count() < 2 * (DEEPEST - 1) { line } else { "" };
            pending.push((child, format!("{lines}{deeper}")));
        }
        arranged.push(row);
    }
    // A reused pid can make a circle of parents.
    arranged.extend(children.into_values().flatten());
    arranged
}
