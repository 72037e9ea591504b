//! Streams of frames that a slow or dead reader can neither block nor make grow.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};

use crossbeam_channel::{Receiver, Sender, TrySendError};
use slab::Slab;
use sparktop_model::frame::Frame;

use crate::fork::Origin;
use crate::lock::Unpoisoned;

/// How many frames wait for a reader before the oldest is dropped.
const BACKLOG: usize = 16;

/// A cluster's frames, one per tally interval. It derefs to a crossbeam [`Receiver`].
///
/// The stream is bounded: a reader that falls behind loses the oldest frames, never the newest.
/// After the cluster's last frame the channel disconnects. Dropping this ends the subscription.
pub struct Subscription {
    frames: Receiver<Arc<Frame>>,
    registration: Option<(Weak<Mutex<Readers>>, usize)>,
    origin: Origin,
}

impl Deref for Subscription {
    type Target = Receiver<Arc<Frame>>;

    #[track_caller]
    fn deref(&self) -> &Self::Target {
        self.origin.refuse_if_inherited("cluster");
        &self.frames
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Some((readers, key)) = &self.registration
            && !self.origin.is_inherited()
            && let Some(readers) = readers.upgrade()
        {
            readers.lock().unpoisoned().channels.try_remove(*key);
        }
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").field("waiting", &self.frames.len()).finish()
    }
}

/// The sending side of every subscription to one source.
#[derive(Default)]
pub(crate) struct Broadcast(Arc<Mutex<Readers>>);

#[derive(Default)]
struct Readers {
    channels: Slab<Channel>,
    last: Option<Arc<Frame>>,
}

struct Channel {
    sender: Sender<Arc<Frame>>,
    /// Our own end, through which the oldest frame is dropped.
    receiver: Receiver<Arc<Frame>>,
}

impl Channel {
    fn send(&self, mut frame: Arc<Frame>) {
        while let Err(TrySendError::Full(refused)) = self.sender.try_send(frame) {
            let _ = self.receiver.try_recv();
            frame = refused;
        }
    }
}

impl Broadcast {
    pub(crate) fn subscribe(&self) -> Subscription {
        let (sender, frames) = crossbeam_channel::bounded(BACKLOG);
        let channel = Channel { sender, receiver: frames.clone() };
        let mut readers = self.0.lock().unpoisoned();
        let registration = match &readers.last {
            Some(last) => {
                channel.send(Arc::clone(last));
                None
            }
            None => Some((Arc::downgrade(&self.0), readers.channels.insert(channel))),
        };
        Subscription { frames, registration, origin: Origin::here() }
    }

    pub(crate) fn has_readers(&self) -> bool {
        !self.0.lock().unpoisoned().channels.is_empty()
    }

    /// Gives every reader the frame. Nothing follows a frame that is marked as the last.
    pub(crate) fn send(&self, frame: &Arc<Frame>) {
        let mut readers = self.0.lock().unpoisoned();
        for (_, channel) in &readers.channels {
            channel.send(Arc::clone(frame));
        }
        if frame.last {
            readers.channels.clear();
            readers.last = Some(Arc::clone(frame));
        }
    }
}

#[cfg(test)]
mod tests {
    use sparktop_model::frame::FrameData;

    use super::*;

    fn frame(seq: u64, last: bool) -> Arc<Frame> {
        Arc::new(Frame::from(FrameData { seq, last, ..FrameData::empty(Arc::default()) }))
    }

    #[test]
    fn a_stalled_reader_keeps_the_newest_frames_and_the_last() {
        let broadcast = Broadcast::default();
        let stalled = broadcast.subscribe();
        (0..=100).for_each(|seq| broadcast.send(&frame(seq, seq == 100)));
        let seen: Vec<u64> = stalled.iter().map(|frame| frame.seq).collect();
        assert_eq!(seen, Vec::from_iter(85..=100));

        let late: Vec<u64> = broadcast.subscribe().iter().map(|frame| frame.seq).collect();
        assert_eq!(late, [100]);
    }

    #[test]
    fn dropping_a_subscription_unregisters_it() {
        let broadcast = Broadcast::default();
        let subscription = broadcast.subscribe();
        assert!(broadcast.has_readers());
        drop(subscription);
        assert!(!broadcast.has_readers());
    }
}
