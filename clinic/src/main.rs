//! Sick programs and their cured twins, which sparktop's findings must tell apart.
//!
//! `clinic RUNTIME` lists the programs, one line of arguments each, and `clinic RUNTIME CASE HEALTH`
//! runs one. `clinic.go` and `Clinic.hs` do the same without `RUNTIME`. A case is named `KIND` or
//! `KIND.VARIANT` after the finding that it gets when `sick`, and `cured` follows that finding's
//! advice. The `healthy` cases are always `well`.

mod on_sparktop;
mod on_tokio;
mod work;

use std::process::ExitCode;

#[derive(Clone, Copy)]
enum Health {
    Sick,
    Cured,
}

#[derive(Clone, Copy)]
enum Case {
    Twins(fn(Health)),
    Healthy(fn()),
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let (cases, chosen) = match arguments.split_first() {
        Some((&"sparktop", chosen)) => (on_sparktop::CASES, chosen),
        Some((&"tokio", chosen)) => (on_tokio::CASES, chosen),
        _ => return usage(),
    };
    let [name, health] = *chosen else {
        return if chosen.is_empty() { list(cases) } else { usage() };
    };
    match (cases.iter().find(|it| it.0 == name), health) {
        (Some((_, Case::Twins(run))), "sick") => run(Health::Sick),
        (Some((_, Case::Twins(run))), "cured") => run(Health::Cured),
        (Some((_, Case::Healthy(run))), "well") => run(),
        _ => return usage(),
    }
    ExitCode::SUCCESS
}

fn list(cases: &[(&str, Case)]) -> ExitCode {
    for (name, case) in cases {
        match case {
            Case::Twins(_) => println!("{name} sick\n{name} cured"),
            Case::Healthy(_) => println!("{name} well"),
        }
    }
    ExitCode::SUCCESS
}

fn usage() -> ExitCode {
    eprintln!("usage: clinic sparktop|tokio [CASE sick|cured|well]; the runtime alone lists cases");
    ExitCode::from(2)
}
