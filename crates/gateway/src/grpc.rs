//! gRPC calls, passed on as bytes.

use axum::body::Body;
use bytes::{Buf, BufMut, Bytes};
use futures::{StreamExt, TryStreamExt};
use hearth_aip::{Error, Result};
use http::header::CONTENT_TYPE;
use http::{Request, Response};
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

use crate::answer::field_mask;
use crate::handlers::Handler;
use crate::{Caller, Handlers, MAX_REQUEST_BYTES, log};

pub fn is_grpc(request: &Request<Body>) -> bool {
    request.headers().get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"))
}

pub(crate) async fn handle(handlers: &Handlers, caller: Result<Caller>, request: Request<Body>) -> Response<Body> {
    let uri = request.uri().clone();
    let failed = move |error: Error| {
        log::failure(uri.path(), &error);
        status(error)
    };
    let admitted = handlers.admit(caller, request.uri().path());
    let ((caller, handler), selection) = match admitted.and_then(|it| Ok((it, field_mask(request.headers())?))) {
        Ok(admitted) => admitted,
        Err(error) => return failed(error).into_http(),
    };
    let mut grpc = tonic::server::Grpc::new(Verbatim).max_decoding_message_size(MAX_REQUEST_BYTES);
    let response = match handler {
        Handler::Unary(handler) => {
            let service = tower::service_fn(move |request: tonic::Request<Bytes>| {
                let answer = handler(caller.clone(), request.into_inner());
                let (selection, failed) = (selection.clone(), failed.clone());
                async move {
                    let answer = answer.await.and_then(|answer| answer.select(selection.as_ref())?.into_protobuf());
                    answer.map(tonic::Response::new).map_err(failed)
                }
            });
            grpc.unary(service, request).await
        }
        Handler::Streaming(_) if selection.is_some() => {
            return refusal(Error::invalid("Hearth does not support X-Goog-FieldMask on a streaming method."));
        }
        Handler::Streaming(handler) => {
            let service = tower::service_fn(move |request: tonic::Request<tonic::Streaming<Bytes>>| {
                let unreadable = |status: Status| {
                    let limit = format!("whose limit is {MAX_REQUEST_BYTES} bytes");
                    Error::invalid(format!("Could not read a message, {limit}: {}", status.message()))
                };
                let responses = handler(caller.clone(), request.into_inner().map_err(unreadable).boxed());
                let failed = failed.clone();
                async move { Ok(tonic::Response::new(responses.await.map_err(&failed)?.map_err(failed))) }
            });
            grpc.streaming(service, request).await
        }
    };
    response.map(Body::new)
}

pub(crate) fn refusal(error: Error) -> Response<Body> {
    status(error).into_http()
}

fn status(error: Error) -> Status {
    Status::new(tonic::Code::from_i32(error.code as i32), error.message)
}

struct Verbatim;

impl Codec for Verbatim {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, item: Bytes, buffer: &mut EncodeBuf<'_>) -> std::result::Result<(), Status> {
        buffer.put(item);
        Ok(())
    }
}

impl Decoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> std::result::Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
