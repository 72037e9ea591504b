//! `attach`: a program that publishes, or else any process.

use sparktop::tools::{OsSampler, Program, find_program};

use crate::cli::{Format, Options};
use crate::console::Console;
use crate::error::Error;
use crate::output::{self, Output};
use crate::session;
use crate::source::{Attached, Sampled};

pub enum Target {
    Publisher(Box<Program>),
    Process(Box<OsSampler>),
}

impl Target {
    fn named(target: &str) -> Result<Self, Error> {
        match (find_program(target), target.parse()) {
            (Ok(program), _) => Ok(Self::Publisher(Box::new(program))),
            (Err(error), Ok(pid)) if error.is_absence() => Self::process(pid),
            (Err(error), _) if error.is_absence() => {
                Err(Error::Failed(format!("{error}; any other process can be watched by its pid")))
            }
            (Err(error), _) => Err(Error::Failed(error.to_string())),
        }
    }

    pub fn process(pid: u32) -> Result<Self, Error> {
        let sampler = OsSampler::open(pid).map_err(|error| Error::Failed(error.to_string()))?;
        Ok(Self::Process(Box::new(sampler)))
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

pub fn run(target: &str, options: &Options, console: &Console) -> Result<(), Error> {
    let (format, target) = (output::choose_format(options.format)?, Target::named(target)?);
    target.watch(format, output::open(format, options, console)?, options, console)
}
