//! Unary gRPC calls, passed on as bytes.

use axum::body::Body;
use bytes::{Buf, BufMut, Bytes};
use hearth_aip::{Error, Result};
use http::header::CONTENT_TYPE;
use http::{Request, Response};
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

use crate::answer::field_mask;
use crate::{Caller, Handlers, MAX_REQUEST_BYTES};

pub fn is_grpc(request: &Request<Body>) -> bool {
    request.headers().get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"))
}

pub(crate) async fn handle(handlers: &Handlers, caller: Result<Caller>, request: Request<Body>) -> Response<Body> {
    let admitted = handlers.admit(caller, request.uri().path());
    let (handler, selection) = match admitted.and_then(|handler| Ok((handler, field_mask(request.headers())?))) {
        Ok(admitted) => admitted,
        Err(error) => return refusal(error),
    };
    let service = tower::service_fn(move |request: tonic::Request<Bytes>| {
        let (answer, selection) = (handler(request.into_inner()), selection.clone());
        async move {
            let answer = answer.await.and_then(|answer| answer.select(selection.as_ref())?.into_protobuf());
            answer.map(tonic::Response::new).map_err(status)
        }
    });
    let mut grpc = tonic::server::Grpc::new(Verbatim).max_decoding_message_size(MAX_REQUEST_BYTES);
    grpc.unary(service, request).await.map(Body::new)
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
