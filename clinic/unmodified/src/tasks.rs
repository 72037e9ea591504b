//! Faults of tasks.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{Mutex, Notify, Semaphore, mpsc, oneshot};
use tokio::task::{LocalSet, spawn_local};
use tokio::{join, select};
use tracing::Instrument;

use crate::runtime::time::{interval, sleep, timeout};
use crate::runtime::{spawn, spawn_blocking, yield_now};
use crate::{mix, ms};

pub async fn start(case: &str, is_sick: bool, count: usize) {
    spawn(async {
        loop {
            sleep(ms(20)).await;
        }
    });
    match case {
        "waker" => drop(spawn(lose_waker(is_sick))),
        "wrapped" => drop(spawn(relock_deep_within(is_sick))),
        "local" => {
            LocalSet::new()
                .run_until(async { spawn_local(relock_deep_within(is_sick)).await.unwrap() })
                .await
        }
        "channels" => exchange(is_sick),
        "consumer" => stop_consuming(is_sick),
        "child" => drop(spawn(await_child_under_lock(is_sick))),
        "permits" => take_two_permits(is_sick),
        "cache" => share_cache(is_sick),
        "polling" => drop(spawn(poll_for_orders(is_sick))),
        "eager" => drop(spawn(wake_at_once(is_sick))),
        "settings" => drop(spawn(follow_settings(is_sick))),
        "subscribers" => drop(spawn(subscribe(is_sick))),
        "lookups" => drop(spawn(look_up(is_sick))),
        "local-parser" => drop(spawn(parse(is_sick))),
        "churn" => drop(spawn(churn())),           // healthy: churn
        "crowd" => crowd(count).await,             // healthy: crowd
        "ramp" => drop(spawn(fill_pool_slowly())), // healthy: ramp
        "slices" => (0..8).for_each(|_| drop(spawn(compute_in_slices()))), // healthy: slices
        _ => {}
    }
}

async fn lose_waker(is_sick: bool) {
    let mut is_first = true;
    let once_pending = poll_fn(|context| {
        if !is_sick {
            context.waker().wake_by_ref();
        }
        if std::mem::take(&mut is_first) { Poll::Pending } else { Poll::Ready(()) }
    });
    once_pending.await; // guilty: waker stuck
}

async fn relock(lock: &Mutex<u64>, is_sick: bool) {
    let guard = Some(lock.lock().await).filter(|_| is_sick);
    *lock.lock().await += 1; // guilty: wrapped deadlock, guilty: local deadlock
    drop(guard);
}

async fn relock_deep_within(is_sick: bool) {
    let lock = Mutex::new(0);
    let boxed: Pin<Box<dyn Future<Output = ()> + Send>> =
        Box::pin(relock(&lock, is_sick).instrument(tracing::info_span!("relock")));
    let mut set = FuturesUnordered::from_iter([timeout(ms(3_600_000), boxed)]);
    let first = async {
        select! {
            _ = set.next() => {}
            () = pending() => {}
        }
    };
    join!(first, sleep(ms(10)));
    pending().await
}

async fn talk(to: mpsc::Sender<u8>, mut from: mpsc::Receiver<u8>, burst: usize) {
    loop {
        for _ in 0..burst {
            to.send(0).await.unwrap(); // guilty: channels deadlock
        }
        for _ in 0..burst {
            from.recv().await;
        }
        sleep(ms(5)).await;
    }
}

fn exchange(is_sick: bool) {
    let ((to_left, left), (to_right, right)) = (mpsc::channel(4), mpsc::channel(4));
    let burst = if is_sick { 5 } else { 4 };
    spawn(talk(to_right, left, burst));
    spawn(talk(to_left, right, burst));
}

fn stop_consuming(is_sick: bool) {
    let (queue, mut jobs) = mpsc::channel(8);
    spawn(async move { while queue.send(()).await.is_ok() {} });
    spawn(async move {
        let (_never_sent, settings) = oneshot::channel::<()>();
        if is_sick {
            settings.await.unwrap(); // guilty: consumer stuck
        }
        while jobs.recv().await.is_some() {
            sleep(ms(10)).await;
        }
    });
}

