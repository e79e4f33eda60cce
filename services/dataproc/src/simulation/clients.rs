//! Clients, which send a request again until it is answered.

use serde_json::Value;

use super::requests::{Kind, Request};
use super::world::Invariant::*;
use super::world::World;

pub struct Answer {
    pub status: u16,
    pub body: Value,
}

pub struct Client {
    pub request: Request,
    /// How many copies of the request the server is working on.
    pub in_flight: u32,
    pub sent: u32,
    /// The first that was not a server's error.
    pub answer: Option<Answer>,
}

impl Client {
    pub fn new(request: Request) -> Self {
        Self { request, in_flight: 0, sent: 0, answer: None }
    }

    pub fn is_done(&self) -> bool {
        self.answer.is_some() && self.in_flight == 0
    }

    pub fn must_send(&self) -> bool {
        self.answer.is_none() && self.in_flight == 0
    }

    /// What the server answered, if it accepted the request.
    pub fn accepted(&self) -> Option<&Value> {
        self.answer.as_ref().filter(|answer| answer.status == 200).map(|answer| &answer.body)
    }

    pub fn receive(&mut self, number: usize, answer: Answer, world: &mut World) {
        let (status, message) = (answer.status, answer.body["error"]["message"].as_str().unwrap_or_default());
        world.log(format_args!("request {number} is answered {status} {}", message.lines().next().unwrap_or_default()));
        assert_ne!(answer.body["error"]["status"], "INVALID_ARGUMENT", "{message}");
        self.in_flight -= 1;
        let has_effect = world.ledger.effective.contains(&number);
        match (status, self.request.kind) {
            (500.., _) => return,
            (200, Kind::Cancel) => {
                self.request.works.iter().for_each(|name| world.ledger.works.get_mut(name).unwrap().is_cancelled = true)
            }
            // These make nothing. A cluster that is already being deleted answers with that operation.
            (200, Kind::DeleteWork | Kind::DeleteCluster) => {}
            (200, _) => world.require(NothingLost, has_effect, || format!("request {number} is accepted, unstored")),
            _ => world.require(NothingDoubled, !has_effect, || format!("request {number} took effect, and is refused")),
        }
        // A copy that is still on its way may yet be accepted, which is then the answer that counts.
        if self.accepted().is_none() {
            self.answer = Some(answer);
        }
    }
}
