//! A noticeboard: `PUT /notes/{name}` posts a note, and `GET` waits up to a second for one. Notes expire.

pub mod client;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use hyper_util::rt::TokioIo;
use sparktop::hyper::serve;
use sparktop::net::TcpListener;
use sparktop::time::{Duration, Instant, interval, timeout};
use sparktop::{spawn, spawn_blocking};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

const PATIENCE: Duration = Duration::from_secs(1);
const LIFETIME: Duration = Duration::from_secs(60);

type Notes = watch::Sender<HashMap<String, (String, Instant)>>;

/// Serves until `stop` ends and the requests in progress have been answered.
pub async fn run(
    listener: TcpListener,
    tls: Option<ServerConfig>,
    stop: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let notes = Notes::default();
    spawn(expire(notes.clone()));
    let router =
        Router::new().route("/notes/{name}", get(read).put(write)).route("/digest", post(digest));
    let server = serve(listener, router.with_state(notes)).with_graceful_shutdown(stop);
    let Some(mut tls) = tls else { return server.await };
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let acceptor = TlsAcceptor::from(Arc::new(tls));
    server
        .with_handshake(move |stream| {
            let accepting = acceptor.accept(stream);
            async { accepting.await.map(TokioIo::new) }
        })
        .await
}

async fn write(State(notes): State<Notes>, Path(name): Path<String>, text: String) {
    notes.send_modify(|notes| _ = notes.insert(name, (text, Instant::now())));
}

async fn read(State(notes): State<Notes>, Path(name): Path<String>) -> Result<String, StatusCode> {
    match timeout(PATIENCE, notes.subscribe().wait_for(|notes| notes.contains_key(&name))).await {
        Ok(Ok(notes)) => Ok(notes[&name].0.clone()),
        _ => Err(StatusCode::NOT_FOUND),
    }
}

/// Slow on purpose, as a password's hash is.
async fn digest(text: String) -> Result<String, StatusCode> {
    let stretch = move || {
        let mut hasher = DefaultHasher::new();
        (0..100_000).for_each(|_| text.hash(&mut hasher));
        format!("{:016x}", hasher.finish())
    };
    spawn_blocking(stretch).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

async fn expire(notes: Notes) {
    let mut ticks = interval(LIFETIME / 10);
    loop {
        ticks.tick().await;
        notes.send_modify(|notes| notes.retain(|_, (_, posted)| posted.elapsed() < LIFETIME));
    }
}
