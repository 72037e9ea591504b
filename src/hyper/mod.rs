//! hyper and axum on a cluster: [`serve()`] for a router, and the [`Executor`] and [`Timer`] for any other use.

mod labels;
mod serve;

use std::pin::Pin;
use std::time::{Duration, Instant};

pub use serve::{Listener, Serve, serve};

use crate::time::{self, Sleep};

/// Spawns hyper's own tasks on the current cluster.
#[derive(Clone, Copy, Debug, Default)]
pub struct Executor;

impl<F: Future<Output: Send + 'static> + Send + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, future: F) {
        crate::spawn(future);
    }
}

/// Gives hyper the current cluster's timers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timer;

impl hyper::rt::Sleep for Sleep {}

impl hyper::rt::Timer for Timer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn hyper::rt::Sleep>> {
        Box::pin(time::sleep(duration))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn hyper::rt::Sleep>> {
        Box::pin(time::sleep_until(deadline))
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn hyper::rt::Sleep>>, deadline: Instant) {
        match sleep.as_mut().downcast_mut_pin::<Sleep>() {
            Some(ours) => ours.reset(deadline),
            None => *sleep = self.sleep_until(deadline),
        }
    }
}
