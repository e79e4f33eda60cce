//! The size of a Compute Engine machine type, read from its name.

/// In one group of a cluster.
pub(crate) const MAX_INSTANCES: i32 = 10_000;
pub const DEFAULT_TYPE: &str = "n2-standard-4";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    pub cores: u32,
    pub memory_mb: u64,
}

impl Machine {
    /// Takes a name or a link. A type whose name gives no size, such as `a2-highgpu-1g`, counts as the default.
    pub fn of(machine_type: &str) -> Self {
        sized(machine_type.rsplit('/').next().unwrap_or_default()).unwrap_or(Self { cores: 4, memory_mb: 16384 })
    }
}

fn sized(name: &str) -> Option<Machine> {
    let (cores, memory_mb) = match name.split('-').collect::<Vec<_>>()[..] {
        ["custom", cores, memory, ..] | [_, "custom", cores, memory, ..] => (cores.parse().ok()?, memory.parse().ok()?),
        [family, shape, cores, ..] => {
            let for_each_core = match (family, shape) {
                ("n1", "standard") => 3840,
                ("n1", "highmem") => 6656,
                (_, "highcpu") => 1024,
                (_, "highmem") => 8192,
                _ => 4096,
            };
            let cores: u32 = cores.parse().ok()?;
            (cores, u64::from(cores) * for_each_core)
        }
        _ => return None,
    };
    (cores > 0 && memory_mb > 0).then_some(Machine { cores, memory_mb })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_give_sizes() {
        assert_eq!(Machine::of("zones/z/machineTypes/n1-standard-4"), Machine { cores: 4, memory_mb: 15360 });
        assert_eq!(Machine::of("n2-custom-32-51200-ext"), Machine { cores: 32, memory_mb: 51200 });
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_name_has_some_size(name in "((custom|n1|standard|highmem|[0-9]{1,11})-?){0,5}") {
            let machine = Machine::of(&name);
            prop_assert!(machine.cores > 0 && machine.memory_mb > 0);
        }
    }
}
