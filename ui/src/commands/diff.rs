//! `diff`: two runs side by side.

use sparktop_tools::diff::{ComparedRun, Diff};

use crate::cli::{self, Format, Options};
use crate::console::{Console, unless_stopped};
use crate::error::Error;
use crate::fail_on::FailOn;
use crate::files::is_standard_stream;
use crate::input::Input;
use crate::output::comparison;

pub fn run(chosen: &cli::DiffArgs, options: &Options, console: &Console) -> Result<(), Error> {
    let [a, b] = chosen.sides()?;
    let names = [&a, &b].map(|it| it.file.clone().unwrap_or_default());
    if names.iter().all(|name| is_standard_stream(name)) {
        return Err(Error::Usage("only one of the two runs can come from stdin".to_owned()));
    }
    let inputs = [Input::named(a)?, Input::named(b)?];
    let [a, b] = inputs.clone();
    let compared = unless_stopped(console, move || {
        let read =
            |input: &Input| ComparedRun::read(&mut input.open()?).map_err(|why| input.refusal(why));
        Ok(Diff::between(read(&a)?, read(&b)?))
    })?;
    let Some(diff) = compared else { return Ok(()) };
    console.print(match options.format {
        Some(Format::Json) => serde_json::to_string(&diff).expect("it has a JSON form"),
        _ => console.look.text(comparison::text(&diff, &names)),
    });
    console.settle();
    for (input, run) in inputs.iter().zip([&diff.a, &diff.b]) {
        run.skipped.iter().for_each(|note| console.report(input.warning(note)));
    }
    let mut verdict = FailOn::new(&options.fail_on);
    verdict.weigh(&diff.b.findings);
    verdict.outcome()
}
