//! Autoscaling policies, and Dataproc's documented algorithm. Demand is measured in workers.

use std::time::{Duration, SystemTime};

use hearth_aip::error::Problems;
use hearth_aip::location::Location;
use hearth_aip::message::without_output_only;
use hearth_aip::{Error, Result};
use hearth_api::dataproc::autoscaling_policy::Algorithm;
use hearth_api::dataproc::basic_autoscaling_algorithm::Config;
use hearth_api::dataproc::{AutoscalingPolicy, BasicAutoscalingAlgorithm, BasicYarnAutoscalingConfig};
use serde::{Deserialize, Serialize};

use crate::machine::MAX_INSTANCES;
use crate::time::{DAY, MINUTE};
use crate::{fields, names, time};

pub const COLLECTION: &str = "autoscalingPolicies";
/// Keeps a mean of 2.0000000001 workers from being rounded up to 3.
const ROUNDING: f64 = 1e-6;

/// The policy as it is stored, with its defaults.
pub fn accept(location: &Location, requested: &AutoscalingPolicy) -> Result<AutoscalingPolicy> {
    let mut policy = without_output_only(requested)?;
    fields::review(&policy)?;
    policy.name = location.member(COLLECTION, &policy.id);
    if let Some(Algorithm::BasicAlgorithm(basic)) = &mut policy.algorithm {
        basic.cooldown_period = basic.cooldown_period.or(time::seconds(120));
    }
    if let Some(primary) = policy.worker_config.as_mut().filter(|primary| primary.min_instances == 0) {
        primary.min_instances = 2;
    }
    let mut groups: Vec<_> = policy.worker_config.iter_mut().chain(&mut policy.secondary_worker_config).collect();
    if groups.iter().all(|group| group.weight == 0) {
        groups.iter_mut().for_each(|group| group.weight = 1);
    }
    check(&policy).map(|()| policy)
}

fn check(policy: &AutoscalingPolicy) -> Result<()> {
    let mut problems = Problems::default();
    names::POLICY.require(&policy.id, &mut problems);
    names::check_labels(&policy.labels, &mut problems);
    problems.require(policy.worker_config.is_some(), || "The policy must have workerConfig".to_owned());
    for (field, group, least) in
        [("workerConfig", policy.worker_config, 2), ("secondaryWorkerConfig", policy.secondary_worker_config, 0)]
    {
        let Some(group) = group else { continue };
        problems.require(
            least <= group.min_instances
                && group.min_instances <= group.max_instances
                && group.max_instances <= MAX_INSTANCES,
            || format!("{field} must have {least} <= minInstances <= maxInstances <= {MAX_INSTANCES}"),
        );
        problems.require(group.weight >= 0, || format!("{field}.weight must not be negative"));
    }
    time::check("basicAlgorithm.cooldownPeriod", basic(policy).cooldown_period, 2 * MINUTE..=DAY, &mut problems);
    let Some(factors) = factors(policy) else {
        problems.add("The policy must have basicAlgorithm.yarnConfig or basicAlgorithm.sparkStandaloneConfig");
        return problems.into_result();
    };
    problems.require(factors.graceful_decommission_timeout.is_some(), || {
        "gracefulDecommissionTimeout is required".to_owned()
    });
    time::check("gracefulDecommissionTimeout", factors.graceful_decommission_timeout, 0..=DAY, &mut problems);
    for (field, value) in [
        ("scaleUpFactor", factors.scale_up_factor),
        ("scaleDownFactor", factors.scale_down_factor),
        ("scaleUpMinWorkerFraction", factors.scale_up_min_worker_fraction),
        ("scaleDownMinWorkerFraction", factors.scale_down_min_worker_fraction),
    ] {
        problems.require((0.0..=1.0).contains(&value), || format!("{field} must be between 0 and 1, and is {value}"));
    }
    problems.into_result()
}

/// The name of the policy that a cluster's `policyUri` refers to, which must be in the cluster's own location.
pub fn policy_name(uri: &str, cluster: &Location) -> Result<String> {
    let (location, id) = Location::parse_member(&uri[uri.find("projects/").unwrap_or(0)..], COLLECTION)?;
    if location != *cluster {
        return Err(Error::invalid(format!("Autoscaling policy '{uri}' must be in the cluster's project and region")));
    }
    Ok(location.member(COLLECTION, id))
}

fn basic(policy: &AutoscalingPolicy) -> BasicAutoscalingAlgorithm {
    policy.algorithm.map(|Algorithm::BasicAlgorithm(basic)| basic).unwrap_or_default()
}

/// The two configurations have the same meaning here, since demand always comes from Spark.
fn factors(policy: &AutoscalingPolicy) -> Option<BasicYarnAutoscalingConfig> {
    let basic = basic(policy);
    let standalone = basic.spark_standalone_config.map(|spark| BasicYarnAutoscalingConfig {
        graceful_decommission_timeout: spark.graceful_decommission_timeout,
        scale_up_factor: spark.scale_up_factor,
        scale_down_factor: spark.scale_down_factor,
        scale_up_min_worker_fraction: spark.scale_up_min_worker_fraction,
        scale_down_min_worker_fraction: spark.scale_down_min_worker_fraction,
    });
    basic.config.map(|Config::YarnConfig(yarn)| yarn).or(standalone)
}

pub fn cooldown(policy: &AutoscalingPolicy) -> Duration {
    time::span(basic(policy).cooldown_period).unwrap_or_default()
}

pub fn decommission_timeout(policy: &AutoscalingPolicy) -> Duration {
    factors(policy).and_then(|factors| time::span(factors.graceful_decommission_timeout)).unwrap_or_default()
}

/// What jobs hold and wait for, in workers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Load {
    pub allocated: f64,
    pub pending: f64,
}

