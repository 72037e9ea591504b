//! What a rule has measured, before it is known to last.

use std::sync::Arc;

use crate::finding::{Finding, FindingKind, Measure};
use crate::frame::Source;

/// A value, and the one from which it is a fault.
#[derive(Clone, Copy)]
pub(crate) struct Excess {
    pub(crate) value: f64,
    pub(crate) threshold: f64,
    pub(crate) unit: Measure,
}

pub(crate) struct Symptom {
    excess: Excess,
    message: Arc<str>,
    advice: Arc<str>,
    pub(super) site: Option<Arc<str>>,
    /// False if it counts towards a finding but cannot raise one yet.
    pub(super) is_sure: bool,
}

impl Excess {
    /// `fact` has `{}` where the value goes.
    pub(crate) fn told(self, fact: &str, advice: &str) -> Symptom {
        let [value, threshold] = [self.value, self.threshold].map(|it| self.unit.show(it));
        // A site comes before the value, and may hold braces of its own.
        let (before, after) = fact.rsplit_once("{}").unwrap_or((fact, ""));
        let message = format!("{before}{value}{after} (threshold {threshold}). {advice}").into();
        Symptom { excess: self, message, advice: advice.into(), site: None, is_sure: true }
    }
}

impl Symptom {
    pub(super) fn at(self, site: Option<Arc<str>>) -> Self {
        Self { site, ..self }
    }

    pub(super) fn sure_if(self, is_sure: bool) -> Self {
        Self { is_sure, ..self }
    }

    pub(crate) fn into_finding(self, kind: FindingKind, from_ns: u64, until_ns: u64) -> Finding {
        let Excess { value, threshold, unit } = self.excess;
        Finding {
            advice: Some(self.advice),
            site: self.site,
            // More digits would only be noise, and would not survive JSON.
            value: (value * 1e3).round() / 1e3,
            threshold,
            unit,
            from_ns,
            until_ns,
            ..Finding::new(kind, self.message)
        }
    }
}

impl Finding {
    /// Goes on to the end of `later`, and takes its figures if they are worse.
    pub(crate) fn extend(&mut self, later: Self) {
        let until_ns = self.until_ns.max(later.until_ns);
        if later.value / later.threshold > self.value / self.threshold {
            *self = Self { from_ns: self.from_ns, count: self.count, ..later };
        }
        self.until_ns = until_ns;
    }

    pub(super) fn dated(mut self, source: &Source) -> Self {
        self.date(source);
        self
    }

    pub(super) fn date(&mut self, source: &Source) {
        self.from_unix_ms = source.unix_ms_at(self.from_ns);
        self.until_unix_ms = source.unix_ms_at(self.until_ns);
    }
}
