//! The routes.

use super::guard::guard;
use super::request::PageRequest;
use super::{assets, code, contents, plugin, profile, timeline};
use crate::database::Database;
use crate::library::Library;
use anyhow::Result;
use axum::extract::{self, Query};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use rusqlite::InterruptHandle;
use std::path::Path;
use std::sync::Arc;
use tokio::sync::Mutex;

/// Gives JSON.
type Question = fn(&Database, &Library, &PageRequest) -> Result<String>;

const QUESTIONS: [(&str, Question); 5] = [
    ("/api/contents", contents::answer),
    ("/api/timeline", timeline::answer),
    ("/api/profile", profile::answer),
    ("/api/function", code::answer),
    ("/api/query", plugin::answer),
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

async fn ask(
    question: Question,
    database: Arc<Mutex<Database>>,
    library: Arc<Library>,
    request: PageRequest,
) -> Response {
    let database = database.lock_owned().await;
    let _interrupt = InterruptOnDrop(database.connection().get_interrupt_handle());
    // The runtime has one thread, so the next question cannot start between this one's end and the interrupt.
    match tokio::task::spawn_blocking(move || (question(&database, &library, &request), database)).await {
        Ok((Ok(json), _)) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Ok((Err(error), _)) => (StatusCode::BAD_REQUEST, format!("{error:#}")).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
