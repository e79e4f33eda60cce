//! Browsers' sessions. A token buys a code, and the code buys one session, which has the token's rights for as long as
//! that has them. Only hashes are stored.

use std::time::{Duration, SystemTime};

use hearth_aip::{Code, Error, Result};
use hearth_gateway::Caller;
use hearth_record::digest;
use hearth_store::{Document, Order, Query, Write};
use serde::{Deserialize, Serialize};

use super::{holder_among, tokens};
use crate::records::past_conflicts;
use crate::{Context, RequestContext, new_secret, servers};

const KIND: &str = "session";
const CODE_LIFETIME: Duration = Duration::from_secs(300);
/// Of codes and sessions together. Another ends the oldest.
const MAX_FOR_A_TOKEN: usize = 100;
const ATTEMPTS: usize = 10;

/// Two secrets, of which neither is any use alone: a cookie goes to every port of its host, and scripts can read a key.
pub struct Session {
    pub cookie: String,
    pub key: String,
}

#[derive(Serialize, Deserialize)]
struct Grant {
    /// The hash of the token whose rights it has.
    token: String,
    expires: SystemTime,
}

impl Session {
    pub const LIFETIME: Duration = Duration::from_secs(24 * 3600);

    fn name(&self) -> String {
        digest(&format!("session {} {}", self.cookie, self.key))
    }
}

fn code_name(code: &str) -> String {
    digest(&format!("code {code}"))
}

impl Grant {
    fn decode(document: &Document) -> Result<Self> {
        serde_json::from_str(&document.body).map_err(Error::internal)
    }

    fn create(&self, name: String) -> Result<Write> {
        let body = serde_json::to_string(self).map_err(Error::internal)?;
        Ok(Write::Put(Document { kind: KIND.to_owned(), name, body, ..Document::default() }))
    }
}

fn deletion(document: &Document) -> Write {
    Write::Delete(document.key(), document.version)
}

fn refusal(why: &str) -> Error {
    Error::new(Code::Unauthenticated, format!("{why} Run `hearth console` for a new link."))
}

/// Signs browsers in and out.
#[derive(Clone)]
pub struct Sessions(pub(crate) Context);

impl Sessions {
    /// A code that [`Self::sign_in`] takes once.
    pub async fn new_sign_in_code(&self, token: &str) -> Result<String> {
        let (code, now) = (new_secret(), self.0.now());
        let grant = Grant { token: digest(token), expires: now + CODE_LIFETIME };
        let only = || Error::denied("Only the owner's token or a named token can sign in to the console.");
        let ctx = self.audited_as(self.holder_of(&grant).await?.ok_or_else(only)?, "CreateConsoleLink");
        let attempt = || async {
            let (mut writes, mut own) = (vec![grant.create(code_name(&code))?], 1);
            for document in self.0.documents(Query::of(KIND).under("").ordered(Order::NewestFirst)).await? {
                let other = Grant::decode(&document)?;
                own += usize::from(other.token == grant.token);
                if other.expires <= now || (other.token == grant.token && own > MAX_FOR_A_TOKEN) {
                    writes.push(deletion(&document));
                }
            }
            ctx.commit(writes).await
        };
        past_conflicts(ATTEMPTS, attempt).await?;
        Ok(code)
    }

    pub async fn sign_in(&self, code: &str) -> Result<Session> {
        let spent = || refusal("This link has been used, or is more than five minutes old.");
        let (document, grant, caller) = self.granted(&code_name(code)).await?.ok_or_else(spent)?;
        let session = Session { cookie: new_secret(), key: new_secret() };
        let lasting = Grant { expires: self.0.now() + Session::LIFETIME, ..grant };
        let writes = vec![deletion(&document), lasting.create(session.name())?];
        match self.audited_as(caller, "SignIn").commit(writes).await {
            Err(error) if error.is_conflict() => Err(spent()),
            other => other.map(|()| session),
        }
    }

    pub async fn session_holder(&self, session: &Session) -> Result<Caller> {
        let found = self.granted(&session.name()).await?;
        found.map(|(_, _, caller)| caller).ok_or_else(|| refusal("You are not signed in."))
    }

    pub async fn sign_out(&self, session: &Session) -> Result<()> {
        let Some((document, _, caller)) = self.granted(&session.name()).await? else { return Ok(()) };
        self.audited_as(caller, "SignOut").commit(vec![deletion(&document)]).await
    }

    async fn granted(&self, name: &str) -> Result<Option<(Document, Grant, Caller)>> {
        let Some(document) = self.0.document(KIND, name).await? else { return Ok(None) };
        let grant = Grant::decode(&document)?;
        let caller = self.holder_of(&grant).await?.filter(|_| self.0.now() < grant.expires);
        Ok(caller.map(|caller| (document, grant, caller)))
    }

    async fn holder_of(&self, grant: &Grant) -> Result<Option<Caller>> {
        if grant.token == digest(&self.0.kernel.config.admin_token) {
            return Ok(Some(Caller::Admin));
        }
        match holder_among(&self.0, tokens::KIND, &grant.token).await? {
            None => holder_among(&self.0, servers::SERVER, &grant.token).await,
            named => Ok(named),
        }
    }

    fn audited_as(&self, caller: Caller, method: &str) -> RequestContext {
        RequestContext::new(&self.0, caller, None, ()).audited(method, "")
    }
}
