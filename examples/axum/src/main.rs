//! A small shop that is slow. `docs/tokio.md` finds out why.
//!
//! It listens on loopback, on a free port that it prints. With `--load` it is its own customer.

mod load;

use std::error::Error;
use std::time::Duration;

use axum::Router;
use axum::extract::{MatchedPath, Path, Request};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::runtime::Handle;

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<(), Box<dyn Error>> {
    let _guard = sparktop::tokio::watch(&Handle::current())?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("listening on http://{}", listener.local_addr()?);
    if std::env::args().any(|argument| argument == "--load") {
        load::start(listener.local_addr()?);
    }
    Ok(axum::serve(listener, shop()).await?)
}

fn shop() -> Router {
    Router::new()
        .route("/health", get(async || "ok"))
        .route("/products/{id}", get(product))
        .route("/search", get(search))
        .route("/invoices/{id}", get(invoice))
        .route_layer(middleware::from_fn(label_by_route))
}

/// The route's pattern is the label. With the path itself, each id would be a label of its own.
async fn label_by_route(route: MatchedPath, request: Request, next: Next) -> Response {
    sparktop::label(format!("{} {}", request.method(), route.as_str()), next.run(request)).await
}

async fn product(Path(id): Path<u32>) -> String {
    tokio::time::sleep(Duration::from_millis(2)).await;
    format!("product {id}")
}

/// The slowest to answer, but it waits without holding a worker.
async fn search() -> &'static str {
    tokio::time::sleep(Duration::from_millis(500)).await;
    "no matches"
}

/// The fault. The sleep stands for any blocking call, which belongs in `spawn_blocking`.
async fn invoice(Path(id): Path<u32>) -> String {
    std::thread::sleep(Duration::from_millis(300));
    format!("invoice {id}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn under_load_the_frames_name_the_route_that_blocks() {
        let watch = sparktop::tokio::watch(&Handle::current()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        load::start(listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, shop()).into_future());

        for _ in 0..3000 {
            let frame = serde_json::to_value(watch.snapshot()).unwrap();
            let [rows, sites] = ["processors", "sites"].map(|key| frame[key].as_array().unwrap());
            let is_held = rows.iter().any(|row| {
                row["site"] == "GET /invoices/{id}"
                    && row["held_ns"].is_u64()
                    && row["os_state"] == "sleeping"
            });
            let all_ran = sites.iter().filter(|site| site["timed_runs"] != 0).count() == 4;
            if is_held && all_ran {
                assert_eq!(sites[0]["site"], "GET /invoices/{id}");
                assert!(sites[0]["longest_run_ns"].as_u64() >= Some(300_000_000));
                return;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        panic!("no worker was held by the invoices:\n{}", watch.snapshot());
    }
}
