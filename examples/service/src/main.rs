//! `service [ADDRESS [CERTIFICATES.pem KEY.pem]]` serves until Ctrl-C or SIGTERM. It prints where.

use std::error::Error;
use std::io;

use futures_lite::AsyncReadExt;
use signal_hook::consts::{SIGINT, SIGTERM};
use sparktop::net::{TcpListener, UnixStream};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let tls = match &arguments[..] {
        [] | [_] => None,
        [_, certificates, key] => {
            let chain = CertificateDer::pem_file_iter(certificates)?.collect::<Result<_, _>>()?;
            Some(
                ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
                    .with_safe_default_protocol_versions()?
                    .with_no_client_auth()
                    .with_single_cert(chain, PrivateKeyDer::from_pem_file(key)?)?,
            )
        }
        _ => return Err("usage: service [ADDRESS [CERTIFICATES.pem KEY.pem]]".into()),
    };
    sparktop::Cluster::builder().build()?.block_on(async {
        let listener =
            TcpListener::bind(arguments.first().map_or("127.0.0.1:0", String::as_str)).await?;
        let stop = interrupted()?;
        println!("listening on {}", listener.local_addr()?);
        Ok(service::run(listener, tls, stop).await?)
    })
}

/// In place of `tokio::signal`: the handler writes to a socket.
fn interrupted() -> io::Result<impl Future<Output = ()>> {
    let (reader, writer) = std::os::unix::net::UnixStream::pair()?;
    signal_hook::low_level::pipe::register(SIGINT, writer.try_clone()?)?;
    signal_hook::low_level::pipe::register(SIGTERM, writer)?;
    let mut reader = UnixStream::from_std(reader)?;
    Ok(async move { _ = reader.read(&mut [0]).await })
}
