//! The summary's plain answer: what is wrong.

use std::fmt::{self, Formatter};

use crate::stats::finding::Finding;
use crate::stats::units::{printable, time};

/// Writes nothing if there are none. A message keeps to one line, so that `grep` gets all of it.
pub(super) fn write(f: &mut Formatter<'_>, findings: &[Finding]) -> fmt::Result {
    if !findings.is_empty() {
        write!(f, "\n\nfindings")?;
    }
    for finding in findings {
        write!(f, "\n! {}: {}\n    ", finding.kind.word(), printable(&finding.message))?;
        let length = time(finding.length_ns());
        match finding.from.as_ref().zip(finding.until.as_ref()) {
            Some((from, until)) => write!(f, "from {} to {}", printable(from), printable(until))?,
            None => write!(f, "from {} to {}", time(finding.from_ns), time(finding.until_ns))?,
        }
        write!(f, " ({length})")?;
        finding.site.iter().try_for_each(|site| write!(f, ", at {}", printable(site)))?;
    }
    Ok(())
}
