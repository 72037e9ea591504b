//! Sockets: what they give, how they fail, and how they are counted.

use std::io::{ErrorKind, IoSlice, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::{block_on, poll_once};
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use sparktop::net::{TcpListener, TcpStream, UdpSocket, UnixListener, UnixStream, lookup_host};
use sparktop::{Cluster, Frame};

use crate::common::{Gate, builder, cluster, finishes, frame_when, get, result_of};

/// Ours, and a blocking peer.
fn pair(cluster: &Cluster) -> (TcpStream, std::net::TcpStream) {
    cluster.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let peer = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (ours, address) = listener.accept().await.unwrap();
        assert_eq!(address, peer.local_addr().unwrap());
        (ours, peer)
    })
}

fn books(frame: &Frame) -> [u64; 4] {
    ["ops.started", "ops.completed", "ops.cancelled", "waiting"]
        .map(|it| get(frame, &format!("io.{it}")))
}

#[test]
fn many_connections_echo_more_than_their_buffers_hold_and_every_byte_is_counted() {
    const CLIENTS: u64 = 12;
    const BYTES: u64 = 3 << 20;
    let cluster = cluster(3);
    let listener = cluster.block_on(TcpListener::bind(("127.0.0.1", 0))).unwrap();
    let address = listener.local_addr().unwrap();
    cluster.spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            sparktop::spawn(async move {
                let (reader, writer) = stream.split();
                futures_lite::io::copy(reader, writer).await.unwrap();
            });
        }
    });
    let clients = Vec::from_iter((0..CLIENTS).map(|seed| {
        cluster.spawn(async move {
            let (mut sent, mut back) = (vec![0; BYTES as usize], Vec::new());
            fastrand::Rng::with_seed(seed).fill(&mut sent);
            let (mut reader, mut writer) = TcpStream::connect(address).await.unwrap().into_split();
            // To drop the half is to end the stream.
            let sending =
                sparktop::spawn(async move { writer.write_all(&sent).await.map(|()| sent) });
            reader.read_to_end(&mut back).await.unwrap();
            assert!(back == sending.await.unwrap().unwrap());
        })
    }));
    clients.into_iter().for_each(|task| result_of(task).unwrap());
    frame_when(&cluster, "only the listener waits", |it| {
        get(it, "tasks.alive") == 1 && get(it, "io.waiting") == 1
    });
    let last = cluster.shutdown();
    let [started, completed, cancelled, waiting] = books(&last);
    assert_eq!((started - completed, cancelled, waiting), (1, 1, 0));
    assert_eq!(
        ["read", "written"].map(|it| get(&last, &format!("io.bytes.{it}"))),
        [2 * CLIENTS * BYTES; 2]
    );
    assert!((1..=started).contains(&get(&last, "io.ops.waited")));
    assert!(
        (1..=get(&last, "io.drain.attempt").min(get(&last, "io.events")))
            .contains(&get(&last, "io.drain.success"))
    );
}

#[test]
fn bytes_and_the_end_that_came_in_one_event_are_both_read_and_writing_goes_on() {
    finishes("the half-closed connection", || {
        let cluster = cluster(1);
        let (mut ours, mut peer) = pair(&cluster);
        assert!(cluster.block_on(poll_once(ours.read(&mut [0]))).is_none());
        let gate = Gate::holding(&cluster, 1);
        peer.write_all(b"last").unwrap();
        peer.shutdown(std::net::Shutdown::Write).unwrap();
        gate.open();
        let mut text = String::new();
        cluster.block_on(async {
            ours.read_to_string(&mut text).await.unwrap();
            let slices = [IoSlice::new(b""), IoSlice::new(b" "), IoSlice::new(b"word")];
            assert_eq!(ours.write_vectored(&slices).await.unwrap(), 5);
            ours.close().await.unwrap();
        });
        peer.read_to_string(&mut text).unwrap();
        assert_eq!(text, "last word");
    });
}

#[test]
fn a_reset_ends_a_read_and_a_write_that_wait() {
    for writes in [false, true] {
        let cluster = cluster(1);
        let (mut ours, peer) = pair(&cluster);
        let task = cluster.spawn(async move {
            if writes {
                ours.write_all(&vec![0; 64 << 20]).await
            } else {
                ours.read_exact(&mut [0]).await
            }
        });
        frame_when(&cluster, "it waits", |it| get(it, "io.waiting") == 1);
        rustix::net::sockopt::set_socket_linger(&peer, Some(Duration::ZERO)).unwrap();
        drop(peer);
        assert_eq!(result_of(task).unwrap().unwrap_err().kind(), ErrorKind::ConnectionReset);
    }
}

