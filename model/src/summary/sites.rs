//! The summary's tables of where the work came from, and of what cut-off would suit.

use std::fmt::{self, Formatter};

use super::table;
use crate::frame::FrameData;
use crate::sparks::Fate;
use crate::units::{count, or_absent, percent, printable, time};
use crate::window::{Cutoff, ProfileChange, Window};

const MOST_SITES: usize = 20;
const LEAF_SIZES: [(&str, u64); 3] = [("1µs", 1000), ("10µs", 10_000), ("100µs", 100_000)];

pub(super) fn write(f: &mut Formatter<'_>, frame: &FrameData) -> fmt::Result {
    let window = Window::since_start(frame);
    let sites = window.sites().into_iter().map(|it| {
        let cells = [
            or_absent(it.share, percent),
            or_absent(it.mean_run_ns, time),
            or_absent(it.mean_wait_ns, time),
            time(it.site.longest_run_ns),
            or_absent(it.site.long_holds, count),
        ];
        (cells, &*it.site.site)
    });
    by_site(
        f,
        ["share", "mean run", "mean wait", "longest", "long holds"],
        "site or label",
        sites,
    )?;
    let Some(profile) = window.spark_profile() else { return Ok(()) };
    let sparks = profile.sites.iter().map(|it| {
        let [inlined, converted] =
            [Fate::Inlined, Fate::Converted].map(|fate| or_absent(it.share_of(fate), percent));
        let small = or_absent(it.sizes.share_under_microsecond(), percent);
        (
            [count(it.sparks()), or_absent(it.sizes.mean_ns(), time), small, inlined, converted],
            &*it.site,
        )
    });
    by_site(f, ["sparks", "size", "<1µs", "inlined", "converted"], "call site, sampled", sparks)?;
    cutoffs(f, &profile, window.making_share())
}

/// The name comes last, because it may be long.
fn by_site<'a>(
    f: &mut Formatter<'_>,
    titles: [&str; 5],
    noun: &str,
    rows: impl ExactSizeIterator<Item = ([String; 5], &'a str)>,
) -> fmt::Result {
    let all = rows.len();
    let heading = (all > 0).then(|| (titles.map(str::to_owned), noun));
    heading.iter().try_for_each(|_| writeln!(f))?;
    for (cells, name) in heading
        .into_iter()
        .map(|(cells, noun)| (cells, printable(noun)))
        .chain(rows.take(MOST_SITES).map(|(cells, name)| (cells, printable(name))))
    {
        writeln!(f)?;
        cells.iter().try_for_each(|cell| write!(f, "{cell:>10} "))?;
        write!(f, " {name}")?;
    }
    match all.saturating_sub(MOST_SITES) {
        0 => Ok(()),
        rest => write!(f, "\n  and {rest} more; --format json has them all"),
    }
}

fn cutoffs(
    f: &mut Formatter<'_>,
    profile: &ProfileChange,
    making_share: Option<f64>,
) -> fmt::Result {
    let rows = LEAF_SIZES.into_iter().filter_map(|(size, ns)| {
        let cutoff = profile.cutoff(ns)?;
        let growth = or_absent(Cutoff::leaf_growth(cutoff), |times| format!("~{times}×"));
        Some((size, vec![growth, cutoff.depth.to_string()]))
    });
    let rows = Vec::from_iter(rows);
    if rows.is_empty() {
        return Ok(());
    }
    table(f, "cut-off for", ["leaves", "depth"], rows.into_iter())?;
    making_share.iter().try_for_each(|&share| {
        write!(f, "\nMaking sparks took about {} of the busy time.", percent(share))
    })?;
    write!(f, "\nRaise your cut-off until a leaf does so many times the work, aiming for 10µs.")
}
