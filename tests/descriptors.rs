//! What a cluster does with the process's descriptors. It is one test, since it counts and uses up all of them.

#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sparktop::net::TcpListener;
use sparktop::time::sleep;

fn open_descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

fn use_up_descriptors() -> Vec<File> {
    std::iter::from_fn(|| File::open("/dev/null").ok()).collect()
}

#[test]
fn only_sockets_take_descriptors_and_a_lack_of_them_is_an_error_that_passes() {
    setrlimit(Resource::Nofile, Rlimit { current: Some(64), ..getrlimit(Resource::Nofile) })
        .unwrap();
    let before = open_descriptors();
    let cluster =
        sparktop::Cluster::builder().publish(false).dump_on_sigusr1(false).build().unwrap();
    cluster.block_on(async {
        sleep(Duration::from_millis(1)).await;
        assert_eq!(open_descriptors(), before);

        let mut taken = use_up_descriptors();
        // There is one for the socket, and none for the poller.
        taken.pop();
        assert_eq!(
            TcpListener::bind("127.0.0.1:0").await.unwrap_err().raw_os_error(),
            Some(libc::EMFILE)
        );
        drop(taken);

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (taken, start) = (use_up_descriptors(), Instant::now());
        for _ in 0..4 {
            assert_eq!(listener.accept().await.unwrap_err().raw_os_error(), Some(libc::EMFILE));
        }
        assert!(start.elapsed() >= Duration::from_millis(60), "it spins");
        drop(taken);
        assert_eq!(listener.accept().await.unwrap().1, client.local_addr().unwrap());
    });
    drop(cluster);
    assert_eq!(open_descriptors(), before);
}
