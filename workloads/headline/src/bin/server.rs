//! One axum router on `sparktop` or `tokio`, with two workers, for `scripts/serving.py`. It prints its address.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use axum::serve::ListenerExt;

async fn one_in_a_thousand_blocks() -> &'static str {
    static REQUESTS: AtomicU64 = AtomicU64::new(1);
    if !REQUESTS.fetch_add(1, Relaxed).is_multiple_of(1000) {
        return "quick";
    }
    std::thread::sleep(Duration::from_millis(200));
    "slow"
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let router = Router::new()
        .route("/users/{id}", get(async |Path(id): Path<u32>| format!("user {id}")))
        .route("/mixed", get(one_in_a_thousand_blocks));
    if std::env::args().nth(1).as_deref() == Some("tokio") {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        return Ok(runtime.block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
            println!("{}", listener.local_addr()?);
            axum::serve(
                listener.tap_io(|stream| _ = stream.set_nodelay(true)),
                router.with_state(()),
            )
            .await
        })?);
    }
    let cluster = sparktop::Cluster::builder().processors(2).build()?;
    let frames = cluster.subscribe();
    std::thread::spawn(move || frames.iter().count());
    Ok(cluster.block_on(async {
        let listener = sparktop::net::TcpListener::bind("127.0.0.1:0").await?;
        println!("{}", listener.local_addr()?);
        sparktop::hyper::serve(listener, router).await
    })?)
}
