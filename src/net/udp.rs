//! UDP sockets.

use std::io;
use std::net::{self, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::address::{self, ToSocketAddrs, lookup_host};
use crate::runtime::Direction::{Read, Write};
use crate::runtime::{Done, Registration};

/// A UDP socket. Any number of tasks may use it at once. What does not fit in a buffer is lost.
pub struct UdpSocket {
    registration: Registration,
    socket: net::UdpSocket,
}

socket!(UdpSocket, net::UdpSocket);

fn received((bytes, sender): (usize, SocketAddr)) -> Done<(usize, SocketAddr)> {
    Done { bytes, ..Done::without_bytes((bytes, sender)) }
}

impl UdpSocket {
    /// Takes the first of the addresses that can be had. Port 0 picks a free one.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        Self::register(address::with_any(address, mio::net::UdpSocket::bind).await?.into())
    }

    /// Sets the peer for [`send`](Self::send), and shuts out all others.
    pub async fn connect(&self, address: impl ToSocketAddrs) -> io::Result<()> {
        address::with_any(address, |it| self.socket.connect(it)).await
    }

    /// Sends one datagram to the peer.
    pub async fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        self.registration.run(Write, || self.socket.send(bytes).map(Done::moved)).await
    }

    /// Sends one datagram to the first of the addresses.
    pub async fn send_to(&self, bytes: &[u8], address: impl ToSocketAddrs) -> io::Result<usize> {
        let address = lookup_host(address).await?.next().ok_or_else(address::no_address)?;
        self.registration.run(Write, || self.socket.send_to(bytes, address).map(Done::moved)).await
    }

    /// Waits for a datagram.
    pub async fn recv(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.registration.run(Read, || self.socket.recv(buffer).map(Done::moved)).await
    }

    /// Waits for a datagram, and says who sent it.
    pub async fn recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.registration.run(Read, || self.socket.recv_from(buffer).map(received)).await
    }

    /// The same, but leaves it to be received again.
    pub async fn peek_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.registration.run(Read, || self.socket.peek_from(buffer).map(Done::without_bytes)).await
    }

    readiness!();

    /// Sends to the peer, or fails with `WouldBlock`.
    pub fn try_send(&self, bytes: &[u8]) -> io::Result<usize> {
        self.registration.try_now(Write, || self.socket.send(bytes).map(Done::moved))
    }

    /// Sends to `address`, or fails with `WouldBlock`.
    pub fn try_send_to(&self, bytes: &[u8], address: SocketAddr) -> io::Result<usize> {
        self.registration.try_now(Write, || self.socket.send_to(bytes, address).map(Done::moved))
    }

    /// Takes a datagram, or fails with `WouldBlock`.
    pub fn try_recv(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.registration.try_now(Read, || self.socket.recv(buffer).map(Done::moved))
    }

    /// The same, and says who sent it.
    pub fn try_recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.registration.try_now(Read, || self.socket.recv_from(buffer).map(received))
    }

    /// Receives what is sent to a group, on the interface with this address.
    pub fn join_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.socket.join_multicast_v4(&group, &interface)
    }

    /// Undoes [`Self::join_multicast_v4`].
    pub fn leave_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.socket.leave_multicast_v4(&group, &interface)
    }

    forward! {
        local_addr() -> SocketAddr;
        peer_addr() -> SocketAddr;
        broadcast() -> bool;
        set_broadcast(on: bool) -> ();
        ttl() -> u32;
        set_ttl(ttl: u32) -> ();
        join_multicast_v6(group: &Ipv6Addr, interface: u32) -> ();
        leave_multicast_v6(group: &Ipv6Addr, interface: u32) -> ();
        multicast_loop_v4() -> bool;
        set_multicast_loop_v4(on: bool) -> ();
        multicast_loop_v6() -> bool;
        set_multicast_loop_v6(on: bool) -> ();
        multicast_ttl_v4() -> u32;
        set_multicast_ttl_v4(ttl: u32) -> ();
    }
}
