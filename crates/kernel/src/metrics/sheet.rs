//! The samples of one scrape.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use hearth_aip::{Error, Result};
use prometheus::proto::MetricFamily;
use prometheus::{Counter, GaugeVec, Opts, Registry};

const MAX_SAMPLES: usize = 50_000;

#[derive(Default)]
pub struct Sheet {
    registry: Registry,
    families: HashMap<String, GaugeVec>,
    samples: usize,
}

impl Sheet {
    /// Every sample of one name must have the same labels.
    pub fn add(&mut self, name: &str, help: &str, labels: &[(&str, &str)], value: f64) -> Result<()> {
        self.samples += 1;
        if self.samples > MAX_SAMPLES { Ok(()) } else { self.set(name, help, labels, value).map_err(Error::internal) }
    }

    fn set(&mut self, name: &str, help: &str, labels: &[(&str, &str)], value: f64) -> prometheus::Result<()> {
        let (names, values): (Vec<_>, Vec<_>) = labels.iter().copied().unzip();
        let family = match self.families.entry(name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let family = GaugeVec::new(Opts::new(new.key(), help), &names)?;
                self.registry.register(Box::new(family.clone()))?;
                new.insert(family)
            }
        };
        family.get_metric_with_label_values(&values).map(|gauge| gauge.set(value))
    }

    pub fn add_counter(&mut self, name: &str, help: &str, value: f64) -> Result<()> {
        let counter = Counter::new(name, help).map_err(Error::internal)?;
        counter.inc_by(value);
        self.registry.register(Box::new(counter)).map_err(Error::internal)
    }

    pub(super) fn finish(mut self) -> Result<Vec<MetricFamily>> {
        let dropped = std::mem::take(&mut self.samples).saturating_sub(MAX_SAMPLES);
        self.add("hearth_scrape_dropped_samples", "Samples past the limit of one scrape.", &[], dropped as f64)?;
        Ok(self.registry.gather())
    }
}
