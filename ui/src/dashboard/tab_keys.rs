//! Which keys work on which tab.

use super::keys::{Binding, Key, bindings, find};
use super::state::{Action, SessionKind};
use super::tab::Tab;
use super::{flame_keys, timeline_keys};

/// The bindings that work now. With a tab's own, those of the same keys and of tables are gone.
pub fn bindings_on(tab: Tab, setting: SessionKind) -> Vec<&'static Binding> {
    let (own, is_searched) = match tab {
        Tab::Timeline => (timeline_keys::bindings(setting).collect(), false),
        Tab::Stacks => (Vec::from_iter(flame_keys::BINDINGS), true),
        _ => return bindings(setting).collect(),
    };
    let works = |&(key, action): &(Key, Action)| {
        find(own.iter().copied(), key).is_none()
            && action != Action::SortNext
            && (is_searched || action != Action::Filter)
    };
    let mut all = Vec::from_iter(bindings(setting).filter(|it| it.keys.first().is_none_or(works)));
    // Quitting and help stay first.
    all.splice(2..2, own);
    all
}
