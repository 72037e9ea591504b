//! Just enough HTTP for a scraper: one `GET` or `HEAD` per connection.
//!
//! Each client has a thread, and when there are too many the oldest is cut off. So clients that
//! stall can neither keep a new one out nor use ever more threads and memory.

use std::collections::VecDeque;
use std::fmt::{self, Display, Write as _};
use std::io::{self, BufWriter, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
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
    let site = Arc::new(site);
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
            let _ = super::spawn("client", move || serve(&stream, &*site));
        }
    };
    super::spawn("http", accept).map(drop::<JoinHandle<()>>)
}

fn serve(stream: &TcpStream, site: &dyn Fn(&str) -> Option<Page>) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let request = read_request(stream)?;
    let answer = match request.as_ref().map(|(method, path)| (method.as_str(), path)) {
        Some(("GET" | "HEAD", path)) => site(path).ok_or("404 Not Found"),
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
    if request.is_none_or(|(method, _)| method != "HEAD") {
        write!(output, "{body}")?;
    }
    output.flush()?;
    // Closing with input unread would reset the connection, and could cost the client its answer.
    stream.shutdown(Shutdown::Write)?;
    io::copy(&mut stream.take(1 << 20), &mut io::sink()).map(drop)
}

/// The method, and the path without its query. `None` if it is no request, or too long.
fn read_request(mut stream: &TcpStream) -> io::Result<Option<(String, String)>> {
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
            Ok(httparse::Status::Complete(_)) => {
                let path = request.path.and_then(|target| target.split('?').next());
                return Ok(request.method.map(str::to_owned).zip(path.map(str::to_owned)));
            }
            Err(_) => break,
        }
    }
    Ok(None)
}

fn length(text: &dyn Display) -> usize {
    struct Ruler(usize);

    impl fmt::Write for Ruler {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 += text.len();
            Ok(())
        }
    }

    let mut ruler = Ruler(0);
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
        let endless = format!("GET /small HTTP/1.1\r\nA: {}", "a".repeat(LONGEST_REQUEST));
        for (request, status, body) in [
            ("GET /small?x=1 HTTP/1.1\r\nHost: here\r\n\r\n", "200", "né"),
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
