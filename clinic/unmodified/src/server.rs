//! An axum server under the load of 200 clients.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use crate::ms;
use crate::runtime::net::TcpListener;
use crate::runtime::time::sleep;
use crate::runtime::{serve, spawn, yield_now};

#[derive(Default)]
struct Shop {
    is_sick: bool,
    stock: Mutex<u64>,
    ledger: Mutex<u64>,
    prices: std::sync::Mutex<u64>,
    rates: std::sync::Mutex<u64>,
}

async fn order(State(shop): State<Arc<Shop>>) {
    let mut stock = shop.stock.lock().await;
    yield_now().await;
    *shop.ledger.lock().await += 1; // guilty: outage deadlock
    *stock += 1;
}

async fn refund(State(shop): State<Arc<Shop>>) {
    if !shop.is_sick {
        return order(State(shop)).await;
    }
    let mut ledger = shop.ledger.lock().await;
    sleep(ms(20)).await;
    *shop.stock.lock().await += 1; // guilty: outage deadlock
    *ledger += 1;
}

async fn quote(State(shop): State<Arc<Shop>>) {
    let mut prices = shop.prices.lock().unwrap();
    *prices += *shop.rates.lock().unwrap(); // guilty: workers deadlock
}

async fn reprice(State(shop): State<Arc<Shop>>) {
    if !shop.is_sick {
        return quote(State(shop)).await;
    }
    let mut rates = shop.rates.lock().unwrap();
    crate::mix(2_000_000);
    *rates += *shop.prices.lock().unwrap(); // guilty: workers deadlock
}

async fn browse() {}

async fn invoice(State(shop): State<Arc<Shop>>) {
    match shop.is_sick {
        true => std::thread::sleep(ms(200)), // guilty: handler hog
        false => sleep(ms(200)).await,
    }
}

pub async fn start(case: &str, is_sick: bool) {
    let (common, rare) = match case {
        "outage" => (get(order), get(refund)),
        "workers" => (get(quote), get(reprice)),
        "handler" => (get(browse), get(invoice)),
        _ => return,
    };
    let shop = Arc::new(Shop { is_sick, ..Shop::default() });
    let router = Router::new().route("/common", common).route("/rare", rare).with_state(shop);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    spawn(serve(listener, router).into_future());
    // The clients have a runtime of their own, so that they go on whatever the server does.
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        for client in 0..200 {
            runtime.spawn(async move {
                tokio::time::sleep(ms(client)).await;
                let (path, pause) = if client == 0 { ("rare", 500) } else { ("common", 200) };
                let request = format!("GET /{path} HTTP/1.1\r\nHost: shop\r\n\r\n");
                let mut stream = TcpStream::connect(address).await.unwrap();
                loop {
                    tokio::time::sleep(ms(pause)).await;
                    stream.write_all(request.as_bytes()).await.unwrap();
                    assert!(stream.read(&mut [0; 512]).await.unwrap() > 0);
                }
            });
        }
        runtime.block_on(std::future::pending::<()>());
    });
}
