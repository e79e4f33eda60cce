//! REST calls: the path, the query and the JSON body become the method's request message.

use std::collections::HashMap;
use std::io::Read;

use axum::body::Body;
use axum::response::IntoResponse;
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use hearth_aip::partial::Selection;
use hearth_aip::template::Template;
use hearth_aip::{Code, Error, Result, json};
use hearth_api::methods::{self, MethodInfo, Route};
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use prost::Message;
use prost_reflect::{DynamicMessage, ReflectMessage, Value};

use crate::answer::field_mask;
use crate::handlers::Handler;
use crate::{Caller, Handlers, MAX_REQUEST_BYTES};

/// Parameters that every Google API takes, for billing or for looks. They change no answer.
const SYSTEM_PARAMETERS: [&str; 5] = ["key", "prettyPrint", "quotaUser", "userProject", ".xgafv"];

/// By [`depth`], so that a request is tried against few of them.
pub(crate) struct Routes(HashMap<usize, Vec<(Template, &'static Route, &'static MethodInfo)>>);

fn depth(path: &str) -> usize {
    path.bytes().filter(|byte| *byte == b'/').count()
}

impl Routes {
    pub(crate) fn new() -> Self {
        let mut routes = HashMap::<_, Vec<_>>::new();
        for method in methods::ALL {
            for route in method.routes {
                routes.entry(depth(route.template)).or_default().push((Template::parse(route.template), route, method));
            }
        }
        Self(routes)
    }

    pub(crate) async fn handle(
        &self,
        handlers: &Handlers,
        caller: Result<Caller>,
        request: Request<Body>,
    ) -> Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let (verb, path) = (verb(&head)?, head.uri.path());
        let (path_fields, route, method) = self
            .0
            .get(&depth(path))
            .into_iter()
            .flatten()
            .filter(|(_, route, _)| route.verb == verb)
            .find_map(|(template, route, method)| Some((template.matches(path)?, route, method)))
            .ok_or_else(|| caller.clone().err().unwrap_or_else(|| unserved(verb, path)))?;
        let (caller, Handler::Unary(handler)) = handlers.admit(caller, method.path)? else {
            return Err(Error::unimplemented(format!(
                "Hearth serves {verb} {path} over gRPC alone, since it streams."
            )));
        };

        let body = read_body(&head, body).await?;
        let mut message = parse_body(method, route, &body)?;
        // Google's Java and Python libraries send a GET whose URL is long as a POST, with the query for its body.
        let is_form = verb == "GET" && text(&head, "content-type").starts_with("application/x-www-form-urlencoded");
        let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let (mut enums_as_numbers, mut selection) = (false, field_mask(&head.headers)?);
        for (name, value) in query.chain(form_urlencoded::parse(if is_form { &body[..] } else { &[] })) {
            match name.trim_start_matches('$') {
                "alt" if value.starts_with("json") => enums_as_numbers = value.contains("enum-encoding=int"),
                "alt" => return Err(Error::invalid(format!("Hearth does not support alt={value}. Use alt=json."))),
                "fields" if value.is_empty() => {}
                "fields" => selection = Some(Selection::parse(&value)?),
                name if SYSTEM_PARAMETERS.contains(&name) => {}
                name => set(&mut message, name, &value)
                    .map_err(|why| Error::invalid(format!("Invalid value for the query parameter '{name}': {why}")))?,
            }
        }
        for (name, value) in path_fields {
            set(&mut message, name, &value).map_err(Error::internal)?;
        }

        let request = message.encode_to_vec();
        // The message is many times the size of its bytes.
        drop((message, body));
        let answer = handler(caller, request.into()).await?.select(selection.as_ref())?;
        Ok(json_response(StatusCode::OK, answer.into_json(enums_as_numbers)?))
    }
}

/// For a route that is not served. A 404 would tell the client that its resource is absent.
pub fn unserved(verb: &str, path: &str) -> Error {
    Error::unimplemented(format!("Hearth does not serve {verb} {path}."))
}

