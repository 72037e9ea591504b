//! The `os.*` counters of a thread.

use procfs_core::process::Schedstat;
use sparktop_model::catalogue::Counter;
use sparktop_model::values::Counters;

use super::ProcDir;

impl ProcDir {
    /// Brings an earlier reading of this thread up to date. No counter falls or goes missing.
    pub fn refresh_counters(&self, counters: &mut Counters) {
        let mut fresh = Counters::default();
        // A kernel that keeps no such figures prints three zeros.
        if let Some(times) = self.parse::<Schedstat>("schedstat").ok().filter(|it| it.pcount > 0) {
            fresh.set(Counter::OsCpu, times.sum_exec_runtime);
            fresh.set(Counter::OsWait, times.run_delay);
        }
        // A thread that has not run has not switched either, and the next file is the dearest.
        let cpu_ns = fresh.get(Counter::OsCpu);
        let is_known = cpu_ns.is_some()
            && cpu_ns == counters.get(Counter::OsCpu)
            && counters.get(Counter::OsSwitchesForced).is_some();
        if !is_known {
            self.switches().into_iter().for_each(|switches| fresh.add_all(&switches));
        }
        counters.raise_to(&fresh);
    }

    /// Kernels without scheduler debugging lack `sched`, and with it the migrations.
    fn switches(&self) -> Option<Counters> {
        let Ok(sched) = self.text("sched") else {
            let status = self.status().ok()?;
            return Some(Counters::from_iter([
                (Counter::OsSwitchesVoluntary, status.voluntary_ctxt_switches?),
                (Counter::OsSwitchesForced, status.nonvoluntary_ctxt_switches?),
            ]));
        };
        let reading = |line: &str| {
            let (name, value) = line.split_once(':')?;
            let counter = match name.trim_end() {
                "se.nr_migrations" => Counter::OsMigrations,
                "nr_voluntary_switches" => Counter::OsSwitchesVoluntary,
                "nr_involuntary_switches" => Counter::OsSwitchesForced,
                _ => return None,
            };
            Some((counter, value.trim().parse().ok()?))
        };
        Some(sched.lines().filter_map(reading).collect())
    }
}
