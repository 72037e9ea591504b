//! The kernel's poller, and the sockets in it.

use std::io;
use std::os::fd::RawFd;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Token};
use rustix::event::{PollFd, PollFlags, Timespec};
use slab::Slab;

use super::readiness::{Readiness, Waiter};
use crate::lock::Unpoisoned;

/// Of one look. The rest stay with the kernel, for whoever runs out of work next. Were one worker to take all, the
/// others would steal from it, run out together with it, and sleep while it looks again.
pub(crate) const MOST_EVENTS: usize = 24;
const INTERRUPT: Token = Token(usize::MAX);
#[cfg(target_os = "linux")]
const INTEREST: Interest = Interest::READABLE.add(Interest::WRITABLE).add(Interest::PRIORITY);
#[cfg(not(target_os = "linux"))]
const INTEREST: Interest = Interest::READABLE.add(Interest::WRITABLE);

pub(crate) struct Reactor {
    poller: Mutex<(mio::Poll, Events)>,
    registry: mio::Registry,
    /// By token, and `None` after shutdown. A late event for a token that is in use again is harmless:
    /// one call finds that it would block.
    sockets: Mutex<Option<Slab<Arc<Readiness>>>>,
}

/// The right to take events.
pub(crate) struct Poller<'a> {
    reactor: &'a Reactor,
    held: MutexGuard<'a, (mio::Poll, Events)>,
}

pub(super) fn shut_down_error() -> io::Error {
    io::Error::other("the sparktop cluster of this socket has shut down")
}

impl Reactor {
    /// With what ends a sleep in it.
    pub(super) fn new() -> io::Result<(Self, mio::Waker)> {
        let poll = mio::Poll::new()?;
        let (registry, interrupt) =
            (poll.registry().try_clone()?, mio::Waker::new(poll.registry(), INTERRUPT)?);
        let poller = Mutex::new((poll, Events::with_capacity(MOST_EVENTS)));
        Ok((Self { poller, registry, sockets: Mutex::new(Some(Slab::new())) }, interrupt))
    }

    /// `None` while another worker has it.
    #[inline]
    pub(crate) fn poller(&self) -> Option<Poller<'_>> {
        Some(Poller { reactor: self, held: self.poller.try_lock().ok()? })
    }

    pub(super) fn has_sockets(&self) -> bool {
        self.sockets.lock().unpoisoned().as_ref().is_some_and(|it| !it.is_empty())
    }

    /// A poller is itself readable while it has events.
    pub(super) fn has_events(&self) -> bool {
        let poller = &mut [PollFd::new(&self.registry, PollFlags::IN)];
        rustix::event::poll(poller, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
    }

    pub(super) fn register(&self, socket: RawFd) -> io::Result<(Token, Arc<Readiness>)> {
        let readiness = Arc::new(Readiness::new());
        let token = self
            .sockets
            .lock()
            .unpoisoned()
            .as_mut()
            .map(|it| Token(it.insert(Arc::clone(&readiness))));
        let token = token.ok_or_else(shut_down_error)?;
        self.registry
            .register(&mut SourceFd(&socket), token, INTEREST)
            .inspect_err(|_| self.forget(token))?;
        Ok((token, readiness))
    }

    /// To close the socket is not enough, if it has been duplicated.
    pub(super) fn deregister(&self, socket: RawFd, token: Token) {
        // It fails only if the socket is gone from the poller already.
        let _ = self.registry.deregister(&mut SourceFd(&socket));
        self.forget(token);
    }

    fn forget(&self, token: Token) {
        let _readiness = self.sockets.lock().unpoisoned().as_mut().map(|it| it.remove(token.0));
    }

    pub(super) fn close(&self) -> Vec<Waiter> {
        let (sockets, mut woken) = (self.sockets.lock().unpoisoned().take(), Vec::new());
        sockets.into_iter().flatten().for_each(|(_, it)| it.shut_down(&mut woken));
        woken
    }
}

impl Poller<'_> {
    /// Returns how many events of sockets it took.
    #[inline]
    pub(crate) fn poll(mut self, limit: Option<Duration>, woken: &mut Vec<Waiter>) -> u64 {
        let (poll, events) = &mut *self.held;
        // A signal ends it early, as anything may.
        if poll.poll(events, limit).is_err() || events.is_empty() {
            return 0;
        }
        let sockets = self.reactor.sockets.lock().unpoisoned();
        let known = events
            .iter()
            .filter_map(|event| Some((sockets.as_ref()?.get(event.token().0)?, event)));
        known.map(|(socket, event)| socket.take_event(event, woken)).count() as u64
    }
}
