//! From a task's header to its future, and to the next task.

use std::rc::Rc;

use foldhash::HashMap;

use crate::address_space::Loaded;
use crate::dwarf::{DebugInfo, Type, Value};
use crate::futures::{PlaceId, Plan, Plans};
use crate::memory::Memory;
use crate::task_state::TaskState;

const MOST_KINDS: usize = 20_000;
const TOKIO_CORE: [&str; 4] = ["tokio", "runtime", "task", "core"];
const SPARKTOP_CELL: [&str; 4] = ["sparktop", "runtime", "task", "cell"];

/// What all tasks with one vtable share.
pub(super) struct TaskKind {
    id: u64,
    /// Tokio's tasks are linked.
    newer: Option<u64>,
    /// The offset of its future.
    pub(super) stage: u64,
    pub(super) plan: Option<Rc<Plan>>,
    pub(super) name: PlaceId,
    pub(super) is_blocking_call: bool,
}

/// By vtable.
#[derive(Default)]
pub(super) struct TaskKinds(HashMap<u64, Option<Rc<TaskKind>>>);

/// Where a header has its two words.
pub(super) struct HeaderLayout {
    of_type: Rc<Type>,
    state: u64,
    vtable: u64,
    pub(super) is_tokios: bool,
}

pub(super) struct Task {
    pub(super) id: u64,
    pub(super) state: TaskState,
    pub(super) kind: Rc<TaskKind>,
    /// The next in its list, or 0.
    pub(super) newer: u64,
}

impl HeaderLayout {
    pub(super) fn of(header: &Rc<Type>) -> Option<Self> {
        let (state, vtable) = (header.field("state")?.offset, header.field("vtable")?.offset);
        Some(Self {
            state,
            vtable,
            is_tokios: header.path.starts_with("tokio::"),
            of_type: Rc::clone(header),
        })
    }
}

impl TaskKinds {
    /// `None` if there is no task at that address any more.
    pub(super) fn task(
        &mut self,
        (program, plans): (&Loaded, &mut Plans),
        layout: &HeaderLayout,
        memory: &dyn Memory,
        address: u64,
    ) -> Option<Task> {
        let word = |offset: u64| memory.number(address.checked_add(offset)?, 8);
        let vtable = word(layout.vtable)?;
        if self.0.len() >= MOST_KINDS {
            self.0.retain(|_, it| it.is_some());
        }
        let read = || {
            let header = Value {
                debug: program.binary.debug_info()?,
                memory,
                of_type: Rc::clone(&layout.of_type),
                address,
            };
            if layout.is_tokios {
                TaskKind::of_tokio(program, plans, &header)
            } else {
                TaskKind::of_sparktop(program, plans, &header)
            }
            .map(Rc::new)
        };
        let kind = self.0.entry(vtable).or_insert_with(read).clone()?;
        Some(Task {
            id: word(kind.id)?,
            state: word(layout.state).map(if layout.is_tokios {
                TaskState::of_tokio
            } else {
                TaskState::of_sparktop
            })?,
            newer: kind.newer.map_or(Some(0), word)?,
            kind,
        })
    }
}

impl TaskKind {
    fn of_tokio(program: &Loaded, plans: &mut Plans, header: &Value) -> Option<Self> {
        let debug = header.debug;
        let poll = debug.function_at(program.linked(header.number("vtable.poll")?))?;
        let (name, future) = (debug.name_of(&poll)?, debug.type_argument(&poll, "T")?);
        let cell = cell_type(
            debug,
            TOKIO_CORE,
            &format!("Cell{}", name.strip_prefix("poll")?),
            &future,
            poll.id(),
        )?;
        let (stage, trailer) = (debug.route(&cell, "core.stage")?, cell.field("trailer")?.offset);
        (header.number("vtable.trailer_offset")? == trailer).then_some(())?;
        Some(Self {
            id: debug.route(&cell, "core.task_id")?.first_offset(),
            newer: Some(debug.route(&cell, "trailer.owned.prev")?.first_offset()),
            stage: stage.first_offset(),
            plan: plans.of(stage.target.id),
            name: plans.place_of(&future),
            is_blocking_call: false,
        })
    }

    fn of_sparktop(program: &Loaded, plans: &mut Plans, header: &Value) -> Option<Self> {
        let debug = header.debug;
        let run = debug.function_at(program.linked(header.number("vtable.run")?))?;
        let (name, job) = (debug.name_of(&run)?, debug.type_argument(&run, "J")?);
        let cell = cell_type(
            debug,
            SPARKTOP_CELL,
            &format!("TaskCell{}", name.strip_prefix("run")?),
            &job,
            run.id(),
        )?;
        let (stage, future) =
            (debug.route(&cell, "stage")?, debug.type_argument(&debug.entry(job.id)?, "F")?);
        Some(Self {
            id: debug.route(&cell, "head.metadata.id")?.first_offset(),
            newer: None,
            stage: stage.first_offset(),
            plan: plans.of(stage.target.id),
            name: plans.place_of(&future),
            is_blocking_call: job.name.starts_with("Call<"),
        })
    }
}

fn cell_type(
    debug: &DebugInfo,
    module: [&str; 4],
    name: &str,
    future: &Type,
    near: crate::dwarf::EntryId,
) -> Option<Rc<Type>> {
    let path = Vec::from_iter(module.into_iter().chain([name]));
    let is_defined =
        |it: &crate::dwarf::Entry| it.tag() == gimli::DW_TAG_structure_type && !it.is_declaration();
    debug.type_at(
        debug
            .find_near(&path, future.id, is_defined)
            .or_else(|| debug.find(&path, near, is_defined))?
            .id(),
    )
}
