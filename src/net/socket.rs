//! What every kind of socket has. Each is a `registration` and then a std `socket`, dropped in that order.

/// Methods that only call std's of the same name.
macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[doc = concat!("As std's `", stringify!($name), "`.")]
        pub fn $name(&self, $($argument: $type),*) -> std::io::Result<$result> {
            self.socket.$name($($argument),*)
        }
    )*};
}

macro_rules! socket {
    ($name:ident, $std:ty $(, $field:ident)*) => {
        impl $name {
            /// Hands a socket to the current cluster, and makes it non-blocking. It fails outside a cluster.
            pub fn from_std(socket: $std) -> std::io::Result<Self> {
                socket.set_nonblocking(true)?;
                Self::register(socket)
            }

            fn register(socket: $std) -> std::io::Result<Self> {
                let registration = crate::runtime::Registration::new(&socket)?;
                Ok(Self { registration, socket $(, $field: Default::default())* })
            }

            /// Takes the socket back. It stays non-blocking.
            pub fn into_std(self) -> std::io::Result<$std> {
                Ok(self.socket)
            }

            forward! { take_error() -> Option<std::io::Error>; }
        }

        impl TryFrom<$std> for $name {
            type Error = std::io::Error;

            fn try_from(socket: $std) -> std::io::Result<Self> {
                Self::from_std(socket)
            }
        }

        impl std::os::fd::AsFd for $name {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                self.socket.as_fd()
            }
        }

        impl std::os::fd::AsRawFd for $name {
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                self.socket.as_raw_fd()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.socket.fmt(f)
            }
        }
    };
}

macro_rules! readiness {
    () => {
        /// Waits until a `try_` call that reads may succeed. It can still fail with `WouldBlock`.
        pub async fn readable(&self) -> std::io::Result<()> {
            self.registration.ready(crate::runtime::Direction::Read).await
        }

        /// Waits until a `try_` call that writes may succeed. It can still fail with `WouldBlock`.
        pub async fn writable(&self) -> std::io::Result<()> {
            self.registration.ready(crate::runtime::Direction::Write).await
        }
    };
}
