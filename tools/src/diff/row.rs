//! One measure in both runs, and whether it changed. See Note "Parts".

use std::cmp::Ordering;

use serde::Serialize;

use super::checkpoint::RunPart;
use super::measures::{DiffMeasure, DiffUnit, Group};
use super::run::{ComparedRun, FEWEST_PARTS, MOST_PARTS};

/// Two runs of one program differ by this share for reasons that neither shows from within, such
/// as where its memory lies and what else the machine does.
const LEAST_CHANGE: f64 = 0.1;

/// A value in both runs. It is `None` where a run does not have it.
#[derive(Debug, Serialize)]
pub struct Pair {
    /// It is unique in a comparison.
    pub name: String,
    /// The unit of both values.
    pub unit: DiffUnit,
    /// In the first run.
    pub a: Option<f64>,
    /// In the second.
    pub b: Option<f64>,
    /// `b ÷ a`, unless `a` is 0.
    pub ratio: Option<f64>,
}

impl Pair {
    pub(super) fn new(name: String, unit: DiffUnit, a: Option<f64>, b: Option<f64>) -> Self {
        let ratio = b.zip(a.filter(|&a| a > 0.0)).map(|(b, a)| b / a);
        Self { name, unit, a, b, ratio }
    }

    /// A halving is as large as a doubling, and a change from or to 0 is larger than any.
    pub(super) fn largest_first(&self, other: &Self) -> Ordering {
        let size = |pair: &Self| match pair.a.zip(pair.b) {
            Some((a, b)) if a != b => (factor(a, b), a.max(b)),
            _ => (1.0, 0.0),
        };
        size(other).partial_cmp(&size(self)).unwrap_or(Ordering::Equal)
    }
}

/// What to make of a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It is beyond the variation of both runs.
    Changed,
    /// A run has too few parts with a value to show its variation.
    Unknown,
    /// It differs per processor, but not for all processors together.
    SameTotal,
    /// The kernel granted one run less of the CPU that it wanted, by enough to explain this.
    CpuSupply,
    /// The ranges of the two runs overlap.
    WithinVariation,
    /// They do not, but the difference is under 10%, or next to nothing.
    Small,
    /// The two values are equal.
    Same,
    /// One run does not have it.
    OneSided,
}

/// A measure in both runs, with a verdict.
#[derive(Debug, Serialize)]
pub struct DiffRow {
    /// Its kind.
    pub group: Group,
    /// Its values over the whole runs.
    #[serde(flatten)]
    pub pair: Pair,
    /// From where to where it varies in the first run.
    pub a_range: Option<[f64; 2]>,
    /// The same in the second.
    pub b_range: Option<[f64; 2]>,
    /// Whether it changed.
    pub verdict: Verdict,
}

impl DiffRow {
    /// `None` if neither run has it.
    pub(super) fn of(measure: &DiffMeasure, a: &ComparedRun, b: &ComparedRun) -> Option<Self> {
        let supply = a.granted().zip(b.granted()).map_or(1.0, |(a, b)| factor(a, b));
        let is_alike = a.processors == b.processors;
        let sides = |divided: bool| {
            let of = |stretch: &RunPart| {
                Some((measure.of)(stretch)? / if divided { stretch.processors()? } else { 1.0 })
            };
            [a, b].map(|run| Side::of(run, of))
        };
        let [a, b] = sides(measure.per_processor);
        a.or(b)?;
        let mut verdict = judge([a, b], measure.scale);
        if measure.per_processor
            && verdict == Verdict::Changed
            && judge(sides(false), measure.scale) != Verdict::Changed
        {
            verdict = Verdict::SameTotal;
        }
        if let (Some(a), Some(b), Verdict::Changed) = (a, b, verdict)
            && is_alike
            && measure.follows_cpu()
            && supply >= 1.0 + LEAST_CHANGE
            && factor(a.value, b.value) < supply * (1.0 + LEAST_CHANGE)
        {
            verdict = Verdict::CpuSupply;
        }
        let [a_range, b_range] = [a, b].map(|side| side?.range);
        let [a, b] = [a, b].map(|side| side.map(|it| it.value));
        let pair = Pair::new(measure.name.clone(), measure.scale, a, b);
        Some(Self { group: measure.group, pair, a_range, b_range, verdict })
    }
}

#[derive(Clone, Copy)]
struct Side {
    value: f64,
    range: Option<[f64; 2]>,
}

impl Side {
    fn of(run: &ComparedRun, of: impl Fn(&RunPart) -> Option<f64>) -> Option<Self> {
        let value = of(&run.whole())?;
        let mut parts: Vec<_> = run.each_part().filter_map(|part| of(&part)).collect();
        parts.sort_by(f64::total_cmp);
        // Start-up or one stall should not hide a change, where enough parts remain without it.
        let spare = usize::from(parts.len() == MOST_PARTS);
        let range = (parts.len() >= FEWEST_PARTS)
            .then(|| [parts[spare].min(value), parts[parts.len() - 1 - spare].max(value)]);
        Some(Self { value, range })
    }
}

fn factor(a: f64, b: f64) -> f64 {
    a.max(b) / a.min(b)
}

fn judge(sides: [Option<Side>; 2], scale: DiffUnit) -> Verdict {
    let [Some(a), Some(b)] = sides else { return Verdict::OneSided };
    let (low, high) = if a.value < b.value { (a, b) } else { (b, a) };
    let least = scale.least_difference().max(LEAST_CHANGE * low.value);
    match low.range.zip(high.range) {
        _ if low.value == high.value => Verdict::Same,
        None => Verdict::Unknown,
        Some(([_, top], [bottom, _])) if top >= bottom => Verdict::WithinVariation,
        Some(_) if high.value - low.value < least => Verdict::Small,
        Some(_) => Verdict::Changed,
    }
}
