//! How busy the whole machine is.

use sparktop_inspect::proc::ProcFs;
use sysinfo::System;

/// Shares are from 0 to 1.
#[derive(Clone, Debug, Default)]
pub struct MachineLoad {
    /// How busy each CPU has been. The first reading has none.
    pub cpus: Vec<Option<f64>>,
    /// The bytes in use, and all that there are.
    pub memory: Option<(u64, u64)>,
    /// For the CPU, memory and I/O: the share of the last ten seconds in which some task stalled for it.
    pub pressure: [Option<f64>; 3],
}

pub(super) struct LoadMeter {
    proc: ProcFs,
    system: Option<System>,
    has_read: bool,
}

impl LoadMeter {
    pub(super) fn new(proc: ProcFs) -> Self {
        Self { proc, system: System::new().ok(), has_read: false }
    }

    pub(super) fn read(&mut self) -> MachineLoad {
        let pressure = ["cpu", "memory", "io"].map(|it| self.proc.pressure(it));
        let Some(system) = &mut self.system else {
            return MachineLoad { pressure, ..MachineLoad::default() };
        };
        system.refresh_cpu_usage();
        system.refresh_memory();
        let has_rates = std::mem::replace(&mut self.has_read, true);
        MachineLoad {
            cpus: system
                .cpus()
                .iter()
                .map(|it| has_rates.then(|| f64::from(it.usage()) / 100.0))
                .collect(),
            memory: Some((system.used_memory(), system.total_memory())).filter(|it| it.1 > 0),
            pressure,
        }
    }
}
