//! Bare `sparktop`: asks which program to watch, or which workload to run.

use sparktop::tools::units::{or_absent, printable, time};
use sparktop::tools::{Neighbour, Program, Survey, neighbours};
use sparktop_workloads::{WORKLOADS, Workload};

use super::attach::Target;
use super::{watch, workloads};
use crate::cli::{Format, Options, Watch};
use crate::console::{Console, Event, Screen};
use crate::dashboard::{Choice, Picked, Picker};
use crate::error::Error;
use crate::output::{self, Tui};

enum Pick {
    Program(Box<Program>),
    Workload(&'static Workload),
    Process(Neighbour),
}

pub fn run(options: &Options, console: &Console) -> Result<(), Error> {
    if output::choose_format(options.format)? != Format::Tui {
        return refuse_without_a_program(options)
            .map(|()| workloads::list(options.format, console));
    }
    let mut screen = Screen::open(console, !options.no_mouse)?;
    let Some(pick) = ask(&mut screen, console)? else { return Ok(()) };
    let output = Box::new(Tui::new(screen, console));
    let target = match pick {
        Pick::Workload(it) => return watch(Watch::with_defaults(it), output, options, console),
        _ if options.trace.is_some() => {
            return Err(Error::Usage("--trace is for programs that sparktop starts".to_owned()));
        }
        Pick::Program(it) => Target::Publisher(it),
        Pick::Process(it) => Target::process(it.pid)?,
    };
    target.watch(Format::Tui, output, options, console)
}

/// Without the picker, the bare command watches nothing.
fn refuse_without_a_program(options: &Options) -> Result<(), Error> {
    let given = [
        ("--record", options.record.is_some()),
        ("--trace", options.trace.is_some()),
        ("--duration", options.duration.is_some()),
        ("--fail-on", !options.fail_on.is_empty()),
    ];
    given.into_iter().find(|&(_, is_given)| is_given).map_or(Ok(()), |(option, _)| {
        Err(Error::Usage(format!(
            "{option} needs something to watch; name it with `watch`, `attach` or `run`"
        )))
    })
}

/// `None` if the user leaves without choosing.
fn ask(screen: &mut Screen, console: &Console) -> Result<Option<Pick>, Error> {
    let (programs, mut processes) = (Survey::of_machine().programs, neighbours());
    processes.retain(|process| programs.iter().all(|program| program.pid != Some(process.pid)));
    let mut picks = Vec::from_iter(programs.into_iter().map(Box::new).map(Pick::Program));
    picks.extend(WORKLOADS.iter().map(Pick::Workload));
    picks.extend(processes.into_iter().map(Pick::Process));
    let describe = |pick: &Pick| match pick {
        Pick::Program(program) => program_choice(program),
        Pick::Workload(workload) => workload_choice(workload),
        Pick::Process(process) => process_choice(process),
    };
    let mut picker = Picker::new(picks.iter().map(describe).collect());
    loop {
        screen.draw(|buffer| picker.draw(buffer));
        match console.events().recv().unwrap_or(Event::Quit) {
            Event::Quit => {
                console.hurry();
                return Ok(None);
            }
            Event::Failed(error) => return Err(error),
            Event::Terminal(event) => match screen.handle(event).and_then(|it| picker.input(&it)) {
                Some(Picked::Choice(index)) => return Ok(Some(picks.swap_remove(index))),
                Some(Picked::Nothing) => return Ok(None),
                None => {}
            },
            Event::Dump => {}
        }
    }
}

fn program_choice(program: &Program) -> Choice {
    let pid = or_absent(program.pid, |pid| pid.to_string());
    let detail = program.frame.as_ref().map_or(
        "It does not answer, and may be stopped.".to_owned(),
        |frame| {
            format!("Up for {}. Leaving the dashboard does not end it.", time(frame.elapsed_ns))
        },
    );
    Choice {
        name: or_absent(program.name(), printable),
        about: format!("A program running as pid {pid}"),
        detail,
        command: format!("sparktop attach {pid}"),
    }
}

fn process_choice(Neighbour { pid, name, command }: &Neighbour) -> Choice {
    Choice {
        name: printable(name),
        about: format!("Process {pid}: {}", printable(command)),
        detail: "It publishes nothing, so you see its threads as the kernel does.".to_owned(),
        command: format!("sparktop attach {pid}"),
    }
}

fn workload_choice(workload: &Workload) -> Choice {
    let settings = workload.settings.iter().map(|it| format!(" --{} {}", it.name, it.default));
    Choice {
        name: workload.name.to_owned(),
        about: workload.about.to_owned(),
        detail: workload.caption.to_owned(),
        command: format!("sparktop watch {}{}", workload.name, String::from_iter(settings)),
    }
}
