//! Addresses and host names. A name is looked up on the blocking pool.

use std::io;
use std::net::{self, IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use crate::runtime::{is_in_a_cluster, spawn_blocking};

/// What std's trait of this name takes: an address, several, or a host and a port.
pub trait ToSocketAddrs: Sealed {}

impl<T: Sealed + ?Sized> ToSocketAddrs for T {}

pub trait Sealed {
    fn target(&self) -> Target;
}

pub enum Target {
    Known(Vec<SocketAddr>),
    HostAndPort(String),
    Host(String, u16),
}

macro_rules! known {
    ($($type:ty),*) => {$(
        impl Sealed for $type {
            fn target(&self) -> Target {
                Target::Known(vec![SocketAddr::from(*self)])
            }
        }
    )*};
}

known!(SocketAddr, SocketAddrV4, SocketAddrV6, (IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16));

impl Sealed for [SocketAddr] {
    fn target(&self) -> Target {
        Target::Known(self.to_vec())
    }
}

impl Sealed for str {
    fn target(&self) -> Target {
        self.parse()
            .map_or_else(|_| Target::HostAndPort(self.to_owned()), |it: SocketAddr| it.target())
    }
}

impl Sealed for String {
    fn target(&self) -> Target {
        self.as_str().target()
    }
}

impl Sealed for (&str, u16) {
    fn target(&self) -> Target {
        self.0.parse().map_or_else(
            |_| Target::Host(self.0.to_owned(), self.1),
            |it: IpAddr| (it, self.1).target(),
        )
    }
}

impl Sealed for (String, u16) {
    fn target(&self) -> Target {
        (self.0.as_str(), self.1).target()
    }
}

impl<T: Sealed + ?Sized> Sealed for &T {
    fn target(&self) -> Target {
        T::target(self)
    }
}

/// The addresses of a host. A name holds no processor while it is looked up.
pub async fn lookup_host(host: impl ToSocketAddrs) -> io::Result<impl Iterator<Item = SocketAddr>> {
    match host.target() {
        Target::Known(addresses) => Ok(addresses.into_iter()),
        _ if !is_in_a_cluster() => {
            Err(io::Error::other("a host name is looked up only in a running sparktop cluster"))
        }
        Target::HostAndPort(both) => {
            spawn_blocking(move || net::ToSocketAddrs::to_socket_addrs(&both)).await?
        }
        Target::Host(host, port) => {
            spawn_blocking(move || net::ToSocketAddrs::to_socket_addrs(&(host, port))).await?
        }
    }
}

pub(super) fn no_address() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "the host has no address")
}

/// Tries each address in turn, and gives the first success or the last error.
pub(super) async fn with_any<T>(
    host: impl ToSocketAddrs,
    mut attempt: impl FnMut(SocketAddr) -> io::Result<T>,
) -> io::Result<T> {
    let mut outcome = Err(no_address());
    for address in lookup_host(host).await? {
        outcome = outcome.or_else(|_| attempt(address));
    }
    outcome
}