#[test]
fn a_dropped_future_takes_nothing_and_is_counted_as_cancelled() {
    let cluster = cluster(1);
    cluster.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        assert!(poll_once(listener.accept()).await.is_none());
        assert_eq!(books(&cluster.snapshot()), [1, 0, 1, 0]);
        let mut peer = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut ours, _) = listener.accept().await.unwrap();
        let mut byte = [0];
        assert_eq!(ours.try_read(&mut byte).unwrap_err().kind(), ErrorKind::WouldBlock);
        assert!(
            poll_once(ours.readable()).await.is_none()
                && poll_once(ours.read(&mut byte)).await.is_none()
        );
        peer.write_all(b"x").unwrap();
        assert_eq!(
            (ours.peek(&mut byte).await.unwrap(), ours.read(&mut byte).await.unwrap(), &byte),
            (1, 1, b"x")
        );
        assert!(poll_once(ours.read(&mut byte)).await.is_none());
    });
    assert_eq!(books(&cluster.snapshot()), [6, 3, 3, 0]);
}

#[test]
fn names_are_looked_up_on_the_pool_and_failures_say_what_failed() {
    let cluster = cluster(1);
    cluster.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        assert_eq!(TcpListener::bind(address).await.unwrap_err().kind(), ErrorKind::AddrInUse);
        assert_eq!(get(&cluster.snapshot(), "blocking.spawned"), 0);
        assert_eq!(
            TcpStream::connect(("localhost", address.port())).await.unwrap().peer_addr().unwrap(),
            address
        );
        assert_eq!(get(&cluster.snapshot(), "blocking.spawned"), 1);
        // Its own port is bound, and nobody listens there.
        let bound = TcpStream::connect(address).await.unwrap();
        assert_eq!(
            TcpStream::connect(bound.local_addr().unwrap()).await.unwrap_err().kind(),
            ErrorKind::ConnectionRefused
        );
        assert_eq!(lookup_host("no port").await.err().unwrap().kind(), ErrorKind::InvalidInput);
    });
    assert!(
        block_on(TcpListener::bind("127.0.0.1:0"))
            .unwrap_err()
            .to_string()
            .contains("needs a cluster")
    );
}

#[test]
fn every_task_that_waits_on_one_udp_socket_gets_a_datagram() {
    let cluster = cluster(2);
    let [shared, sender] =
        [(); 2].map(|()| Arc::new(cluster.block_on(UdpSocket::bind("127.0.0.1:0")).unwrap()));
    let receivers = [(); 5].map(|()| {
        let (socket, mut byte) = (Arc::clone(&shared), [0]);
        cluster.spawn(
            async move { socket.recv_from(&mut byte).await.map(|(_, from)| (byte[0], from)) },
        )
    });
    frame_when(&cluster, "all wait", |it| get(it, "io.waiting") == 5);
    (0..5).for_each(|number| {
        _ = cluster.block_on(sender.send_to(&[number], shared.local_addr().unwrap())).unwrap()
    });
    let mut received = receivers.map(|it| result_of(it).unwrap().unwrap());
    received.sort();
    assert_eq!(received, [0, 1, 2, 3, 4].map(|it| (it, sender.local_addr().unwrap())));
}

#[test]
fn unix_streams_connect_split_reunite_and_go_back_to_std() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    cluster(1).block_on(async {
        let listener = UnixListener::bind(&path).unwrap();
        let (reader, mut writer) = UnixStream::connect(&path).await.unwrap().into_split();
        writer.write_all(b"one ").await.unwrap();
        let stranger = UnixStream::pair().unwrap().0.into_split().1;
        let reader = reader.reunite(stranger).unwrap_err().0;
        let again = UnixStream::from_std(reader.reunite(writer).unwrap().into_std().unwrap());
        again.unwrap().write_all(b"two").await.unwrap();
        let mut text = String::new();
        listener.accept().await.unwrap().0.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "one two");
    });
}

#[test]
fn a_socket_works_from_another_cluster_until_its_own_shuts_down() {
    let (own, other) = (cluster(1), cluster(1));
    let (mut ours, mut peer) = pair(&own);
    let task = other.spawn(async move {
        ours.read_exact(&mut [0]).await.unwrap();
        [ours.read(&mut [0]).await, ours.write(b"x").await].map(|it| it.unwrap_err().to_string())
    });
    frame_when(&own, "it waits", |it| get(it, "io.waiting") == 1);
    peer.write_all(b"x").unwrap();
    frame_when(&own, "it waits again", |it| books(it) == [3, 2, 0, 1]);
    drop(own);
    assert_eq!(result_of(task).unwrap(), ["the sparktop cluster of this socket has shut down"; 2]);
    assert_eq!(books(&other.shutdown()), [0; 4]);
}