fn text<'a>(head: &'a Parts, name: &str) -> &'a str {
    head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn verb(head: &Parts) -> Result<&str> {
    match text(head, "x-http-method-override") {
        "" => Ok(head.method.as_str()),
        verb if head.method == Method::POST || head.method == verb => Ok(verb),
        _ => Err(Error::invalid(format!("X-HTTP-Method-Override needs POST, not {}.", head.method))),
    }
}

async fn read_body(head: &Parts, body: Body) -> Result<Bytes> {
    let unreadable = |why: &dyn std::fmt::Display| {
        Error::invalid(format!("Could not read the request, whose limit is {MAX_REQUEST_BYTES} bytes: {why}"))
    };
    let bytes = axum::body::to_bytes(body, MAX_REQUEST_BYTES).await.map_err(|error| unreadable(&error))?;
    if text(head, "content-type").contains("protobuf") {
        return Err(Error::invalid("Hearth does not support a Content-Type of protobuf over REST. Send JSON."));
    }
    match text(head, "content-encoding").to_ascii_lowercase().as_str() {
        _ if bytes.is_empty() => Ok(bytes),
        "" | "identity" => Ok(bytes),
        "gzip" => {
            let mut plain = Vec::new();
            let read = MultiGzDecoder::new(&*bytes).take(MAX_REQUEST_BYTES as u64 + 1).read_to_end(&mut plain);
            match read.map_err(|error| unreadable(&error))? {
                ..=MAX_REQUEST_BYTES => Ok(plain.into()),
                _ => Err(unreadable(&"it is longer once decompressed")),
            }
        }
        other => Err(Error::invalid(format!("Hearth does not support Content-Encoding: {other}."))),
    }
}

fn parse_body(method: &MethodInfo, route: &Route, bytes: &[u8]) -> Result<DynamicMessage> {
    let descriptor = hearth_api::descriptor(method.input);
    let mut message = DynamicMessage::new(descriptor.clone());
    if route.body.is_empty() || bytes.trim_ascii().is_empty() {
        return Ok(message);
    }
    match descriptor.get_field_by_name(route.body) {
        Some(field) => {
            let inner = field.kind().as_message().cloned().ok_or_else(|| Error::internal("a body is a message"))?;
            message.set_field(&field, Value::Message(json::parse_request(inner, route.body, bytes)?));
            Ok(message)
        }
        None => json::parse_request(descriptor, "", bytes),
    }
}

/// Sets the field at a dotted path from its text. A repeated field gains an item.
fn set(message: &mut DynamicMessage, path: &str, text: &str) -> std::result::Result<(), String> {
    let (name, rest) = path.split_once('.').unwrap_or((path, ""));
    let descriptor = message.descriptor();
    let field = descriptor.get_field_by_json_name(name).or_else(|| descriptor.get_field_by_name(name));
    let field = field.filter(|field| !field.is_map()).ok_or("the request has no such field")?;
    if !rest.is_empty() {
        return set(message.get_field_mut(&field).as_message_mut().ok_or("the request has no such field")?, rest, text);
    }
    let value = json::scalar(&field.kind(), text)?;
    match message.get_field_mut(&field) {
        Value::List(items) => items.push(value),
        slot => *slot = value,
    }
    Ok(())
}

/// It has the error as an extension, for the gateway to log.
pub fn error_response(error: &Error) -> Response<Body> {
    let status = StatusCode::from_u16(error.code.rest().0).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let mut response = json_response(status, error.to_envelope().to_string().into_bytes());
    response.extensions_mut().insert(error.clone());
    if error.code == Code::Unauthenticated {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer realm=\"hearth\""));
    }
    response
}

pub(crate) fn json_response(status: StatusCode, body: Vec<u8>) -> Response<Body> {
    (status, [(CONTENT_TYPE, "application/json; charset=UTF-8")], body).into_response()
}