async fn await_child_under_lock(is_sick: bool) {
    let lock = Arc::new(Mutex::new(0));
    let guard = Some(Arc::clone(&lock).lock_owned().await).filter(|_| is_sick);
    let child = spawn(async move { *lock.lock().await += 1 }); // guilty: child deadlock
    child.await.unwrap(); // guilty: child deadlock
    drop(guard);
}

fn take_two_permits(is_sick: bool) {
    let connections = Arc::new(Semaphore::new(4));
    for connections in std::iter::repeat_n(connections, if is_sick { 8 } else { 3 }) {
        spawn(async move {
            loop {
                let _outer = connections.acquire().await.unwrap();
                sleep(ms(5)).await;
                let _inner = connections.acquire().await.unwrap(); // guilty: permits deadlock
            }
        });
    }
}

fn share_cache(is_sick: bool) {
    for cache in std::iter::repeat_n(Arc::new(Mutex::new(0)), 50) {
        spawn(async move {
            loop {
                let guard = Some(cache.lock().await).filter(|_| is_sick); // guilty: cache contention
                sleep(ms(10)).await; // guilty: cache contention
                drop(guard);
            }
        });
    }
}

async fn poll_for_orders(is_sick: bool) {
    let (_sender, mut orders) = mpsc::channel::<()>(1);
    loop {
        let order = orders.try_recv(); // guilty: polling spin
        match is_sick {
            _ if order.is_ok() => return,
            true => yield_now().await, // guilty: polling spin
            false => sleep(ms(2)).await,
        }
    }
}

async fn wake_at_once(is_sick: bool) {
    poll_fn(|context| {
        match is_sick {
            true => context.waker().wake_by_ref(), // guilty: eager spin
            false => std::mem::forget(context.waker().clone()),
        }
        Poll::<()>::Pending
    })
    .await; // guilty: eager spin
}

async fn follow_settings(is_sick: bool) {
    let (_, mut settings) = tokio::sync::watch::channel(0);
    loop {
        let change = settings.changed().await; // guilty: settings spin
        if change.is_err() && !is_sick {
            return;
        }
    }
}

async fn subscribe(is_sick: bool) {
    let (news, mut ticks) = (Arc::new(Notify::new()), interval(ms(10)));
    loop {
        ticks.tick().await;
        let news = Arc::clone(&news);
        let subscriber = spawn(async move { news.notified().await }); // guilty: subscribers leak
        sleep(ms(1)).await;
        if !is_sick {
            subscriber.abort();
        }
    }
}

async fn look_up(is_sick: bool) {
    loop {
        spawn_blocking(move || std::thread::sleep(ms(if is_sick { 3_600_000 } else { 50 }))); // guilty: lookups pool-full
        sleep(ms(25)).await;
    }
}

async fn parse(is_sick: bool) {
    loop {
        match is_sick {
            true => _ = mix(200_000_000),
            false => drop(spawn_blocking(|| mix(200_000_000)).await),
        }
        sleep(ms(300)).await;
    }
}

/// 40,000 spawns a second, each of which takes a lock and waits a little.
async fn churn() {
    let (lock, mut ticks) = (Arc::new(Mutex::new(0_u64)), interval(ms(1)));
    loop {
        ticks.tick().await;
        for (wait, lock) in std::iter::repeat_n(Arc::clone(&lock), 40).enumerate() {
            spawn(async move {
                sleep(ms(wait as u64)).await;
                if wait == 0 {
                    *lock.lock().await += 1;
                }
            });
        }
    }
}

/// Quiet clients. It prints the runtime's own count of the tasks.
async fn crowd(count: usize) {
    let client = |_| {
        let (sender, mut inbox) = mpsc::unbounded_channel::<()>();
        spawn(async move { while timeout(ms(3_600_000), inbox.recv()).await.is_ok() {} });
        sender
    };
    let _senders = Vec::from_iter((0..count).map(client));
    println!("{}", crate::runtime::tasks_alive());
    pending().await
}

async fn fill_pool_slowly() {
    let work = Arc::new(Notify::new());
    for work in std::iter::repeat_n(work, 300) {
        spawn(async move { work.notified().await });
        sleep(ms(5)).await;
    }
}

async fn compute_in_slices() {
    loop {
        mix(300_000);
        yield_now().await;
    }
}
