//! `completions` and `man`, which print what the grammar says in other forms.

use std::io::{self, Write};

use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  source <(sparktop completions bash)      In ~/.bashrc; likewise for zsh
  sparktop completions fish > ~/.config/fish/completions/sparktop.fish";

const MAN_EXAMPLES: &str = "\
Examples:
  sparktop man | man -l -
  sparktop man > /usr/local/share/man/man1/sparktop.1";

const STATUSES: [(&str, &str); 5] = [
    ("0", "Success, also for a file that was read with warnings."),
    ("1", "A failure."),
    ("2", "A wrong name, value or SPARKTOP_* variable."),
    ("3", "There was a finding that --fail-on names."),
    ("any", "Under run, the program's own."),
];

pub(super) fn grammar() -> [Command; 2] {
    let shell = Arg::new("shell").value_name("SHELL").required(true).help("The shell");
    [
        Command::new("completions")
            .about("Print a script that completes commands and options in a shell")
            .after_help(COMPLETIONS_EXAMPLES)
            .arg(shell.value_parser(value_parser!(Shell))),
        Command::new("man").about("Print the manual page").after_help(MAN_EXAMPLES),
    ]
}

pub(super) fn completions(matches: &ArgMatches, mut grammar: Command) -> String {
    let (shell, mut script) = (matches.get_one::<Shell>("shell"), Vec::new());
    let shell = *shell.expect("the grammar requires it");
    clap_complete::generate(shell, &mut grammar, "sparktop", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// One page for all commands, so that it can be piped to `man`.
pub(super) fn page(grammar: Command) -> String {
    let man = Man::new(grammar.clone());
    let mut page = Roff::new().render();
    page += &rendered(&man, Man::render_title);
    for section in
        [Man::render_name_section, Man::render_synopsis_section, Man::render_options_section]
    {
        page += &rendered(&man, section);
    }
    page += &Roff::new().control("SH", ["EXAMPLES"]).to_roff();
    page += &examples(&grammar).replacen("Examples:\n", "", 1);
    page += &Roff::new().control("SH", ["COMMANDS"]).to_roff();
    page.extend(grammar.get_subcommands().map(|it| subsection("sparktop", it)));

    let mut statuses = Roff::new();
    statuses.control("SH", ["EXIT STATUS"]);
    for (status, meaning) in STATUSES {
        statuses.control("TP", []).text([bold(status)]).text([roman(meaning)]);
    }
    page + &statuses.to_roff()
}

/// A command with its own options, and then those under it.
fn subsection(parent: &str, command: &Command) -> String {
    let name = format!("{parent} {}", command.get_name());
    let man = Man::new(command.clone().bin_name(&name).disable_help_flag(true));
    let body = |section| {
        let text = rendered(&man, section);
        String::from_iter(text.split_inclusive('\n').filter(|line| !line.starts_with(".SH")))
    };
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    let mut text =
        Roff::new().control("SS", [&*name]).text([roman(about)]).control("PP", []).to_roff();
    text += &body(Man::render_synopsis_section);
    text += &body(Man::render_options_section);
    text += &examples(command);
    text.extend(command.get_subcommands().map(|it| subsection(&name, it)));
    text
}

/// Indented lines are commands, which keep their shape. The rest is prose.
fn examples(command: &Command) -> String {
    let mut roff = Roff::new();
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    for paragraph in text.split("\n\n") {
        roff.control("PP", []);
        for line in paragraph.lines() {
            match line.starts_with(' ') {
                true => roff.control("EX", []).text([roman(line)]).control("EE", []),
                false => roff.text([roman(line)]),
            };
        }
    }
    roff.to_roff()
}

/// Without the definitions that each section begins with, which a page needs only once.
fn rendered(man: &Man, section: fn(&Man, &mut dyn Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    section(man, &mut bytes).expect("memory takes every write");
    String::from_utf8_lossy(&bytes).replacen(&Roff::new().render(), "", 1)
}
