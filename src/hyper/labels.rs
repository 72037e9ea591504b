//! Naming each request after its route. With the path itself, every id would be a label of its own.

use std::cell::RefCell;
use std::task::{Context, Poll};

use axum::extract::{MatchedPath, Request};
use axum::http::Method;
use tower_layer::Layer;
use tower_service::Service;

use crate::runtime::Labelled;
use crate::stats::site::SiteId;

const CACHE_SLOTS: usize = 128;
const METHODS: [Method; 9] = [
    Method::GET,
    Method::POST,
    Method::PUT,
    Method::DELETE,
    Method::PATCH,
    Method::HEAD,
    Method::OPTIONS,
    Method::CONNECT,
    Method::TRACE,
];

thread_local! {
    /// Spares a request the formatting of its label, and the lock of the table of labels.
    static RECENT: RefCell<[Option<(usize, String, SiteId)>; CACHE_SLOTS]> = const { RefCell::new([const { None }; CACHE_SLOTS]) };
}

#[derive(Clone)]
pub(super) struct LabelLayer;

#[derive(Clone)]
pub(super) struct LabelledRoute<S>(S);

impl<S> Layer<S> for LabelLayer {
    type Service = LabelledRoute<S>;

    fn layer(&self, route: S) -> Self::Service {
        LabelledRoute(route)
    }
}

impl<S: Service<Request>> Service<Request> for LabelledRoute<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = Labelled<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        Labelled::new(label_of(&request), self.0.call(request))
    }
}

fn label_of(request: &Request) -> SiteId {
    let route = request.extensions().get().map_or("(no route)", MatchedPath::as_str);
    // Clients can make up methods, and must not fill the table with them.
    let method = METHODS.iter().position(|it| it == request.method()).unwrap_or(METHODS.len());
    RECENT.with_borrow_mut(|recent| {
        match &mut recent[(route.as_ptr().addr() / 16 + method) % CACHE_SLOTS] {
            Some((known_method, known_route, label))
                if (*known_method, &**known_route) == (method, route) =>
            {
                *label
            }
            slot => {
                let label = SiteId::of_label(&format!(
                    "{} {route}",
                    METHODS.get(method).map_or("OTHER", Method::as_str)
                ));
                slot.insert((method, route.to_owned(), label)).2
            }
        }
    })
}
