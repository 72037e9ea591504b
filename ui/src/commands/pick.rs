//! Bare `sparktop`: asks which workload to run.

use sparktop_workloads::{WORKLOADS, Workload};

use crate::console::{Console, Event, Screen};
use crate::dashboard::{Choice, Picked, Picker};
use crate::error::Error;

/// `None` if the user leaves without choosing.
pub fn workload(
    screen: &mut Screen,
    console: &Console,
) -> Result<Option<&'static Workload>, Error> {
    let mut picker = Picker::new(WORKLOADS.iter().map(choice).collect());
    loop {
        screen.draw(|buffer| picker.draw(buffer));
        match console.events().recv().unwrap_or(Event::Quit) {
            Event::Quit => {
                console.hurry();
                return Ok(None);
            }
            Event::Failed(error) => return Err(error),
            Event::Terminal(event) => match screen.handle(event).and_then(|it| picker.input(&it)) {
                Some(Picked::Choice(index)) => return Ok(Some(&WORKLOADS[index])),
                Some(Picked::Nothing) => return Ok(None),
                None => {}
            },
            Event::Dump => {}
        }
    }
}

fn choice(workload: &Workload) -> Choice {
    let settings = workload.settings.iter().map(|it| format!(" --{} {}", it.name, it.default));
    Choice {
        name: workload.name.to_owned(),
        about: workload.about.to_owned(),
        detail: workload.caption.to_owned(),
        command: format!("sparktop watch {}{}", workload.name, String::from_iter(settings)),
    }
}
