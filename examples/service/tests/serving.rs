//! The service, and through it `sparktop::hyper`.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::sync::Arc;

use axum::extract::ConnectInfo;
use axum::routing::get;
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use hyper::{Request, Version};
use hyper_util::rt::TokioIo;
use service::client::send;
use sparktop::Cluster;
use sparktop::net::{TcpListener, TcpStream};
use sparktop::time::{Duration, sleep, timeout};
use tokio::sync::{Notify, oneshot};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

fn on_cluster(test: impl AsyncFnOnce(&Cluster, TcpListener, SocketAddr)) {
    let cluster = Cluster::builder().processors(2).build().unwrap();
    let listener = cluster.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    cluster.block_on(timeout(Duration::from_secs(60), test(&cluster, listener, address))).unwrap();
}

fn request(version: Version, method: &str, path: &str, body: &str) -> Request<String> {
    Request::builder()
        .version(version)
        .method(method)
        .uri(format!("http://localhost{path}"))
        .body(body.to_owned())
        .unwrap()
}

#[test]
fn both_versions_are_served_and_each_route_is_a_label() {
    on_cluster(async |cluster, listener, address| {
        sparktop::spawn(service::run(listener, None, std::future::pending()));
        let ask = async |request| {
            send(TcpStream::connect(address).await.unwrap(), request).await.unwrap()
        };
        // Polls are timed by a sample.
        for number in 0.. {
            let path = format!("/notes/{number}");
            assert_eq!(ask(request(Version::HTTP_11, "PUT", &path, "hello")).await.status(), 200);
            let answer = ask(request(Version::HTTP_2, "GET", &path, "")).await;
            assert_eq!((answer.version(), answer.body().as_str()), (Version::HTTP_2, "hello"));
            assert_eq!(
                ask(request(Version::HTTP_11, &format!("MADE-UP-{number}"), "/nowhere", ""))
                    .await
                    .status(),
                404
            );
            let sites = serde_json::to_value(cluster.snapshot()).unwrap()["sites"].to_string();
            assert!(!sites.contains("MADE-UP") && !sites.contains(&path), "{sites}");
            if ["PUT /notes/{name}", "GET /notes/{name}", "OTHER (no route)"]
                .iter()
                .all(|it| sites.contains(it))
            {
                break;
            }
        }
        assert_eq!(ask(request(Version::HTTP_11, "POST", "/digest", "x")).await.body().len(), 16);
    });
}

#[test]
fn tls_works_through_tokio_rustls_and_a_silent_client_holds_nobody_up() {
    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = own.signing_key.serialize_der().try_into().unwrap();
    let server = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.der().clone()], key)
        .unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(own.cert.der().clone()).unwrap();
    let connector = TlsConnector::from(Arc::new(
        ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth(),
    ));
    on_cluster(async |_, listener, address| {
        let (stop, stopped) = oneshot::channel::<()>();
        let serving =
            sparktop::spawn(service::run(listener, Some(server), async { _ = stopped.await }));
        let _silent = TcpStream::connect(address).await.unwrap();
        let note = "x".repeat(1 << 20);
        for (version, method, sent, back) in
            [(Version::HTTP_11, "PUT", &*note, ""), (Version::HTTP_2, "GET", "", &*note)]
        {
            let stream = connector
                .connect(
                    "localhost".try_into().unwrap(),
                    TcpStream::connect(address).await.unwrap(),
                )
                .await
                .unwrap();
            assert!(
                send(TokioIo::new(stream), request(version, method, "/notes/a", sent))
                    .await
                    .unwrap()
                    .body()
                    == back
            );
        }
        drop(stop);
        serving.await.unwrap().unwrap();
    });
}

#[test]
fn graceful_shutdown_answers_what_it_has_begun_and_closes_the_rest() {
    on_cluster(async |_, listener, address| {
        let [begun, may_answer] = [(); 2].map(|()| Arc::new(Notify::new()));
        let (signal, gate) = (Arc::clone(&begun), Arc::clone(&may_answer));
        let slow = async move |ConnectInfo(peer): ConnectInfo<SocketAddr>| {
            signal.notify_one();
            gate.notified().await;
            peer.to_string()
        };
        let server = sparktop::hyper::serve(listener, axum::Router::new().route("/", get(slow)))
            .with_connect_info();
        let serving = sparktop::spawn(
            server.with_graceful_shutdown(async move { begun.notified().await }).into_future(),
        );
        let mut idle = TcpStream::connect(address).await.unwrap();
        idle.write_all(b"GET /other HTTP/1.1\r\nHost: a\r\n\r\n").await.unwrap();
        idle.read_exact(&mut [0; 8]).await.unwrap();
        let stream = TcpStream::connect(address).await.unwrap();
        let peer = stream.local_addr().unwrap();
        let asking = sparktop::spawn(send(stream, request(Version::HTTP_11, "GET", "/", "")));

        idle.read_to_end(&mut Vec::new()).await.unwrap();
        while TcpStream::connect(address).await.is_ok() {
            sleep(Duration::from_millis(1)).await;
        }
        assert!(!serving.is_finished());
        may_answer.notify_one();
        assert_eq!(*asking.await.unwrap().unwrap().body(), peer.to_string());
        serving.await.unwrap().unwrap();
    });
}

#[test]
fn the_two_programs_talk_and_sigterm_ends_the_server_well() {
    let mut server =
        Command::new(env!("CARGO_BIN_EXE_service")).stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let client = |words: &[&str]| {
        Command::new(env!("CARGO_BIN_EXE_client"))
            .arg(line.rsplit(' ').next().unwrap())
            .args(words)
            .output()
            .unwrap()
            .stdout
    };
    let answers = [client(&["PUT", "/notes/a", "hello"]), client(&["GET", "/notes/a"])];
    Command::new("kill").arg(server.id().to_string()).status().unwrap();
    assert!(server.wait().unwrap().success());
    assert_eq!(answers[1], b"200 OK\nhello\n");
}
