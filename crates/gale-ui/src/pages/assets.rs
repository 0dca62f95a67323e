//! The files of `web/`, which are part of the binary.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use include_dir::{Dir, include_dir};

use crate::App;

static WEB: Dir = include_dir!("$CARGO_MANIFEST_DIR/web");

const MEDIA_TYPES: [(&str, &str); 4] = [
    (".html", "text/html; charset=utf-8"),
    (".js", "text/javascript; charset=utf-8"),
    (".css", "text/css; charset=utf-8"),
    (".svg", "image/svg+xml"),
];

pub fn routes() -> Router<App> {
    let mut router = Router::new();
    for file in WEB.files().chain(WEB.dirs().flat_map(Dir::files)) {
        let path = format!("/{}", file.path().display());
        let Some((_, media_type)) = MEDIA_TYPES.into_iter().find(|(ending, _)| path.ends_with(ending)) else {
            continue;
        };
        let serve = get(move || async move { ([(CONTENT_TYPE, media_type)], file.contents()) });
        if path == "/index.html" {
            router = router.route("/", serve.clone());
        }
        router = router.route(&path, serve);
    }
    router
}
