//! The accept loop of an axum server.

use std::cell::RefCell;
use std::future::{self, poll_fn};
use std::io;
use std::net::SocketAddr;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::body::Incoming;
use hyper::rt::{Read, Write};
use hyper::service::service_fn;
use hyper_util::server::conn::auto;
use tokio::sync::watch;
use tower_service::Service;

use super::Executor;
use super::labels::LabelLayer;
use crate::net::{TcpListener, TcpStream, UnixListener, UnixStream, unix};
use crate::time::{sleep, timeout};

/// A client that says nothing must not keep a descriptor for ever.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(30);
/// After an error that is not one connection's own.
const ERROR_PAUSE: Duration = Duration::from_millis(20);

type Boxed<T> = Pin<Box<dyn Future<Output = T> + Send>>;
type Handshake<S, I> = Arc<dyn Fn(S) -> Boxed<io::Result<I>> + Send + Sync>;

/// Where [`serve()`] gets its connections.
pub trait Listener: Send + Sync + 'static {
    /// One connection.
    type Stream: Send + 'static;
    /// What handlers get as `ConnectInfo`.
    type Addr: Clone + Send + Sync + 'static;

    /// Waits for a connection. Its future may be dropped.
    fn accept(&self) -> impl Future<Output = io::Result<(Self::Stream, Self::Addr)>> + Send;
}

impl Listener for TcpListener {
    type Stream = TcpStream;
    type Addr = SocketAddr;

    async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        let (stream, peer) = self.accept().await?;
        // hyper gathers its writes itself. It fails only on a connection that has been reset.
        let _ = stream.set_nodelay(true);
        Ok((stream, peer))
    }
}

impl Listener for UnixListener {
    type Stream = UnixStream;
    type Addr = unix::SocketAddr;

    fn accept(&self) -> impl Future<Output = io::Result<(UnixStream, unix::SocketAddr)>> + Send {
        self.accept()
    }
}

/// Serves `router` with HTTP/1 and HTTP/2, as `axum::serve` does on Tokio. Each connection is a task, and each
/// request has its route as its [label](crate::label), such as `GET /users/{id}`.
///
/// ```no_run
/// use axum::{Router, routing::get};
///
/// sparktop::Cluster::builder().build()?.block_on(async {
///     let listener = sparktop::net::TcpListener::bind("127.0.0.1:3000").await?;
///     sparktop::hyper::serve(listener, Router::new().route("/", get(async || "hello"))).await
/// })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[track_caller]
pub fn serve<L: Listener>(listener: L, router: Router) -> Serve<L, L::Stream> {
    let handshake: Handshake<_, _> = Arc::new(|stream| Box::pin(future::ready(Ok(stream))));
    let options = Options {
        router,
        signal: Box::pin(future::pending()),
        has_connect_info: false,
        site: Location::caller(),
    };
    Serve { listener, handshake, options }
}

/// A server, which runs when it is awaited. It outlasts a lack of descriptors, and ends with an error only if
/// its listener is of no more use.
#[must_use = "a server does nothing unless it is awaited"]
pub struct Serve<L: Listener, I> {
    listener: L,
    handshake: Handshake<L::Stream, I>,
    options: Options,
}

struct Options {
    router: Router,
    signal: Boxed<()>,
    has_connect_info: bool,
    site: &'static Location<'static>,
}

impl<L: Listener, I> Serve<L, I> {
    /// When `signal` ends, it takes no more connections, lets requests in progress finish, and then ends.
    pub fn with_graceful_shutdown(
        mut self,
        signal: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        self.options.signal = Box::pin(signal);
        self
    }

    /// Lets handlers extract axum's `ConnectInfo`, with the peer's address.
    pub fn with_connect_info(mut self) -> Self {
        self.options.has_connect_info = true;
        self
    }

    /// Wraps each connection, as for TLS. It runs in the connection's own task, and has 30 s.
    pub fn with_handshake<J, F>(
        self,
        handshake: impl Fn(L::Stream) -> F + Send + Sync + 'static,
    ) -> Serve<L, J>
    where
        F: Future<Output = io::Result<J>> + Send + 'static,
    {
        let handshake: Handshake<_, _> = Arc::new(move |stream| {
            let limited = timeout(HANDSHAKE_LIMIT, handshake(stream));
            Box::pin(async { limited.await? })
        });
        Serve { listener: self.listener, handshake, options: self.options }
    }
}

