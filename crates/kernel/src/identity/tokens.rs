//! Named tokens. Only a token's hash is stored, so it is shown once.

use std::time::SystemTime;

use hearth_aip::error::Problems;
use hearth_aip::{Code, Error, Result, names};
use hearth_gateway::User;
use hearth_record::{digest, tag};
use hearth_store::{Document, Query, Write};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Context, OWNER, new_credential};

pub(crate) const KIND: &str = "token";
const MAX_NAME_BYTES: usize = 128;
/// Of groups, of projects and of namespaces.
const MAX_GRANTS: usize = 200;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Token {
    user: User,
    #[serde(default)]
    create_time: Timestamp,
    expire_time: Option<Timestamp>,
}

impl Token {
    /// Its holder, unless it has expired.
    pub fn holder(document: &Document, now: SystemTime) -> Result<Option<User>> {
        let token: Self = serde_json::from_str(&document.body).map_err(Error::internal)?;
        Ok(token
            .expire_time
            .is_none_or(|end| Timestamp::try_from(now).is_ok_and(|now| now < end))
            .then_some(token.user))
    }

    fn check(&self, now: Timestamp) -> Result<()> {
        let (User { name, groups, roles, namespaces, .. }, mut problems) = (&self.user, Problems::default());
        let counts = [groups.len(), roles.len(), namespaces.len()];
        if counts.iter().any(|count| *count > MAX_GRANTS) {
            return Err(Error::invalid(format!(
                "A token may have up to {MAX_GRANTS} groups, roles and namespaces each"
            )));
        }
        for (field, text) in [("name", name)].into_iter().chain(groups.iter().map(|group| ("group", group))) {
            // With a colon, it could pass for one of Kubernetes' own users or groups.
            let is_plain = text.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || b"@._+-".contains(&c));
            let starts_well = text.starts_with(|first: char| first.is_ascii_alphanumeric());
            problems.require(is_plain && starts_well && text.len() <= MAX_NAME_BYTES, || {
                format!(
                    "The {field} '{text}' must be up to {MAX_NAME_BYTES} lower-case letters, digits and @._+-, \
                     starting with a letter or a digit"
                )
            });
        }
        problems.require(![OWNER, crate::audit::UPLOAD_URL].contains(&name.as_str()), || {
            format!("The name {name} is reserved")
        });
        roles.keys().for_each(|project| names::PROJECT.require(project, &mut problems));
        namespaces.iter().for_each(|namespace| names::NAMESPACE.require(namespace, &mut problems));
        problems.require(self.expire_time.is_none_or(|end| now < end), || "expireTime must be in the future".into());
        problems.into_result()
    }
}

pub(crate) async fn create(ctx: &Context, mut token: Token) -> Result<Value> {
    token.create_time = ctx.now().try_into().map_err(Error::internal)?;
    token.check(token.create_time)?;
    let (name, secret, mut answer) = (token.user.name.clone(), new_credential(KIND), json!(token));
    if ctx.document(KIND, &name).await?.is_some() {
        return Err(Error::new(
            Code::AlreadyExists,
            format!("Already exists: {name} has a token. Revoke it to make another."),
        ));
    }
    let tags = [(tag::CREDENTIAL.to_owned(), digest(&secret))].into();
    let document = Document { kind: KIND.to_owned(), name, tags, body: answer.to_string(), ..Document::default() };
    ctx.commit(vec![Write::Put(document)]).await?;
    answer["token"] = secret.into();
    Ok(answer)
}

pub(crate) async fn list(ctx: &Context) -> Result<Value> {
    let documents = ctx.documents(Query::of(KIND)).await?;
    let tokens = documents.iter().map(|document| serde_json::from_str(&document.body).map_err(Error::internal));
    Ok(json!({"tokens": tokens.collect::<Result<Vec<Value>>>()?}))
}

pub(crate) async fn revoke(ctx: &Context, name: &str) -> Result<Value> {
    let token = ctx.document(KIND, name).await?.ok_or_else(|| Error::not_found("Token", name))?;
    ctx.commit(vec![Write::Delete(token.key(), token.version)]).await.map(|()| json!({}))
}

/// The holder of the token of this name, while it is good.
pub async fn named_user(ctx: &Context, name: &str) -> Result<Option<User>> {
    ctx.document(KIND, name).await?.map_or(Ok(None), |token| Token::holder(&token, ctx.now()))
}
