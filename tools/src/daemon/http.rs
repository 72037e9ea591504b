//! Just enough HTTP for a scraper: one `GET` or `HEAD` per connection.
//!
//! Each client has a thread, and when there are too many the oldest is cut off. So clients that
//! stall can neither keep a new one out nor use ever more threads and memory.

use std::collections::VecDeque;
use std::fmt::{self, Display, Write as _};
use std::io::{self, BufWriter, Read, Write};
use std::net::{IpAddr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub(super) const MOST_CLIENTS: usize = 64;
/// How long a client may send or take nothing.
const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_REQUEST: usize = 16 << 10;
const MOST_HEADERS: usize = 100;
/// The pause after a failed `accept`, which would otherwise make the loop spin.
const BETWEEN_FAILURES: Duration = Duration::from_millis(50);

pub(super) struct Page {
    pub(super) content_type: &'static str,
    /// Formatted twice, to measure and to send, so that a slow client holds no copy of the text.
    pub(super) body: Box<dyn Display>,
}

impl Page {
    pub(super) fn plain(text: impl Display + 'static) -> Self {
        Self { content_type: "text/plain; charset=utf-8", body: Box::new(text) }
    }
}

/// Serves the page that `site` has for a path.
pub(super) fn start(
    listener: TcpListener,
    site: impl Fn(&str) -> Option<Page> + Send + Sync + 'static,
) -> io::Result<()> {
    let (site, is_on_loopback) =
        (Arc::new(site), listener.local_addr()?.ip().to_canonical().is_loopback());
    let mut clients = VecDeque::<Weak<TcpStream>>::new();
    let accept = move || {
        loop {
            let Ok((stream, _)) = listener.accept() else {
                thread::sleep(BETWEEN_FAILURES);
                continue;
            };
            clients.retain(|client| client.strong_count() > 0);
            if clients.len() >= MOST_CLIENTS
                && let Some(oldest) = clients.pop_front().and_then(|it| it.upgrade())
            {
                let _ = oldest.shutdown(Shutdown::Both);
            }
            let (stream, site) = (Arc::new(stream), Arc::clone(&site));
            clients.push_back(Arc::downgrade(&stream));
            // If there is no thread for it, the client finds its connection closed.
            let _ = super::spawn("client", move || serve(&stream, is_on_loopback, &*site));
        }
    };
    super::spawn("http", accept).map(drop::<JoinHandle<()>>)
}

fn serve(
    stream: &TcpStream,
    is_on_loopback: bool,
    site: &dyn Fn(&str) -> Option<Page>,
) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let request = read_request(stream)?;
    let answer = match &request {
        // A web page can have its own name lead to loopback, and then read what it is answered.
        Some(it) if is_on_loopback && !it.hosts.iter().all(|host| is_loopback(host)) => {
            Err("421 Misdirected Request")
        }
        Some(it) if ["GET", "HEAD"].contains(&&*it.method) => site(&it.path).ok_or("404 Not Found"),
        Some(_) => Err("405 Method Not Allowed"),
        None => Err("400 Bad Request"),
    };
    let (status, Page { content_type, body }) = match answer {
        Ok(page) => ("200 OK", page),
        Err(status) => (status, Page::plain(format!("{status}\n"))),
    };
    let mut output = BufWriter::with_capacity(1 << 16, stream);
    write!(
        output,
        "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\
         Allow: GET, HEAD\r\nConnection: close\r\n\r\n",
        length(&body),
    )?;
    if request.is_none_or(|it| it.method != "HEAD") {
        write!(output, "{body}")?;
    }
    output.flush()?;
    // Closing with input unread would reset the connection, and could cost the client its answer.
    stream.shutdown(Shutdown::Write)?;
    io::copy(&mut stream.take(1 << 20), &mut io::sink()).map(drop)
}

struct Request {
    method: String,
    /// Without its query.
    path: String,
    /// Each with its port, if it has one. HTTP/1.0 needs none.
    hosts: Vec<String>,
}

impl Request {
    fn of(parsed: &httparse::Request<'_, '_>) -> Option<Self> {
        let target = parsed.path?.split('?').next()?;
        let absolute =
            target.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("http"));
        // RFC 9112 §3.2.2: a host in the target counts in place of the header.
        let (hosts, path) = match absolute
            .map(|(_, rest)| rest.split_at(rest.find('/').unwrap_or(rest.len())))
        {
            Some((host, path)) => (vec![host.to_owned()], if path.is_empty() { "/" } else { path }),
            None => {
                let hosts = parsed.headers.iter().filter(|it| it.name.eq_ignore_ascii_case("host"));
                (hosts.map(|it| String::from_utf8_lossy(it.value).into_owned()).collect(), target)
            }
        };
        Some(Self { method: parsed.method?.to_owned(), path: path.to_owned(), hosts })
    }
}

