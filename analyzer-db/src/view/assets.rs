//! The page's files, which are part of the binary.

macro_rules! assets {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("assets/", $name)))),*] };
}

const ASSETS: &[(&str, &str)] = assets![
    "api.js",
    "code.js",
    "colours.js",
    "details.js",
    "dom.js",
    "format.js",
    "gestures.js",
    "header.js",
    "icon.svg",
    "index.html",
    "main.js",
    "overview.js",
    "paint.js",
    "state.js",
    "style.css",
    "sweep.js",
    "timeline.js",
    "track-bus.js",
    "track-calls.js",
    "track-counts.js",
    "track-instructions.js",
];

/// A file's media type and text.
pub fn find(name: &str) -> Option<(&'static str, &'static str)> {
    let (_, text) = ASSETS.iter().find(|(known, _)| *known == name)?;
    let media_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((media_type, text))
}
