//! All that differs between Tokio and sparktop.

#[cfg(feature = "sparktop")]
pub use sparktop::{hyper::serve, net, spawn, spawn_blocking, time, yield_now};
#[cfg(not(feature = "sparktop"))]
pub use {
    axum::serve,
    tokio::task::{spawn, spawn_blocking, yield_now},
    tokio::{net, time},
};

#[cfg(not(feature = "sparktop"))]
pub fn block_on(is_local: bool, future: impl Future<Output = ()>) {
    use tokio::runtime::Builder;

    let mut runtime =
        if is_local { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    runtime.worker_threads(2).enable_all().build().unwrap().block_on(future);
}

#[cfg(not(feature = "sparktop"))]
pub fn tasks_alive() -> u64 {
    tokio::runtime::Handle::current().metrics().num_alive_tasks() as u64
}

#[cfg(feature = "sparktop")]
static CLUSTER: std::sync::OnceLock<sparktop::Cluster> = std::sync::OnceLock::new();

#[cfg(feature = "sparktop")]
pub fn block_on(_: bool, future: impl Future<Output = ()>) {
    CLUSTER
        .get_or_init(|| sparktop::Cluster::builder().processors(2).build().unwrap())
        .block_on(future);
}

#[cfg(feature = "sparktop")]
pub fn tasks_alive() -> u64 {
    CLUSTER.wait().snapshot().get("tasks.alive").unwrap()
}