/// RFC 6761 keeps `localhost` and the names under it for loopback.
fn is_loopback(host: &str) -> bool {
    let without_port =
        host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|it| it.is_ascii_digit()));
    let name = without_port.map_or(host, |it| it.0).trim_end_matches('.').to_ascii_lowercase();
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    name.rsplit('.').next() == Some("localhost")
        || address.is_ok_and(|it| it.to_canonical().is_loopback())
}

/// `None` if it is no request, or too long.
fn read_request(mut stream: &TcpStream) -> io::Result<Option<Request>> {
    let (mut bytes, mut filled) = (vec![0; LONGEST_REQUEST], 0);
    while filled < bytes.len() {
        match stream.read(&mut bytes[filled..]) {
            Ok(0) => break,
            Ok(more) => filled += more,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        }
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes[..filled]) {
            Ok(httparse::Status::Partial) => {}
            Ok(httparse::Status::Complete(_)) => return Ok(Request::of(&request)),
            Err(_) => break,
        }
    }
    Ok(None)
}

fn length(text: &dyn Display) -> usize {
    struct ByteCounter(usize);

    impl fmt::Write for ByteCounter {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 += text.len();
            Ok(())
        }
    }

    let mut ruler = ByteCounter(0);
    let _ = write!(ruler, "{text}");
    ruler.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server() -> impl Fn(&str) -> TcpStream {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let endless = || {
            fmt::from_fn(|f| (0..1 << 10).try_for_each(|_| write!(f, "{}", "x".repeat(1 << 16))))
        };
        let site = move |path: &str| match path {
            "/small" => Some(Page::plain("né")),
            "/large" => Some(Page::plain(endless())),
            _ => None,
        };
        start(listener, site).unwrap();
        move |request| {
            let mut stream = TcpStream::connect(address).unwrap();
            stream.write_all(request.as_bytes()).unwrap();
            stream
        }
    }

    #[test]
    fn each_kind_of_request_gets_its_answer() {
        let send = server();
        let misdirected = "421 Misdirected Request\n";
        let endless = format!("GET /small HTTP/1.1\r\nA: {}", "a".repeat(LONGEST_REQUEST));
        for (request, status, body) in [
            ("GET /small?x=1 HTTP/1.1\r\nHost: LocalHost:80\r\n\r\n", "200", "né"),
            ("GET /small HTTP/1.1\r\nHost: [::1]\r\n\r\n", "200", "né"),
            ("GET http://127.0.0.2:1/small?x HTTP/1.1\r\nHost: other\r\n\r\n", "200", "né"),
            ("GET /small HTTP/1.1\r\nhost: localhost.example\r\n\r\n", "421", misdirected),
            ("GET /small HTTP/1.1\r\nHost: 127.0.0.1.example:80\r\n\r\n", "421", misdirected),
            ("GET http://example/small HTTP/1.1\r\nHost: localhost\r\n\r\n", "421", misdirected),
            ("GET /small HTTP/1.0\n\n", "200", "né"),
            ("HEAD /small HTTP/1.1\r\n\r\n", "200", ""),
            ("GET /other HTTP/1.1\r\n\r\n", "404", "404 Not Found\n"),
            (
                "PUT /small HTTP/1.1\r\nContent-Length: 1\r\n\r\nx",
                "405",
                "405 Method Not Allowed\n",
            ),
            ("\x16\x03\x01", "400", "400 Bad Request\n"),
            (&endless, "400", "400 Bad Request\n"),
        ] {
            let answer = io::read_to_string(send(request)).unwrap();
            let (head, rest) = answer.split_once("\r\n\r\n").unwrap();
            assert_eq!((&head[9..12], rest), (status, body));
            assert!(status != "200" || head.contains("Content-Length: 3\r\n"), "{head}");
        }
    }

    #[test]
    fn clients_that_stall_keep_nobody_out_and_the_oldest_give_way() {
        let send = server();
        let _deaf = send("GET /large HTTP/1.1\r\n\r\n");
        let mut mute = Vec::from_iter((0..2 * MOST_CLIENTS).map(|_| send("GET /sm")));
        let answer = io::read_to_string(send("GET /small HTTP/1.1\r\n\r\n")).unwrap();
        assert!(answer.ends_with("né"), "{answer}");

        let mut finish = |client: usize| {
            let _ = mute[client].write_all(b"all HTTP/1.1\r\n\r\n");
            io::read_to_string(&mute[client]).is_ok_and(|answer| answer.ends_with("né"))
        };
        assert_eq!([finish(0), finish(2 * MOST_CLIENTS - 1)], [false, true]);
    }
}
