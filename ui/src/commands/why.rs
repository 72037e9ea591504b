//! `why`: watches a program in silence, and then gives one verdict.

use std::time::Duration;

use super::attach::Target;
use crate::cli::{Format, Options, WhyArgs};
use crate::console::Console;
use crate::error::Error;
use crate::launch::Launched;
use crate::output::{HtmlFile, VerdictOutput};
use crate::session;

const DURATION: Duration = Duration::from_secs(5);
/// A proven deadlock waits no longer than this to be told.
const INTERVAL: Duration = Duration::from_millis(50);

pub fn run(mut chosen: WhyArgs, options: &Options, console: &Console) -> Result<(), Error> {
    if options.format == Some(Format::Tui) {
        return Err(Error::Usage(
            "`why` gives text or json; `attach` and `run` have the dashboard".to_owned(),
        ));
    }
    let page =
        chosen.html.take().map(|path| HtmlFile::create(path, options.overwrite)).transpose()?;
    let output = Box::new(VerdictOutput::new(console, options.format == Some(Format::Json), page));
    let mut options = Options { interval: INTERVAL, ..options.clone() };
    match chosen.target.take() {
        Some(target) => {
            options.duration.get_or_insert(DURATION);
            Target::named(&target, &options)?.watch(Format::Text, output, &options, console)
        }
        None => {
            let run = chosen.into_run();
            // As with JSON, stdout is for the verdict alone.
            session::run(
                || Launched::start(&run, Format::Json, &options, console),
                output,
                &options,
                console,
            )
        }
    }
}
