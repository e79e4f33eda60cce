//! The two pages that the gateway writes itself.

use axum::body::Body;
use axum::response::{Html, IntoResponse};
use hearth_model::cluster::Cluster;
use hearth_model::cluster::web::{HISTORY_UI, MASTER_UI};
use http::{Response, StatusCode};

use super::web_ports::WebPorts;

/// A cluster's running Spark jobs, each with a link to its own pages.
pub(super) fn live_spark(cluster: &Cluster, ports: &WebPorts) -> Response<Body> {
    let to_ui = |ui: &str, text: &str| link(&format!("{}/{ui}/", cluster.gateway_path()), text);
    let item = |(ui, id): (&str, &str)| format!("<li>{}</li>", to_ui(ui, id));
    let jobs = match ports.jobs().map(item).collect::<String>() {
        none if none.is_empty() => "<p>No job has a Spark UI now.</p>".to_owned(),
        items => format!("<ul>{items}</ul>"),
    };
    let mut others = vec![to_ui(HISTORY_UI, "Finished jobs")];
    others.extend(ports.get(MASTER_UI).map(|_| to_ui(MASTER_UI, "Master and workers")));
    let title = format!("Running Spark jobs on {}", cluster.public.cluster_name);
    page(&title, &format!("{jobs}<p>{}</p>", others.join(" · "))).into_response()
}

/// For a request that another site may have made. A click here makes it the owner's.
pub(super) fn confirmation(target: &str) -> Response<Body> {
    let body = format!(
        "<p>This request may have come from another site, and some of a cluster's pages end jobs or delete data. \
         If you meant it, continue to {}.</p>",
        link(target, target)
    );
    (StatusCode::FORBIDDEN, page("Open this page?", &body)).into_response()
}

fn page(title: &str, body: &str) -> Html<String> {
    let title = escape(title);
    let style = "font: 16px/1.6 system-ui, sans-serif; margin: 2em; overflow-wrap: anywhere";
    Html(format!(
        "<!doctype html><html lang=\"en\"><title>{title}</title><link rel=\"icon\" href=\"data:,\">\
         <body style=\"{style}\"><h1>{title}</h1>{body}</body></html>"
    ))
}

fn link(target: &str, text: &str) -> String {
    format!("<a href=\"{}\">{}</a>", escape(target), escape(text))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_text() {
        assert_eq!(super::link("/a?\"&", "<b>"), "<a href=\"/a?&quot;&amp;\">&lt;b&gt;</a>");
    }
}
