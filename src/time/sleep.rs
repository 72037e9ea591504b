//! Waiting for a moment.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use crate::runtime::Timer;

/// Waits until `duration` has passed, from now and not from the first poll.
#[inline]
pub fn sleep(duration: Duration) -> Sleep {
    sleep_until(after(Instant::now(), duration))
}

/// Waits until `deadline`.
#[inline]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep { timer: Timer::at(deadline) }
}

/// A time too far for the clock is as good as a century.
#[inline]
pub(super) fn after(start: Instant, duration: Duration) -> Instant {
    start + duration.min(Duration::from_hours(100 * 365 * 24))
}

/// The future of [`sleep`] and [`sleep_until`].
///
/// # Panics
/// If it is polled where no cluster runs, unless it was made in one that still does.
#[must_use = "futures do nothing unless they are awaited"]
pub struct Sleep {
    timer: Timer,
}

impl Sleep {
    /// When it ends.
    pub fn deadline(&self) -> Instant {
        self.timer.deadline()
    }

    /// Whether its deadline has passed.
    pub fn is_elapsed(&self) -> bool {
        self.timer.has_elapsed()
    }

    /// Gives it another deadline, also after it has ended.
    pub fn reset(mut self: Pin<&mut Self>, deadline: Instant) {
        self.timer.reset(deadline);
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.timer.poll(cx.waker())
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep").field("deadline", &self.deadline()).finish()
    }
}
