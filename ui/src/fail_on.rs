//! `--fail-on`: the exit status that findings give.

use sparktop_model::finding::{Finding, FindingKind};

use crate::error::Error;

/// The kinds that have been found, of those that the user fails on.
pub struct FailOn {
    wanted: Vec<FindingKind>,
    found: Vec<FindingKind>,
}

impl FailOn {
    /// `None` stands for every kind.
    pub fn new(fail_on: &[Option<FindingKind>]) -> Self {
        let is_wanted =
            |kind: &FindingKind| fail_on.iter().any(|it| it.is_none_or(|it| it == *kind));
        Self {
            wanted: FindingKind::ALL.iter().copied().filter(is_wanted).collect(),
            found: Vec::new(),
        }
    }

    pub fn weigh(&mut self, findings: &[Finding]) {
        let is_found = |kind: &mut FindingKind| findings.iter().any(|it| it.involves(*kind));
        self.found.extend(self.wanted.extract_if(.., is_found));
    }

    pub fn outcome(self) -> Result<(), Error> {
        match Vec::from_iter(self.found.iter().map(|kind| kind.word())) {
            words if words.is_empty() => Ok(()),
            words => Err(Error::Found(words.join(", "))),
        }
    }
}
