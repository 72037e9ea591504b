//! How much memory frames take, which can be hundreds of times the length of their JSON.

use sparktop_model::frame::Frame;

/// What a reader may keep of all sources together. It is enough for thousands.
pub(super) const MOST_MIB: usize = 128;

/// A small allocation, such as a name.
const NAME: usize = 32;

/// An estimate from above, without any unpacked histogram.
pub(super) fn of_frame(frame: &Frame, json_bytes: usize) -> usize {
    let thefts = frame.processors.iter().flat_map(|it| [&it.stolen_from, &it.sparks_stolen_from]);
    let sparks = frame.sparks.iter().map(|sparks| {
        let fates = sparks.sites.iter().map(|site| NAME + of_map(site.fates.len()));
        of_list(&sparks.sites) + of_list(&sparks.depths) + fates.sum::<usize>()
    });
    let others = frame.findings.iter().map(|it| &it.others);
    let groups = frame.threads.iter().chain(&frame.tasks).chain(others).map(of_list).sum::<usize>();
    let profile = frame.profile.as_ref().map_or(0, |it| of_list(&it.entries));
    // A location takes several times its JSON, unless an earlier frame has it too.
    let stacks = if groups + profile > 0 { 4 * json_bytes } else { 0 };
    // The list that holds the frames is copied as it grows.
    3 * size_of::<Frame>()
        + json_bytes
        + groups
        + profile
        + stacks
        + of_list(&frame.processors)
        + thefts.flatten().map(|victims| of_map(victims.len())).sum::<usize>()
        + of_list(&frame.sites)
        + of_list(&frame.notes)
        + NAME * (frame.processors.len() + frame.sites.len() + frame.notes.len())
        + sparks.sum::<usize>()
}

/// This unpacks them.
pub(super) fn of_histograms(frame: &Frame) -> usize {
    let latencies = frame.latency.all().into_iter().flatten();
    latencies
        .filter_map(|it| it.histogram())
        .map(|it| it.distinct_values() * size_of::<u64>())
        .sum()
}

fn of_list<T>(list: &Vec<T>) -> usize {
    list.capacity() * size_of::<T>()
}

/// A node of a `BTreeMap` of numbers takes about 160 bytes, and may hold as few as five.
fn of_map(entries: usize) -> usize {
    entries.div_ceil(5) * 160
}
