//! Turning what a user typed into one program.

use std::fmt::Write;

use super::{Program, Survey};

/// Says what was found in place of exactly one program. It may hold other programs' text.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub struct TargetError {
    text: String,
    found: usize,
}

impl TargetError {
    /// Whether nothing was found, as against too much.
    pub fn is_absence(&self) -> bool {
        self.found == 0
    }
}

/// `target` is a pid, a cluster's name, both as `PID/NAME`, or a source id.
pub fn find_program(target: &str) -> Result<Program, TargetError> {
    let (head, name) =
        target.split_once('/').map_or((target, None), |(head, name)| (head, Some(name)));
    let pid = head.parse::<u32>().ok();
    let mut refusals = Vec::new();
    let mut found = Vec::new();
    if let Some(pid) = pid {
        let survey = Survey::of_process(pid);
        let is_wanted = |it: &Program| name.is_none_or(|name| it.name() == Some(name));
        found.extend(survey.programs.into_iter().filter(is_wanted));
        refusals = survey.refusals;
    }
    if found.is_empty() {
        // A name may look like a pid.
        let mut survey = Survey::of_machine();
        survey.refusals.append(&mut refusals);
        let is_wanted = |it: &mut Program| [it.name(), it.id()].contains(&Some(target));
        found.extend(survey.programs.extract_if(.., is_wanted));
        if found.is_empty() {
            return Err(TargetError { text: not_found(target, &survey), found: 0 });
        }
    }
    match <[Program; 1]>::try_from(found) {
        Ok([program]) => Ok(program),
        Err(several) => {
            let text = format!("`{target}` could be any of: {}", choices(&several));
            Err(TargetError { text, found: several.len() })
        }
    }
}

fn not_found(target: &str, survey: &Survey) -> String {
    let folders =
        Vec::from_iter(survey.looked_in.iter().map(|folder| folder.display().to_string()));
    let mut text = format!("no program publishes as `{target}` (looked in {})", folders.join(", "));
    if !survey.programs.is_empty() {
        let _ = write!(text, "; these do: {}", choices(&survey.programs));
    }
    for (path, reason) in &survey.refusals {
        let _ = write!(text, "; cannot use {}: {reason}", path.display());
    }
    text
}

/// Each program in the most readable form that picks it alone.
fn choices(programs: &[Program]) -> String {
    let label = |program: &Program| {
        let twins =
            programs.iter().filter(|it| (it.pid, it.name()) == (program.pid, program.name()));
        let pid = program.pid.unwrap_or_default();
        match (program.name(), program.id()) {
            (Some(name), Some(id)) if twins.count() > 1 => format!("{id} ({pid}/{name})"),
            (Some(name), _) => format!("{pid}/{name}"),
            (None, _) => format!("{pid} (does not answer)"),
        }
    };
    Vec::from_iter(programs.iter().map(label)).join(", ")
}

impl Program {
    /// The cluster's name, if it answered.
    pub fn name(&self) -> Option<&str> {
        Some(&self.frame.as_ref()?.source.name)
    }

    /// Its source id, if it answered.
    pub fn id(&self) -> Option<&str> {
        Some(&self.frame.as_ref()?.source.id)
    }
}
