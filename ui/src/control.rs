//! What the user asks of a session or a replay, and the place in a recording that this moves.

use std::ops::RangeInclusive;
use std::time::Duration;

use sparktop_tools::sources::recording::FrameCache;

/// The speeds that `--speed` accepts.
pub const SPEEDS: RangeInclusive<f64> = 0.01..=10_000.0;
/// Those that `+` and `-` step through.
const STEPS: [f64; 11] = [0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 60.0, 600.0, 3600.0];

/// What the user asks of the session through an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// Also ends a program that we started.
    Quit,
    /// Leaves the dashboard, and waits for that program.
    Leave,
    /// To the list of processes.
    Back,
    Dump,
    Interval(Duration),
    NextSource,
    /// Only in a replay.
    Play(PlaybackControl),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlaybackControl {
    Pause,
    /// By so many frames, and pauses.
    Step(isize),
    /// By so many hundredths of the recording.
    Skip(i8),
    /// To the first of so many parts of the recording.
    Jump(u16, u16),
    /// To a time of the source, and pauses.
    To(u64),
    SpeedUp,
    SlowDown,
}

/// All times are the source's own.
#[derive(Clone, Copy, Debug, Default)]
pub struct Playback {
    pub start_ns: u64,
    pub now_ns: u64,
    /// As far as the recording has been read.
    pub end_ns: u64,
    pub speed: f64,
    pub paused: bool,
    pub loading: bool,
}

impl Playback {
    pub fn has_ended(&self) -> bool {
        !self.loading && self.now_ns == self.end_ns
    }

    pub fn advance(&mut self, passed: Duration) {
        if !self.paused {
            self.go_to(self.now_ns.saturating_add((passed.as_nanos() as f64 * self.speed) as u64));
        }
    }

    pub fn obey(&mut self, control: PlaybackControl, cache: &FrameCache) {
        let length = i128::from(self.end_ns - self.start_ns);
        let beyond = |from: u64, by: i128| (i128::from(from) + by).clamp(0, u64::MAX.into()) as u64;
        match control {
            PlaybackControl::Pause if self.has_ended() => {
                (self.now_ns, self.paused) = (self.start_ns, false)
            }
            PlaybackControl::Pause => self.paused = !self.paused,
            PlaybackControl::Step(frames) => {
                self.paused = true;
                self.go_to(
                    cache.elapsed_ns(cache.index_at(self.now_ns).saturating_add_signed(frames)),
                );
            }
            PlaybackControl::Skip(by) => {
                self.go_to(beyond(self.now_ns, length * i128::from(by) / 100))
            }
            PlaybackControl::Jump(part, parts) => {
                self.go_to(beyond(
                    self.start_ns,
                    length * i128::from(part) / i128::from(parts.max(1)),
                ));
            }
            PlaybackControl::To(ns) => {
                self.paused = true;
                self.go_to(ns);
            }
            PlaybackControl::SpeedUp => {
                self.speed = STEPS.into_iter().find(|&it| it > self.speed).unwrap_or(self.speed);
            }
            PlaybackControl::SlowDown => {
                self.speed = STEPS.into_iter().rfind(|&it| it < self.speed).unwrap_or(self.speed);
            }
        }
    }

    fn go_to(&mut self, ns: u64) {
        self.now_ns = ns.clamp(self.start_ns, self.end_ns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_place_follows_time_and_controls_and_stays_within_the_recording() {
        let mut playback = Playback {
            start_ns: 100,
            now_ns: 100,
            end_ns: 1100,
            speed: 1.0,
            ..Playback::default()
        };
        for (control, now_ns) in [
            (PlaybackControl::SpeedUp, 120),
            (PlaybackControl::Pause, 120),
            (PlaybackControl::Skip(-5), 100),
            (PlaybackControl::Jump(1, 2), 600),
            (PlaybackControl::Skip(100), 1100),
            (PlaybackControl::Pause, 120),
        ] {
            playback.obey(control, &FrameCache::default());
            playback.advance(Duration::from_nanos(10));
            assert_eq!(playback.now_ns, now_ns, "{control:?}");
        }
    }
}
