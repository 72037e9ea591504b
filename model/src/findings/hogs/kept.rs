//! Judging the holds that a program has timed itself.

use super::long_poll::{
    DOUBTFUL_HOLD_NS, Held, LEAST_OWN_NS, LONG_POLL_NS, LONGEST_LEAF_NS, LongPoll,
};
use crate::findings::usage::Manner;
use crate::frame::{Hold, HoldKind, ThreadTimes};

/// Whether a program should keep this hold, and tell its viewers at once.
pub fn is_hog(hold: &Hold) -> bool {
    judge(hold).is_some()
}

/// `None` if it is no hog.
pub(super) fn judge(hold: &Hold) -> Option<LongPoll> {
    let (kind, manner) = (hold.kind?, hold.thread.map_or(Manner::Unknown, manner));
    let threshold_ns = match (kind, manner) {
        // Many short polls that compute look the same.
        (HoldKind::Silence, Manner::Computing | Manner::Unknown) => return None,
        (HoldKind::Silence, Manner::Asleep) if hold.tid.is_none() => DOUBTFUL_HOLD_NS,
        (HoldKind::Join, Manner::Computing | Manner::Unknown) => LONGEST_LEAF_NS,
        _ if hold.thread.is_none() => DOUBTFUL_HOLD_NS,
        _ => LONG_POLL_NS,
    };
    let is_its_own =
        hold.thread.is_none_or(|it| it.cpu_ns.saturating_add(it.asleep_ns) >= LEAST_OWN_NS);
    (hold.length_ns >= threshold_ns && is_its_own).then(|| LongPoll {
        ns: hold.length_ns,
        threshold_ns,
        bounds: (hold.from_ns, hold.until_ns()),
        site: hold.site.clone(),
        manner,
        held: hold.processor.map(Held::Processor).or(hold.tid.map(Held::Thread)),
        has_ended: hold.ended,
        is_one_poll: kind != HoldKind::Silence,
    })
}

fn manner(times: ThreadTimes) -> Manner {
    if times.is_asleep() {
        Manner::Asleep
    } else if times.asleep_ns <= times.total_ns() / 4 {
        Manner::Computing
    } else {
        Manner::Unknown
    }
}
