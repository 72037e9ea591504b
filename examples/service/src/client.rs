//! One request over one connection, with hyper's client.

use std::error::Error;

use http_body_util::BodyExt;
use hyper::client::conn::{http1, http2};
use hyper::rt::{Read, Write};
use hyper::{Request, Response, Version};
use sparktop::hyper::{Executor, Timer};

pub type Failure = Box<dyn Error + Send + Sync>;

/// It speaks the request's version of HTTP.
pub async fn send(
    stream: impl Read + Write + Unpin + Send + 'static,
    request: Request<String>,
) -> Result<Response<String>, Failure> {
    let response = if request.version() == Version::HTTP_2 {
        let (mut sender, connection) =
            http2::Builder::new(Executor).timer(Timer).handshake(stream).await?;
        sparktop::spawn(connection);
        sender.send_request(request).await?
    } else {
        let (mut sender, connection) = http1::handshake(stream).await?;
        sparktop::spawn(connection);
        sender.send_request(request).await?
    };
    let (head, body) = response.into_parts();
    Ok(Response::from_parts(head, String::from_utf8(body.collect().await?.to_bytes().into())?))
}
