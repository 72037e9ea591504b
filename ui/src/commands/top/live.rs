//! The list on a terminal, and the way from it to a dashboard and back.

use std::rc::Rc;
use std::time::{Duration, Instant};

use crossbeam_channel::{
    Receiver, RecvTimeoutError, Sender, after, never, select_biased, unbounded,
};
use crossterm::event::Event as Input;
use sparktop_tools::machine::{Listing, Machine};
use sparktop_tools::sources::socket::Survey;
use sparktop_workloads::{WORKLOADS, Workload};

use super::FIRST_INTERVAL;
use crate::cli::{Format, Options, WatchArgs};
use crate::commands::attach::Target;
use crate::commands::watch;
use crate::console::{Console, ConsoleEvent, Screen, spawn};
use crate::dashboard::{Choice, Picker, PickerResult, Top, TopResult};
use crate::error::Error;
use crate::output::{SharedScreen, Tui};

enum Order {
    Select(Option<u32>),
    /// Nobody looks at the list until the next order.
    Rest,
}

enum Pick {
    Process(u32),
    Workload(&'static Workload),
}

struct Chooser<'a> {
    screen: Rc<SharedScreen<'a>>,
    console: &'a Console,
    top: Top,
    orders: Sender<Order>,
    listings: Receiver<Listing>,
    deadline: Receiver<Instant>,
}

pub fn run(
    machine: Machine,
    interval: Duration,
    options: &Options,
    console: &Console,
) -> Result<(), Error> {
    let ((orders, ordered), (tell, listings)) = (unbounded(), unbounded());
    spawn("machine", move || follow(machine, interval, &ordered, &tell))?;
    let screen = SharedScreen::new(Screen::open(console, !options.no_mouse)?);
    let deadline = options.duration.map_or_else(never, after);
    let mut chooser = Chooser { screen, console, top: Top::default(), orders, listings, deadline };
    chooser.top.listing = chooser.listings.recv().unwrap_or_default();
    while let Some(pick) = chooser.choose()? {
        let _ = chooser.orders.send(Order::Rest);
        let output = Box::new(Tui::from_list(&chooser.screen, console));
        let outcome = match pick {
            Pick::Workload(it) => watch(WatchArgs::with_defaults(it), output, options, console),
            Pick::Process(pid) => {
                target(pid, options).and_then(|it| it.watch(Format::Tui, output, options, console))
            }
        };
        // One that could not be opened has left the screen as it was.
        if !chooser.screen.has_gone_back.take() && chooser.screen.screen.borrow().has_left() {
            return outcome;
        }
        chooser.top.complaint = outcome.err().map(|it| it.to_string());
    }
    Ok(())
}

/// Of several clusters in one process, the oldest.
fn target(pid: u32, options: &Options) -> Result<Target, Error> {
    match Survey::of_process(pid)
        .programs
        .into_iter()
        .find(|it| it.pid == Some(pid) && it.frame.is_some())
    {
        Some(program) => Ok(Target::Publisher(Box::new(program))),
        None => Target::process(pid, options),
    }
}

/// Reading can block on a process that is stuck in the kernel, so it has a thread of its own.
fn follow(
    mut machine: Machine,
    interval: Duration,
    orders: &Receiver<Order>,
    tell: &Sender<Listing>,
) {
    let (mut selected, mut rest) = (None, FIRST_INTERVAL);
    while tell.send(machine.read(selected)).is_ok() {
        let mut due = Some(Instant::now() + rest);
        rest = interval.min(rest * 2);
        loop {
            match due
                .map_or_else(|| orders.recv().map_err(Into::into), |due| orders.recv_deadline(due))
            {
                Ok(Order::Select(pid)) => (selected, due) = (pid, due.or(Some(Instant::now()))),
                Ok(Order::Rest) => {
                    machine.rest();
                    (due, rest) = (None, FIRST_INTERVAL);
                }
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }
}

impl Chooser<'_> {
    /// `None` if the user leaves.
    fn choose(&mut self) -> Result<Option<Pick>, Error> {
        let mut workloads: Option<Picker> = None;
        loop {
            self.screen.screen.borrow_mut().draw(|buffer| match &mut workloads {
                Some(picker) => picker.draw(buffer),
                None => self.top.draw(buffer),
            });
            let _ = self.orders.send(Order::Select(self.top.selected()));
            let Some(input) = self.next_input()? else { return Ok(None) };
            let Some(input) = input else { continue };
            match &mut workloads {
                Some(picker) => match picker.input(&input) {
                    Some(PickerResult::Choice(index)) => {
                        return Ok(Some(Pick::Workload(&WORKLOADS[index])));
                    }
                    Some(PickerResult::Quit) => return Ok(None),
                    Some(PickerResult::Back) => workloads = None,
                    None => {}
                },
                None => match self.top.input(&input) {
                    Some(TopResult::Open(pid)) => return Ok(Some(Pick::Process(pid))),
                    Some(TopResult::Quit) => return Ok(None),
                    Some(TopResult::Workloads) => {
                        workloads = Some(Picker::new(WORKLOADS.iter().map(choice).collect()))
                    }
                    None => {}
                },
            }
        }
    }

    /// `None` at the end, and `Some(None)` if there is only something new to draw.
    fn next_input(&mut self) -> Result<Option<Option<Input>>, Error> {
        select_biased! {
            recv(self.deadline) -> _ => Ok(None),
            recv(self.console.events()) -> event => match event.unwrap_or(ConsoleEvent::Quit) {
                ConsoleEvent::Quit => {
                    self.console.stop_waiting_for_readers();
                    Ok(None)
                }
                ConsoleEvent::Failed(error) => Err(error),
                ConsoleEvent::Terminal(event) => Ok(Some(self.screen.screen.borrow_mut().handle(event))),
                ConsoleEvent::Dump => Ok(Some(None)),
            },
            recv(self.listings) -> listing => {
                self.top.listing = listing.map_err(|_| Error::Failed("the list of processes has stopped".to_owned()))?;
                Ok(Some(None))
            }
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
