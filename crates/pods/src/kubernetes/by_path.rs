//! Requests for objects of any kind, as plain JSON. A path starts with `/api` or `/apis`, and may have a query.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{Method, Request, StatusCode};
use serde_json::Value;

use super::target::Target;

const TIMEOUT: Duration = Duration::from_secs(10);
const JSON: &str = "application/json";

/// Each reads as the end of a sentence about the API server.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    /// It could not be reached, took too long, or did not answer in JSON.
    #[error("does not answer")]
    NoAnswer,
    #[error("answered {status}: {message}")]
    Status { status: StatusCode, message: String },
    #[error("cannot be asked for that path: {0}")]
    InvalidPath(#[from] http::Error),
}

impl Target {
    pub async fn is_ready(&self) -> bool {
        self.exchange(Method::GET, "/readyz", None).await.is_ok_and(|(status, _)| status.is_success())
    }

    /// An object or a list that must exist.
    pub async fn get(&self, path: &str) -> Result<Value, RequestError> {
        self.send(Method::GET, path, None).await
    }

    pub async fn find(&self, path: &str) -> Result<Option<Value>, RequestError> {
        match self.get(path).await {
            Err(RequestError::Status { status: StatusCode::NOT_FOUND, .. }) => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn create(&self, collection: &str, object: &Value) -> Result<(), RequestError> {
        self.send(Method::POST, collection, Some((JSON, object))).await.map(drop)
    }

    pub async fn merge_patch(&self, path: &str, patch: &Value) -> Result<(), RequestError> {
        self.send(Method::PATCH, path, Some(("application/merge-patch+json", patch))).await.map(drop)
    }

    /// A server-side apply, which takes the object's fields over from any other manager. The path has no query.
    pub async fn apply(&self, path: &str, object: &Value) -> Result<(), RequestError> {
        let path = format!("{path}?fieldManager=hearth&force=true");
        self.send(Method::PATCH, &path, Some(("application/apply-patch+yaml", object))).await.map(drop)
    }

    /// An object, or those of a collection that the query selects.
    pub async fn delete(&self, path: &str) -> Result<(), RequestError> {
        self.send(Method::DELETE, path, None).await.map(drop)
    }

    async fn send(&self, method: Method, path: &str, body: Option<(&str, &Value)>) -> Result<Value, RequestError> {
        let (status, answer) = self.exchange(method, path, body).await?;
        let answer: Value = serde_json::from_slice(&answer).map_err(|_| RequestError::NoAnswer)?;
        if status.is_success() {
            return Ok(answer);
        }
        Err(RequestError::Status { status, message: answer["message"].as_str().unwrap_or_default().to_owned() })
    }

    /// A body comes with its media type.
    async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<(StatusCode, Vec<u8>), RequestError> {
        let (media_type, body) =
            body.map_or((JSON, String::new()), |(media_type, body)| (media_type, body.to_string()));
        let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, media_type);
        let request = request.body(body.into_bytes().into())?;
        let answer = async {
            let (head, body) = self.0.send(request).await.ok()?.into_parts();
            Some((head.status, body.collect_bytes().await.ok()?.into()))
        };
        tokio::time::timeout(TIMEOUT, answer).await.ok().flatten().ok_or(RequestError::NoAnswer)
    }
}

#[cfg(test)]
mod tests {
    use axum::extract::Request;
    use serde_json::json;
    use tokio::sync::mpsc;

    use super::*;

    /// Tells of each request. Under `/api/STATUS` it answers with that status, and elsewhere with plain text.
    async fn server() -> (Target, mpsc::UnboundedReceiver<String>) {
        let (sender, requests) = mpsc::unbounded_channel();
        let answer = async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = String::from_utf8(axum::body::to_bytes(body, 1024).await.unwrap().into()).unwrap();
            let media_type = head.headers[CONTENT_TYPE].to_str().unwrap();
            sender.send(format!("{} {} {media_type} {body}", head.method, head.uri)).unwrap();
            match head.uri.path().strip_prefix("/api/") {
                Some(status) => (status.parse().unwrap(), r#"{"message":"why"}"#),
                None => (StatusCode::OK, "ok"),
            }
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        (Target(kube::Config::new(url.parse().unwrap()).try_into().unwrap()), requests)
    }

    #[tokio::test]
    async fn each_write_has_its_method_and_media_type() {
        let ((target, mut requests), object) = (server().await, json!({"a": 1}));
        target.create("/api/201", &object).await.unwrap();
        target.merge_patch("/api/200", &object).await.unwrap();
        target.apply("/api/200", &object).await.unwrap();
        target.delete("/api/200?labelSelector=a%3Db").await.unwrap();
        for expected in [
            r#"POST /api/201 application/json {"a":1}"#,
            r#"PATCH /api/200 application/merge-patch+json {"a":1}"#,
            r#"PATCH /api/200?fieldManager=hearth&force=true application/apply-patch+yaml {"a":1}"#,
            "DELETE /api/200?labelSelector=a%3Db application/json ",
        ] {
            assert_eq!(requests.recv().await.unwrap(), expected);
        }
    }

    #[tokio::test]
    async fn an_absent_object_differs_from_a_failure() {
        let (target, _requests) = server().await;
        assert!(target.is_ready().await);
        assert_eq!(target.find("/api/200").await.unwrap(), Some(json!({"message": "why"})));
        assert_eq!(target.find("/api/404").await.unwrap(), None);
        assert_eq!(target.find("/api/403").await.unwrap_err().to_string(), "answered 403 Forbidden: why");
        assert!(matches!(target.get("/text").await, Err(RequestError::NoAnswer)));
        assert!(matches!(target.get("/api/a b").await, Err(RequestError::InvalidPath(_))));
    }
}