#[test]
fn a_task_that_a_socket_woke_and_that_blocks_delays_no_other_socket() {
    // First the other processor has to serve it, and then a stand-in.
    for (processors, stand_ins) in [(2, 0), (1, 16)] {
        let cluster = builder(processors).max_stand_ins(stand_ins).build().unwrap();
        for _ in 0..10 {
            let ([(mut first, mut first_peer), (mut second, mut second_peer)], gate) =
                ([(); 2].map(|()| pair(&cluster)), Gate::default());
            let held = gate.clone();
            let blocker =
                cluster.spawn(async move { first.read(&mut [0]).await.inspect(|_| held.block()) });
            let other = cluster.spawn(async move { second.read(&mut [0]).await });
            frame_when(&cluster, "both wait", |it| get(it, "io.waiting") == 2);
            first_peer.write_all(b"x").unwrap();
            gate.until_arrived(1);
            second_peer.write_all(b"x").unwrap();
            assert_eq!(result_of(other).unwrap().unwrap(), 1);
            gate.open();
            result_of(blocker).unwrap().unwrap();
            frame_when(&cluster, "the stand-in has retired", |it| {
                get(it, "preempt.stand_ins") == 0
            });
        }
        if processors == 1 {
            assert_eq!(get(&cluster.snapshot(), "io.helped"), 10);
        }
    }
}

#[test]
fn timers_that_wake_no_task_do_not_keep_the_workers_from_the_sockets() {
    for processors in [1, 2] {
        let cluster = cluster(processors);
        let (mut ours, mut peer) = pair(&cluster);
        let echo = cluster.spawn(async move {
            for _ in 0..20 {
                ours.read_exact(&mut [0]).await.unwrap();
                ours.write_all(b"x").await.unwrap();
            }
        });
        let (sleeps, mut rounds) = (get(&cluster.snapshot(), "io.sleeps"), 0);
        cluster.block_on(async {
            for _ in 0..20 {
                for _ in 0..10 {
                    sparktop::time::sleep(Duration::from_micros(300)).await;
                    rounds += 1;
                }
                peer.write_all(b"x").unwrap();
            }
        });
        // A worker that only watches sleeps beside the poller, where it hears of no socket.
        let in_poller = get(&cluster.snapshot(), "io.sleeps") - sleeps;
        assert!(in_poller >= rounds / 2, "{in_poller} of {rounds}");
        result_of(echo).unwrap();
    }
}

#[test]
fn events_that_one_look_leaves_behind_are_served_though_its_worker_blocks() {
    const SOCKETS: u64 = 100;
    for (processors, stand_ins) in [(2, 0), (1, 16)] {
        let cluster = builder(processors).max_stand_ins(stand_ins).build().unwrap();
        let (streams, mut peers): (Vec<_>, Vec<_>) = (0..SOCKETS).map(|_| pair(&cluster)).unzip();
        let gate = Gate::default();
        let mut readers = Vec::from_iter(streams.into_iter().enumerate().map(|(index, mut it)| {
            let held = (index == 0).then(|| gate.clone());
            cluster.spawn(async move {
                it.read(&mut [0]).await.inspect(|_| held.iter().for_each(Gate::block))
            })
        }));
        frame_when(&cluster, "all wait", |it| get(it, "io.waiting") == SOCKETS);
        // From a task, so that with one processor they are all there before its next look.
        let write = async move {
            peers.iter_mut().for_each(|it| it.write_all(b"x").unwrap());
            peers
        };
        let _peers = result_of(cluster.spawn(write)).unwrap();
        readers.drain(1..).for_each(|it| assert_eq!(result_of(it).unwrap().unwrap(), 1));
        gate.open();
        result_of(readers.remove(0)).unwrap().unwrap();
    }
}

#[test]
fn a_socket_that_is_always_ready_lets_other_tasks_run() {
    let cluster = builder(1).max_stand_ins(0).time_slice(Duration::from_hours(1)).build().unwrap();
    let (mut ours, peer) = pair(&cluster);
    drop(peer);
    let task = cluster.spawn(async move {
        let other = sparktop::spawn(async {});
        while !other.is_finished() {
            ours.read(&mut [0]).await.map(drop).unwrap();
        }
        // An executor within a task gets on too.
        (0..300).for_each(|_| _ = block_on(ours.read(&mut [0])));
    });
    result_of(task).unwrap();
    assert!(get(&cluster.snapshot(), "preempt.budget") > 0);
}

#[cfg(feature = "tokio")]
#[test]
fn tokio_s_traits_read_into_room_that_was_never_written() {
    let cluster = cluster(1);
    let (mut ours, mut peer) = pair(&cluster);
    let sent = Vec::from_iter((0..100_000_u32).map(|it| it as u8));
    let reading = cluster.spawn(async move {
        let mut all = b"kept".to_vec();
        tokio::io::AsyncReadExt::read_to_end(&mut ours, &mut all).await.map(|_| all)
    });
    sent.chunks(7000).for_each(|chunk| peer.write_all(chunk).unwrap());
    drop(peer);
    assert!(result_of(reading).unwrap().unwrap() == [b"kept", &sent[..]].concat());
}