impl Load {
    /// Room that is free while something waits is of no use to it, so it counts as needed.
    pub fn need(self, workers: u32) -> f64 {
        if self.pending > 0.0 { self.pending + self.allocated.max(workers.into()) } else { self.allocated }
    }
}

/// The mean of the need since the start of a cooldown, each value weighted by how long it held.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub start: SystemTime,
    latest: f64,
    since: SystemTime,
    worker_seconds: f64,
}

impl Window {
    pub fn new(need: f64, now: SystemTime) -> Self {
        Self { start: now, latest: need, since: now, worker_seconds: 0.0 }
    }

    pub fn record(&mut self, need: f64, now: SystemTime) {
        if (need - self.latest).abs() > ROUNDING {
            (self.worker_seconds, self.latest, self.since) = (self.total(now), need, now);
        }
    }

    pub fn mean(&self, now: SystemTime) -> f64 {
        self.total(now) / now.duration_since(self.start).unwrap_or_default().as_secs_f64().max(ROUNDING)
    }

    fn total(&self, now: SystemTime) -> f64 {
        self.worker_seconds + self.latest * now.duration_since(self.since).unwrap_or_default().as_secs_f64()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub primary: u32,
    pub secondary: u32,
}

/// The size that a cluster should have after a cooldown in which it needed `mean_need` workers.
pub fn recommend(policy: &AutoscalingPolicy, current: Size, mean_need: f64) -> Size {
    let factors = factors(policy).unwrap_or_default();
    let workers = f64::from(current.primary + current.secondary);
    let gap = (mean_need - ROUNDING).ceil() - workers;
    let (change, least_fraction) = if gap > 0.0 {
        ((gap * factors.scale_up_factor - ROUNDING).ceil(), factors.scale_up_min_worker_fraction)
    } else {
        ((gap * factors.scale_down_factor - ROUNDING).trunc(), factors.scale_down_min_worker_fraction)
    };
    let target = if change.abs() > least_fraction * workers { workers + change } else { workers };

    let [primary, secondary] = [policy.worker_config, policy.secondary_worker_config].map(Option::unwrap_or_default);
    let within = |size: f64, min: i32, max: i32| size.min(max.into()).max(min.into());
    let fits = |size: u32, min, max| (within(size.into(), min, max) - f64::from(size)).abs() < ROUNDING;
    if (target - workers).abs() < ROUNDING
        && fits(current.primary, primary.min_instances, primary.max_instances)
        && fits(current.secondary, secondary.min_instances, secondary.max_instances)
    {
        return current;
    }
    // By weight, and then each group takes up what the other's bounds leave over.
    let share = f64::from(primary.weight) / (f64::from(primary.weight) + f64::from(secondary.weight)).max(1.0);
    let by_weight = within((target * share).round(), primary.min_instances, primary.max_instances);
    let secondaries = within(target - by_weight, secondary.min_instances, secondary.max_instances);
    let primaries = within(target - secondaries, primary.min_instances, primary.max_instances);
    Size { primary: primaries as u32, secondary: secondaries as u32 }
}

#[cfg(test)]
pub(crate) mod tests {
    use std::time::UNIX_EPOCH;

    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    pub(crate) fn policy(factor: f64, fraction: f64, primaries: u32, secondaries: u32) -> AutoscalingPolicy {
        let policy = json!({
            "id": "policy", "workerConfig": {"maxInstances": primaries}, "secondaryWorkerConfig": {"maxInstances": secondaries},
            "basicAlgorithm": {"yarnConfig": {"gracefulDecommissionTimeout": "600s", "scaleUpFactor": factor, "scaleDownFactor": factor,
                                              "scaleUpMinWorkerFraction": fraction, "scaleDownMinWorkerFraction": fraction}},
        });
        accept(&Location::default(), &hearth_aip::json::from_str(&policy.to_string()).unwrap()).unwrap()
    }

    #[test]
    fn the_documented_examples_hold() {
        let primaries = |factor, fraction, current, need| {
            recommend(&policy(factor, fraction, 100, 0), Size { primary: current, secondary: 0 }, need).primary
        };
        assert_eq!(primaries(0.5, 0.0, 10, 15.0), 13);
        assert_eq!(primaries(0.5, 0.0, 10, 5.0), 8);
        assert_eq!(primaries(1.0, 0.1, 20, 22.0), 20);
        assert_eq!(primaries(1.0, 0.1, 20, 22.1), 23);
        let split = recommend(&policy(1.0, 0.0, 3, 50), Size { primary: 2, secondary: 0 }, 10.0);
        assert_eq!(split, Size { primary: 3, secondary: 7 });
    }

    #[test]
    fn the_mean_is_weighted_by_time() {
        let at = |seconds| UNIX_EPOCH + Duration::from_secs(seconds);
        let mut window = Window::new(Load { allocated: 1.0, pending: 6.0 }.need(2), at(0));
        window.record(0.0, at(30));
        assert!((window.mean(at(120)) - 2.0).abs() < ROUNDING);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_recommendation_is_within_bounds_and_never_overshoots(
            factor in 0.0..=1.0, most in (2..20u32, 0..20u32), current in (0..20u32, 0..20u32), need in 0.0..60.0f64,
        ) {
            let current = Size { primary: current.0.clamp(2, most.0), secondary: current.1.min(most.1) };
            let next = recommend(&policy(factor, 0.0, most.0, most.1), current, need);
            prop_assert!((2..=most.0).contains(&next.primary) && next.secondary <= most.1);
            let (before, after, wanted) = (current.primary + current.secondary, next.primary + next.secondary, need.ceil() as u32);
            prop_assert!((before.min(wanted)..=before.max(wanted)).contains(&after));
        }
    }
}
