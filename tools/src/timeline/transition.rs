//! What a track is made of, and the running totals over it.

use super::LaneSummary;

/// In the place of an activity: the lane does not exist.
pub(super) const ABSENT: u8 = 5;
/// In the place of an activity: these happen at an instant.
pub(super) const STEAL: u8 = 6;
pub(super) const WAKE: u8 = 7;
pub(super) const MARKER: u8 = 8;

/// A switch from one activity to another, which describes the stretch that it ends; or an instant.
#[derive(Clone, Copy, Default)]
pub(super) struct Transition {
    pub(super) time_ns: u64,
    pub(super) thread: u32,
    pub(super) label: u32,
    pub(super) status: u16,
    pub(super) from: u8,
    pub(super) to: u8,
}

impl Transition {
    pub(super) const BYTES: usize = 20;

    pub(super) fn instant(time_ns: u64, kind: u8) -> Self {
        Self { time_ns, from: kind, to: kind, ..Self::default() }
    }

    pub(super) fn ends_a_stretch(&self) -> bool {
        !matches!(self.from, STEAL | WAKE)
    }

    pub(super) fn encode(&self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        bytes[..8].copy_from_slice(&self.time_ns.to_ne_bytes());
        bytes[8..12].copy_from_slice(&self.thread.to_ne_bytes());
        bytes[12..16].copy_from_slice(&self.label.to_ne_bytes());
        bytes[16..18].copy_from_slice(&self.status.to_ne_bytes());
        (bytes[18], bytes[19]) = (self.from, self.to);
        bytes
    }

    pub(super) fn decode(bytes: &[u8; Self::BYTES]) -> Self {
        let [time @ .., t0, t1, t2, t3, l0, l1, l2, l3, s0, s1, from, to] = *bytes;
        Self {
            time_ns: u64::from_ne_bytes(time),
            thread: u32::from_ne_bytes([t0, t1, t2, t3]),
            label: u32::from_ne_bytes([l0, l1, l2, l3]),
            status: u16::from_ne_bytes([s0, s1]),
            from,
            to,
        }
    }
}

/// The time spent on an activity up to `t` is the sum of the times at which lanes left it, less
/// those at which they entered it, plus `t` for each lane that is still in it. The parts may wrap.
#[derive(Clone, Copy, Default)]
pub(super) struct LaneTotals {
    balance_ns: [u64; 6],
    inside: [u64; 6],
    /// Switches, steals, wakes and markers.
    counts: [u64; 4],
}

impl LaneTotals {
    pub(super) const BYTES: usize = 16 * 8;

    pub(super) fn add(&mut self, &Transition { time_ns, from, to, .. }: &Transition) {
        self.counts[usize::from(from.saturating_sub(ABSENT))] += 1;
        if from <= ABSENT {
            let (from, to) = (usize::from(from), usize::from(to));
            self.balance_ns[from] = self.balance_ns[from].wrapping_add(time_ns);
            self.inside[from] = self.inside[from].wrapping_sub(1);
            self.balance_ns[to] = self.balance_ns[to].wrapping_sub(time_ns);
            self.inside[to] = self.inside[to].wrapping_add(1);
        }
    }

    /// From the start up to `ns`, if these are the totals of the records before it.
    pub(super) fn until(&self, ns: u64) -> LaneSummary {
        let spent = |it: usize| self.balance_ns[it].wrapping_add(self.inside[it].wrapping_mul(ns));
        let [switches, steals, wakes, markers] = self.counts;
        LaneSummary { spent_ns: std::array::from_fn(spent), switches, steals, wakes, markers }
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        for word in self.balance_ns.iter().chain(&self.inside).chain(&self.counts) {
            out.extend_from_slice(&word.to_ne_bytes());
        }
    }

    pub(super) fn decode(bytes: &[u8]) -> Self {
        let word = |index: usize| u64::from_ne_bytes(bytes.as_chunks().0[index]);
        Self {
            balance_ns: std::array::from_fn(word),
            inside: std::array::from_fn(|index| word(6 + index)),
            counts: std::array::from_fn(|index| word(12 + index)),
        }
    }
}

impl LaneSummary {
    pub(super) fn since(&self, earlier: &Self) -> Self {
        Self {
            spent_ns: std::array::from_fn(|it| self.spent_ns[it] - earlier.spent_ns[it]),
            switches: self.switches - earlier.switches,
            steals: self.steals - earlier.steals,
            wakes: self.wakes - earlier.wakes,
            markers: self.markers - earlier.markers,
        }
    }
}
