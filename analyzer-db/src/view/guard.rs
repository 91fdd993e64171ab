//! What keeps other users and web sites away from the routes.

use crate::peer;
use axum::extract::connect_info::Connected;
use axum::extract::{self, ConnectInfo};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::serve::IncomingStream;
use tokio::net::TcpListener;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    // The next viewer on this port has another database.
    ("cache-control", "no-store"),
];

/// Whoever made a connection, found once for all its requests.
#[derive(Clone)]
pub struct Visitor {
    refusal: Option<String>,
}

impl Connected<IncomingStream<'_, TcpListener>> for Visitor {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Visitor {
        let admitted = stream.io().local_addr().map(|local| peer::admit(local, *stream.remote_addr()));
        Visitor { refusal: admitted.unwrap_or_else(|error| Err(error.into())).err().map(|error| format!("{error:#}")) }
    }
}

/// A web site can point its own name at 127.0.0.1, but cannot make the browser send another name.
pub async fn guard(ConnectInfo(visitor): ConnectInfo<Visitor>, request: extract::Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    let mut response = match visitor.refusal {
        Some(refusal) => (StatusCode::FORBIDDEN, refusal).into_response(),
        None if host.is_some_and(is_loopback) => next.run(request).await,
        None => (StatusCode::FORBIDDEN, "open the viewer as 127.0.0.1 or localhost").into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    response
}

/// Any port will do, as `ssh -L` may forward another.
fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        ["127.0.0.1", "localhost", "[::1]"].iter().any(|name| authority.host().eq_ignore_ascii_case(name))
    })
}
