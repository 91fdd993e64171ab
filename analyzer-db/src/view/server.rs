//! The routes, and what keeps other users and web sites away from them.

use super::request::Request;
use super::{assets, code, contents, profile, timeline};
use crate::library::Library;
use crate::{Database, peer};
use anyhow::Result;
use axum::Router;
use axum::extract::connect_info::Connected;
use axum::extract::{self, ConnectInfo, Query};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::IncomingStream;
use rusqlite::InterruptHandle;
use std::path::Path;
use std::sync::Arc;
use tokio::net::TcpListener;
use tokio::sync::Mutex;

/// Gives JSON.
type Question = fn(&Database, &Library, &Request) -> Result<String>;

const QUESTIONS: [(&str, Question); 5] = [
    ("/api/contents", contents::answer),
    ("/api/timeline", timeline::answer),
    ("/api/profile", profile::answer),
    ("/api/function", code::answer),
    ("/api/query", profile::query),
];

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

/// Each question has its own connection, so that a slow one holds up no other. They are all opened here, and so stay
/// with this file even if a new run takes its name.
pub fn routes(path: &Path, library: Library) -> Result<Router> {
    contents::check(&Database::open(path)?, &library)?;
    let library = Arc::new(library);
    let mut router = Router::new()
        .route("/", get(async || asset("index.html")))
        .route("/assets/{name}", get(async |extract::Path(name): extract::Path<String>| asset(&name)));
    for (route, question) in QUESTIONS {
        let (database, library) = (Arc::new(Mutex::new(Database::open(path)?)), library.clone());
        router = router.route(route, get(move |Query(request)| ask(question, database, library, request)));
    }
    Ok(router.layer(middleware::from_fn(guard)))
}

fn asset(name: &str) -> Response {
    match assets::find(name) {
        Some((media_type, text)) => ([(header::CONTENT_TYPE, media_type)], text).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

/// Stops the statement in progress when the browser stops waiting for it: a plug-in may never end.
struct InterruptOnDrop(InterruptHandle);

impl Drop for InterruptOnDrop {
    fn drop(&mut self) {
        self.0.interrupt();
    }
}

async fn ask(question: Question, database: Arc<Mutex<Database>>, library: Arc<Library>, request: Request) -> Response {
    let database = database.lock_owned().await;
    let _interrupt = InterruptOnDrop(database.connection().get_interrupt_handle());
    // The runtime has one thread, so the next question cannot start between this one's end and the interrupt.
    match tokio::task::spawn_blocking(move || (question(&database, &library, &request), database)).await {
        Ok((Ok(json), _)) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Ok((Err(error), _)) => (StatusCode::BAD_REQUEST, format!("{error:#}")).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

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
async fn guard(ConnectInfo(visitor): ConnectInfo<Visitor>, request: extract::Request, next: Next) -> Response {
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
