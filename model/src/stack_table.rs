//! Writing each distinct stack of a stream once, and putting it back when the stream is read.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use crate::frame::{Frame, FrameData};
use crate::limits::Limit;
use crate::stack::{Profile, Stack};

/// Past this many, new stacks are written whole each time. Writer and reader count alike.
const MOST_LOCATIONS: usize = 1 << 20;
const MOST_SOURCES: usize = 256;

/// The stacks that have gone by in one stream.
#[derive(Default)]
pub struct StackTable {
    stacks: HashMap<u64, Stack>,
    locations: usize,
    /// The latest of each source that has not ended.
    profiles: HashMap<String, Arc<Profile>>,
    spares_findings: bool,
    spares_profiles: bool,
}

impl StackTable {
    /// For a stream of which a script may read any one line, and expect whole findings.
    pub fn with_whole_findings() -> Self {
        Self { spares_findings: true, ..Self::default() }
    }

    /// For frames that this same table restores, in any order.
    pub fn for_random_access() -> Self {
        Self { spares_profiles: true, ..Self::default() }
    }

    /// The frame as it is written: a stack that has gone by is only its id, and the profile has
    /// only what has changed.
    pub fn abridge<'a>(&mut self, frame: &'a Frame) -> Cow<'a, Frame> {
        if frame.stacks.is_none() && frame.findings.iter().all(|it| it.stack.is_none()) {
            return Cow::Borrowed(frame);
        }
        let mut frame = frame.clone();
        if let Some(whole) = frame.profile.clone().filter(|_| !self.spares_profiles)
            && let Some(before) = self.replace_profile(&frame, Arc::clone(&whole))
        {
            let changed = whole.entries.iter().filter(|it| before.find(&it.stack) != Some(it));
            frame.profile =
                Some(Arc::new(Profile { partial: true, entries: changed.cloned().collect() }));
        }
        let spares_findings = self.spares_findings;
        each_stack(&mut frame, |stack, is_of_finding| {
            if !self.stacks.contains_key(&stack.id) {
                self.keep(stack);
            } else if !(is_of_finding && spares_findings) {
                stack.locations = None;
            }
        });
        Cow::Owned(frame)
    }

    /// Undoes that. A stack whose first frame was lost is empty.
    pub fn restore(&mut self, frame: &mut FrameData) {
        each_stack(frame, |stack, _| match self.stacks.get(&stack.id) {
            Some(known) => stack.clone_from(known),
            None if stack.locations.is_none() => stack.locations = Some(Arc::default()),
            None => self.keep(stack),
        });
        let Some(mut profile) = frame.profile.take().map(Arc::unwrap_or_clone) else { return };
        if std::mem::take(&mut profile.partial) {
            let before = self.profiles.get(&frame.source.id).into_iter();
            profile.entries.extend(before.flat_map(|it| it.entries.iter().cloned()));
        }
        profile.entries.sort_by_key(|it| it.stack.id);
        profile.entries.dedup_by_key(|it| it.stack.id);
        profile.entries.truncate(Limit::Entries.most());
        let profile = Arc::new(profile);
        self.replace_profile(frame, Arc::clone(&profile));
        frame.profile = Some(profile);
    }

    fn keep(&mut self, stack: &Stack) {
        if self.locations < MOST_LOCATIONS {
            // Long names weigh as much as many short ones.
            let text = stack
                .locations()
                .iter()
                .map(|it| it.function.len() + it.file.as_ref().map_or(0, |it| it.len()));
            self.locations += 1 + stack.locations().len() + text.sum::<usize>() / 64;
            self.stacks.insert(stack.id, stack.clone());
        }
    }

    fn replace_profile(
        &mut self,
        frame: &FrameData,
        profile: Arc<Profile>,
    ) -> Option<Arc<Profile>> {
        let before = self.profiles.remove(&frame.source.id);
        if !frame.last && self.profiles.len() < MOST_SOURCES {
            self.profiles.insert(frame.source.id.clone(), profile);
        }
        before
    }
}

/// `visit` also learns whether the stack is a finding's.
fn each_stack(frame: &mut FrameData, mut visit: impl FnMut(&mut Stack, bool)) {
    for finding in &mut frame.findings {
        let others = finding.others.iter_mut().map(|it| &mut it.stack);
        finding.stack.iter_mut().chain(others).for_each(|it| visit(it, true));
    }
    let groups = frame.threads.iter_mut().chain(&mut frame.tasks).flatten();
    groups.for_each(|it| visit(&mut it.stack, false));
    let entries = frame.profile.iter_mut().flat_map(|it| &mut Arc::make_mut(it).entries);
    entries.for_each(|it| visit(&mut it.stack, false));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::parse_frame;
    use crate::stack::{Coverage, Group, Location, ProfileEntry};

    fn frame(busy_ns: u64) -> Frame {
        let stack =
            |name: &str| Stack::new([Location { function: name.into(), ..Location::default() }]);
        let entry = |name, cpu_ns| ProfileEntry { cpu_ns, wait_ns: 0, stack: stack(name) };
        let mut entries = vec![entry("busy", busy_ns), entry("early", 77)];
        entries.sort_by_key(|it| it.stack.id);
        Frame::from(FrameData {
            threads: Some(vec![Group { count: 2, stack: stack("busy"), ..Group::default() }]),
            profile: Some(Arc::new(Profile { partial: false, entries })),
            stacks: Some(Coverage::default()),
            ..FrameData::empty(Arc::default())
        })
    }

    #[test]
    fn a_stack_is_written_once_and_comes_back_in_every_frame() {
        let (frames, mut writer) = ([1, 2, 3].map(frame), StackTable::default());
        let lines = frames.each_ref().map(|it| serde_json::to_string(&writer.abridge(it)).unwrap());
        assert_eq!(["busy", "early", ":77"].map(|it| lines.concat().matches(it).count()), [1; 3]);
        let read = |line: &String, table: &mut StackTable| {
            let mut frame = parse_frame(line.as_bytes()).unwrap();
            table.restore(&mut frame);
            frame
        };
        let mut reader = StackTable::default();
        for (line, frame) in lines.iter().zip(&frames) {
            let json = |frame| serde_json::to_string(frame).unwrap();
            assert_eq!(json(&read(line, &mut reader)), json(frame));
        }
        let alone = read(&lines[2], &mut StackTable::default());
        assert!(
            alone.threads.as_ref().is_some_and(|it| it[0].count == 2 && it[0].stack.is_empty())
        );
    }
}
