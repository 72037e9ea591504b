//! Summing and grouping, in an order that does not change from look to look.

use std::collections::HashMap;
use std::hash::Hash;

/// The key with the greatest sum, and that. Of equals it is the first.
pub(super) fn heaviest<K: Hash + Eq>(
    weights: impl IntoIterator<Item = (K, u64)>,
) -> Option<(K, u64)> {
    let mut sums = HashMap::new();
    for (place, (key, weight)) in weights.into_iter().enumerate() {
        let (sum, _) = sums.entry(key).or_insert((0_u64, std::cmp::Reverse(place)));
        *sum = sum.saturating_add(weight);
    }
    sums.into_iter().max_by_key(|it| it.1).map(|(key, (sum, _))| (key, sum))
}

/// In the order in which the keys first come.
pub(super) fn grouped<K: Hash + Eq + Clone, V>(
    items: impl IntoIterator<Item = (K, V)>,
) -> Vec<(K, Vec<V>)> {
    let (mut places, mut groups) = (HashMap::new(), Vec::<(K, Vec<V>)>::new());
    for (key, item) in items {
        let place = *places.entry(key.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[place].1.push(item);
    }
    groups
}
