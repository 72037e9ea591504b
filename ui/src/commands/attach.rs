//! `attach`: a program that publishes, or else any process.

use std::time::Instant;

use sparktop_tools::sources::named::processes_named;
use sparktop_tools::sources::os::ProcessSampler;
use sparktop_tools::sources::socket::{Program, find_program};

use crate::cli::{Format, Options};
use crate::console::Console;
use crate::error::Error;
use crate::output::{self, Output};
use crate::session;
use crate::source::latest::PATIENCE;
use crate::source::{Attached, Sampled};

pub enum Target {
    Publisher(Box<Program>),
    Process(Box<ProcessSampler>),
}

impl Target {
    pub fn named(target: &str, options: &Options) -> Result<Self, Error> {
        match (find_program(target), target.parse()) {
            (Ok(program), _) => Ok(Self::Publisher(Box::new(program))),
            (Err(error), Ok(pid)) if error.is_absence() => Self::process(pid, options),
            (Err(error), _) if error.is_absence() => match processes_named(target)[..] {
                [] => Err(Error::Failed(format!(
                    "{error}, and no process has that name; any can be watched by its pid"
                ))),
                [pid] => Self::process(pid, options),
                ref several => {
                    let pids = Vec::from_iter(several.iter().map(u32::to_string)).join(", ");
                    Err(Error::Failed(format!("`{target}` could be any of these pids: {pids}")))
                }
            },
            (Err(error), _) => Err(Error::Failed(error.to_string())),
        }
    }

    pub fn process(pid: u32, options: &Options) -> Result<Self, Error> {
        open_process(pid, options).map(|sampler| Self::Process(Box::new(sampler)))
    }

    pub fn watch(
        self,
        format: Format,
        output: Box<dyn Output + '_>,
        options: &Options,
        console: &Console,
    ) -> Result<(), Error> {
        let (interval, stays) = (options.interval, format == Format::Tui);
        match self {
            Self::Publisher(program) => session::run(
                || Attached::start(*program, interval, stays),
                output,
                options,
                console,
            ),
            Self::Process(sampler) => {
                session::run(|| Sampled::start(*sampler, interval, stays), output, options, console)
            }
        }
    }
}

/// With its scheduler if it has one, which a program that has only just started gets time to set up.
pub(super) fn open_process(pid: u32, options: &Options) -> Result<ProcessSampler, Error> {
    let mut sampler =
        ProcessSampler::open(pid).map_err(|error| Error::Failed(error.to_string()))?;
    let deadline = Instant::now() + PATIENCE;
    while !options.no_stacks && !sampler.look_for_scheduler() && Instant::now() < deadline {
        std::thread::sleep(PATIENCE / 50);
    }
    Ok(sampler)
}

pub fn run(target: &str, options: &Options, console: &Console) -> Result<(), Error> {
    let (format, target) =
        (output::choose_format(options.format)?, Target::named(target, options)?);
    target.watch(format, output::open(format, options, console)?, options, console)
}
