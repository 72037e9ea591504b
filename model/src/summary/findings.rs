//! The summary's plain answer: what is wrong.

use std::fmt::{self, Display, Formatter};

use crate::finding::Finding;
use crate::units::{printable, time};

/// Writes nothing if there are none.
pub(super) fn write(f: &mut Formatter<'_>, findings: &[Finding]) -> fmt::Result {
    if !findings.is_empty() {
        write!(f, "\n\nfindings")?;
    }
    findings.iter().try_for_each(|finding| write!(f, "\n{finding}"))
}

/// What is wrong, where, what to try, and when. A sentence keeps to one line, so that `grep` gets all of it.
impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let has_place = self.blame.is_some() || !self.story.is_empty();
        let first = if has_place { self.fact() } else { &self.message };
        write!(f, "! {}: {}", self.kind.word(), printable(first))?;
        let advice = self.advice.as_deref().filter(|_| has_place).map(printable);
        self.place_lines()
            .into_iter()
            .chain(advice)
            .try_for_each(|line| write!(f, "\n    {line}"))?;
        match self.from.as_ref().zip(self.until.as_ref()) {
            Some((from, until)) => {
                write!(f, "\n    from {} to {}", printable(from), printable(until))?
            }
            None => write!(f, "\n    from {} to {}", time(self.from_ns), time(self.until_ns))?,
        }
        write!(f, " ({})", time(self.length_ns()))?;
        self.site.iter().try_for_each(|site| write!(f, ", at {}", printable(site)))?;
        self.process.iter().try_for_each(|process| write!(f, ", in {process}"))?;
        if self.count > 1 {
            write!(f, ", {} times", self.count)?;
        }
        match Vec::from_iter(self.consequences.iter().map(|it| it.word())).join(", ") {
            none if none.is_empty() => Ok(()),
            kinds => write!(f, "; it also explains {kinds}"),
        }
    }
}

impl Finding {
    /// The blamed line with its text, and the story, safe to print.
    pub fn place_lines(&self) -> Vec<String> {
        let place = self.blame.iter().map(|blame| format!("at {blame}"));
        let text = self.source_text.iter().map(|text| format!("    {text}"));
        place.chain(text).chain(self.story.iter().cloned()).map(|it| printable(&it)).collect()
    }
}
