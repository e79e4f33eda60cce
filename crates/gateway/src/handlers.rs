//! The dispatch table: from a method's gRPC path to the function that answers it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures::future::{BoxFuture, ready};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use hearth_aip::{Code, Error, Result, request};
use hearth_api::methods::Method;
use prost::Message;

use crate::answer::{Answer, Content};
use crate::{Caller, traffic};

/// One direction of a streaming call. An error ends it.
pub type Messages<T> = BoxStream<'static, Result<T>>;

type Unary = dyn Fn(Caller, Bytes) -> BoxFuture<'static, Result<Answer>> + Send + Sync;
type Streaming = dyn Fn(Caller, Messages<Bytes>) -> BoxFuture<'static, Result<Messages<Bytes>>> + Send + Sync;

#[derive(Clone)]
pub(crate) enum Handler {
    Unary(Arc<Unary>),
    Streaming(Arc<Streaming>),
}

/// Who gets as far as a method's handler, which then checks their rights on what the request names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Users,
    UsersAndWorkloads,
    /// No token is read, and the caller is [`Caller::Anonymous`].
    Anyone,
}

#[derive(Default)]
pub struct Handlers(HashMap<&'static str, (Audience, Handler)>);

impl Handlers {
    pub fn add<M, F>(&mut self, audience: Audience, handler: impl Fn(Caller, M::Request) -> F + Send + Sync + 'static)
    where
        M: Method,
        F: Future<Output = Result<M::Response>> + Send + 'static,
    {
        self.add_unary::<M, _, _>(audience, handler, |response| Content::Protobuf(response.encode_to_vec().into()));
    }

    /// For a handler that has its response as proto3 JSON already, which a REST caller is then sent as it is.
    pub fn add_json<M, F>(
        &mut self,
        audience: Audience,
        handler: impl Fn(Caller, M::Request) -> F + Send + Sync + 'static,
    ) where
        M: Method,
        F: Future<Output = Result<String>> + Send + 'static,
    {
        self.add_unary::<M, _, _>(audience, handler, Content::Json);
    }

    /// For a method that streams its requests, its responses or both. A side that does not is a stream of one.
    pub fn add_streaming<M, F>(
        &mut self,
        audience: Audience,
        handler: impl Fn(Caller, Messages<M::Request>) -> F + Send + Sync + 'static,
    ) where
        M: Method,
        F: Future<Output = Result<Messages<M::Response>>> + Send + 'static,
    {
        let erased = move |caller, requests: Messages<Bytes>| {
            let requests = requests.and_then(|bytes| ready(request::decode::<M::Request>(bytes))).boxed();
            let (started, responses) = (Instant::now(), Box::pin(handler(caller, requests)));
            let encoded = async { Ok(responses.await?.map_ok(|it| Bytes::from(it.encode_to_vec())).boxed()) };
            encoded.inspect(move |result| traffic::record_call(M::PATH, result, started)).boxed()
        };
        self.0.insert(M::PATH, (audience, Handler::Streaming(Arc::new(erased))));
    }

    fn add_unary<M, F, T>(
        &mut self,
        audience: Audience,
        handler: impl Fn(Caller, M::Request) -> F + Send + Sync + 'static,
        encode: fn(T) -> Content,
    ) where
        M: Method,
        F: Future<Output = Result<T>> + Send + 'static,
        T: 'static,
    {
        let descriptor = <M::Response as hearth_api::Message>::descriptor;
        let erased = move |caller, bytes: Bytes| {
            let request = request::decode::<M::Request>(bytes);
            // Boxed at once: a handler's future can be large, and an unoptimised build copies it at each move.
            let (started, answer) = (Instant::now(), request.map(|request| Box::pin(handler(caller, request))));
            let answer = async move { Ok(Answer { descriptor, content: encode(answer?.await?) }) };
            answer.inspect(move |result| traffic::record_call(M::PATH, result, started)).boxed()
        };
        self.0.insert(M::PATH, (audience, Handler::Unary(Arc::new(erased))));
    }

    pub(crate) fn is_streaming(&self, path: &str) -> bool {
        matches!(self.0.get(path), Some((_, Handler::Streaming(_))))
    }

    /// Both protocols come through here before they read a body.
    pub(crate) fn admit(&self, caller: Result<Caller>, path: &str) -> Result<(Caller, Handler)> {
        let (name, found) = (|| path.trim_start_matches('/').replace('/', "."), self.0.get(path));
        let audience = found.map_or(Audience::Users, |(audience, _)| *audience);
        let caller = if audience == Audience::Anyone { Caller::Anonymous } else { caller? };
        if matches!(caller, Caller::Workload { .. }) && audience == Audience::Users {
            let why = format!("A job's credential is for its project's storage only, and cannot call {}.", name());
            return Err(Error::new(Code::PermissionDenied, why));
        }
        let (_, handler) =
            found.ok_or_else(|| Error::unimplemented(format!("Hearth does not implement {}.", name())))?;
        Ok((caller, handler.clone()))
    }
}
