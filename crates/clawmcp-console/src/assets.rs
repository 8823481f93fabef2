//! The files of `assets/`, embedded.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

macro_rules! embed {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../assets/", $name)))),*]
    };
}

type Asset = (&'static str, &'static str);

/// All that the page behind an "Open app" link needs.
#[rustfmt::skip]
const FOR_GUESTS: &[Asset] = embed![
    "apps/cards.js",
    "apps/form.js",
    "apps/frame.js",
    "apps/host-context.js",
    "apps/link.js",
    "apps/messages.js",
    "apps/questions.js",
    "apps/storage.js",
    "apps/view-notices.js",
    "apps/view.css",
    "apps/view.js",
    "blocks.js",
    "console.css",
    "dom.js",
    "icon.svg",
    "json.js",
    "launch/page.css",
    "launch/page.js",
    "schema-form.js",
    "schema-form/controls.js",
    "schema-form/overrides.js",
    "schema-form/schema.js",
];

#[rustfmt::skip]
const FOR_THE_CONSOLE: &[Asset] = embed![
    "api.js",
    "approvals/card.js",
    "approvals/grants.js",
    "approvals/tray.css",
    "approvals/tray.js",
    "apps/chat/approvals.js",
    "apps/chat/chat.css",
    "apps/chat/chips.js",
    "apps/chat/composer.js",
    "apps/chat/conversations.js",
    "apps/chat/drafts.js",
    "apps/chat/entries.js",
    "apps/chat/pane.js",
    "apps/chat/transcript.js",
    "apps/chat/views.js",
    "apps/files.js",
    "apps/launcher.js",
    "apps/lists.js",
    "apps/off.js",
    "apps/page.css",
    "apps/page.js",
    "history/chart.js",
    "history/page.css",
    "history/page.js",
    "history/record.js",
    "settings/add.js",
    "settings/advice.js",
    "settings/catalog.js",
    "settings/code-area.js",
    "settings/conflict.js",
    "settings/drafts.js",
    "settings/editor.js",
    "settings/events.js",
    "settings/install.js",
    "settings/instances.js",
    "settings/login.js",
    "settings/page.css",
    "settings/page.js",
    "settings/publish.js",
    "settings/repair.js",
    "settings/row.js",
    "settings/target.js",
    "settings/tools.js",
    "settings/try.js",
    "shell.js",
    "sign-in.js",
];

/// Open to anyone: they are the same for every user, and the signed-out page needs them.
pub(crate) async fn serve(Path(name): Path<String>) -> Response {
    respond(FOR_THE_CONSOLE.iter().chain(FOR_GUESTS), &name)
}

pub(crate) async fn serve_to_guest(Path(name): Path<String>) -> Response {
    respond(FOR_GUESTS.iter(), &name)
}

fn respond(mut assets: impl Iterator<Item = &'static Asset>, name: &str) -> Response {
    let Some((_, text)) = assets.find(|(known, _)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    ([(CONTENT_TYPE, kind)], *text).into_response()
}