impl<L: Listener, I: Read + Write + Unpin + Send + 'static> IntoFuture for Serve<L, I> {
    type Output = io::Result<()>;
    type IntoFuture = Boxed<io::Result<()>>;

    fn into_future(self) -> Self::IntoFuture {
        // As a task, a connection is accepted by the processor that learns of it, and not by `block_on`'s thread.
        Box::pin(async {
            AbortOnDrop(crate::runtime::spawn_at(self.options.site, self.run())).join().await
        })
    }
}

struct AbortOnDrop(crate::JoinHandle<io::Result<()>>);

impl AbortOnDrop {
    async fn join(mut self) -> io::Result<()> {
        match (&mut self.0).await {
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            ended => ended?,
        }
    }
}

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl<L: Listener, I: Read + Write + Unpin + Send + 'static> Serve<L, I> {
    async fn run(self) -> io::Result<()> {
        let Self {
            listener,
            handshake,
            options: Options { router, mut signal, has_connect_info, site },
        } = self;
        // Otherwise axum would build each handler's route anew for every request.
        let router = router.layer(LabelLayer).with_state(());
        let mut builder = auto::Builder::new(Executor);
        builder.http2().enable_connect_protocol();
        let (builder, closing) = (Arc::new(builder), watch::Sender::new(false));
        while let Some(accepted) = unless(signal.as_mut(), pin!(listener.accept())).await {
            match accepted {
                Ok((stream, peer)) => {
                    let peer = has_connect_info.then_some(ConnectInfo(peer));
                    let connection = connection(
                        handshake(stream),
                        Arc::clone(&builder),
                        router.clone(),
                        peer,
                        closing.subscribe(),
                    );
                    crate::runtime::spawn_at(site, connection);
                }
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::InvalidInput | io::ErrorKind::Other
                    ) =>
                {
                    return Err(error);
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(_) => sleep(ERROR_PAUSE).await,
            }
        }
        drop(listener);
        closing.send_replace(true);
        closing.closed().await;
        Ok(())
    }
}

/// Its errors are the client's business.
async fn connection<I: Read + Write + Unpin + Send + 'static>(
    mut handshake: Boxed<io::Result<I>>,
    builder: Arc<auto::Builder<Executor>>,
    router: Router,
    peer: Option<ConnectInfo<impl Clone + Send + Sync + 'static>>,
    closing: watch::Receiver<bool>,
) {
    let (mut seen, mut is_registered) = (closing.clone(), false);
    let mut changed = pin!(seen.changed());
    // To poll `changed` takes a lock that connections share, and this task's waker never changes.
    // A server that is dropped leaves its connections to go on, as axum's does.
    let mut closed = poll_fn(|cx| {
        if !std::mem::replace(&mut is_registered, true) {
            let _ = changed.as_mut().poll(cx);
        }
        if closing.has_changed().unwrap_or(false) { Poll::Ready(()) } else { Poll::Pending }
    });
    let Some(Ok(stream)) = unless(Pin::new(&mut closed), handshake.as_mut()).await else { return };
    drop(handshake);
    // To clone it for each request would write to a count that all connections share.
    let router = RefCell::new(router);
    let service = service_fn(move |mut request: hyper::Request<Incoming>| {
        if let Some(peer) = &peer {
            request.extensions_mut().insert(peer.clone());
        }
        router.borrow_mut().call(request)
    });
    let mut serving = pin!(builder.serve_connection_with_upgrades(stream, service));
    if unless(Pin::new(&mut closed), serving.as_mut()).await.is_none() {
        serving.as_mut().graceful_shutdown();
        let _ = serving.await;
    }
}

/// `None` if `signal` ends first.
async fn unless<T>(
    mut signal: Pin<&mut (impl Future + ?Sized)>,
    mut work: Pin<&mut (impl Future<Output = T> + ?Sized)>,
) -> Option<T> {
    poll_fn(|cx| match signal.as_mut().poll(cx) {
        Poll::Ready(_) => Poll::Ready(None),
        Poll::Pending => work.as_mut().poll(cx).map(Some),
    })
    .await
}
