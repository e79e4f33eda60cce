//! A cluster's workers and load over time, with what its autoscaler decided.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Cluster;

const MAX_SAMPLES: usize = 500;
const MAX_DECISIONS: usize = 100;

/// Oldest first. A sample holds until the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timeline {
    samples: Vec<Timed<Sample>>,
    decisions: Vec<Timed<Decision>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Timed<T> {
    /// In milliseconds since 1970.
    time: u64,
    #[serde(flatten)]
    entry: T,
}

/// In workers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub workers: f64,
    pub allocated: f64,
    pub pending: f64,
}

/// What the autoscaler did at the end of a cooldown in which jobs needed `need` workers on average.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub need: f64,
    pub from: u32,
    pub to: u32,
}

impl Timeline {
    pub fn record(&mut self, sample: Sample, decision: Option<Decision>, now: SystemTime) {
        let time = now.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64);
        if self.samples.last().is_none_or(|last| last.entry != sample) {
            self.samples.push(Timed { time, entry: sample });
            self.samples.drain(..self.samples.len().saturating_sub(MAX_SAMPLES));
        }
        let Some(entry) = decision else { return };
        // An idle cluster decides the same every two minutes, which would crowd out all else.
        self.decisions.pop_if(|last| [last.entry.from, last.entry.to, entry.from] == [entry.to; 3]);
        self.decisions.push(Timed { time, entry });
        self.decisions.drain(..self.decisions.len().saturating_sub(MAX_DECISIONS));
    }
}

/// What its metrics say now. A cluster that takes no jobs has none.
pub fn sample(cluster: &Cluster) -> Sample {
    let metric = |name| cluster.public.metrics.as_ref().and_then(|all| all.yarn_metrics.get(name)).copied();
    let metric = |name| metric(name).unwrap_or_default() as f64;
    let workers = metric("yarn-nodes-active");
    let in_workers = |name| metric(name) * workers / metric("yarn-memory-mb-total").max(1.0);
    Sample { workers, allocated: in_workers("yarn-memory-mb-allocated"), pending: in_workers("yarn-memory-mb-pending") }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::with_cases(32) })]

        #[test]
        fn it_is_bounded_and_keeps_the_latest_changes(sizes in vec(2..4u32, 2..1500)) {
            let (mut timeline, mut resizes) = (Timeline::default(), Vec::new());
            for (second, pair) in (0..).zip(sizes.windows(2)) {
                let decision = Decision { need: 1.5, from: pair[0], to: pair[1] };
                let sample = Sample { workers: pair[1].into(), ..Sample::default() };
                timeline.record(sample, Some(decision), SystemTime::UNIX_EPOCH + Duration::from_secs(second));
                resizes.extend((decision.from != decision.to).then_some(second * 1000));
                prop_assert_eq!(timeline.samples.last().unwrap().entry, sample);
                prop_assert_eq!(timeline.decisions.last().unwrap().entry, decision);
            }
            prop_assert!(timeline.samples.len() <= MAX_SAMPLES && timeline.decisions.len() <= MAX_DECISIONS);
            prop_assert!(timeline.samples.windows(2).all(|pair| pair[0].entry != pair[1].entry));
            let kept = timeline.decisions.iter().filter(|it| it.entry.from != it.entry.to).map(|it| it.time);
            let kept: Vec<u64> = kept.collect();
            prop_assert!(resizes.ends_with(&kept) && kept.len() >= resizes.len().min(MAX_DECISIONS / 2));
            prop_assert_eq!(serde_json::from_str::<Timeline>(&serde_json::to_string(&timeline).unwrap()).unwrap(), timeline);
        }
    }
}
