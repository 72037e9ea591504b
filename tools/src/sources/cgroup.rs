//! The CPU quota of a process's control group, in cgroup v1 or v2.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use sparktop_inspect::proc::ProcFs;

/// The groups around a process that have a quota.
#[derive(Debug, Default)]
pub(crate) struct Quotas {
    /// The tightest of them, in cores.
    pub(crate) cores: Option<f64>,
    limited: Vec<PathBuf>,
}

static MOUNTS: LazyLock<String> =
    LazyLock::new(|| ProcFs::default().own().text("mountinfo").unwrap_or_default());

fn text(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

impl Quotas {
    pub(crate) fn of(pid: u32) -> Self {
        Self::find(&ProcFs::default().process(pid).text("cgroup").unwrap_or_default(), &MOUNTS)
    }

    fn find(memberships: &str, mounts: &str) -> Self {
        let mut quotas = Self::default();
        let Some((top, own)) = folders(memberships, mounts) else { return quotas };
        for group in own.ancestors().take_while(|group| group.starts_with(&top)) {
            if let Some(cores) = cores(group) {
                quotas.cores = Some(quotas.cores.map_or(cores, |tightest| tightest.min(cores)));
                quotas.limited.push(group.to_owned());
            }
        }
        quotas
    }

    /// Any of them can hold the process back, a looser one when its other members use it up.
    pub(crate) fn throttled_ns(&self) -> Option<u64> {
        let of_group = |group: &PathBuf| {
            text(&group.join("cpu.stat")).lines().find_map(|line| match line.split_once(' ')? {
                ("throttled_usec", value) => value.parse::<u64>().ok()?.checked_mul(1000),
                ("throttled_time", value) => value.parse().ok(),
                _ => None,
            })
        };
        self.limited.iter().filter_map(of_group).reduce(u64::saturating_add)
    }
}

/// The mount point of the CPU controller, and the group's folder under it. Where both versions are
/// mounted, the controller is v1's if v1 lists it.
fn folders(memberships: &str, mounts: &str) -> Option<(PathBuf, PathBuf)> {
    let has_cpu = |list: &str| list.split(',').any(|word| word == "cpu");
    let groups = || memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let v1 = groups().find(|(controllers, _)| has_cpu(controllers));
    let (_, group) = v1.or_else(|| groups().find(|(controllers, _)| controllers.is_empty()))?;
    mounts.lines().find_map(|line| {
        let (mount, system) = line.split_once(" - ")?;
        let is_wanted = match Vec::from_iter(system.split(' '))[..] {
            ["cgroup", _, options] => v1.is_some() && has_cpu(options),
            ["cgroup2", ..] => v1.is_none(),
            _ => false,
        };
        let mut paths = mount.split(' ').skip(3).map(unescaped);
        let (root, top) = paths.next().zip(paths.next()).filter(|_| is_wanted)?;
        let below = Path::new(group).strip_prefix(root).ok()?;
        // A group outside our cgroup namespace is written with `..`, and is not mounted here.
        let is_inside = below.components().all(|part| part != Component::ParentDir);
        is_inside.then(|| (top.clone(), top.join(below)))
    })
}

fn unescaped(path: &str) -> PathBuf {
    path.replace("\\040", " ").replace("\\011", "\t").replace("\\134", "\\").into()
}

/// No quota reads `max` in v2, and -1 in v1.
fn cores(group: &Path) -> Option<f64> {
    let files =
        ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"].map(|it| text(&group.join(it)));
    let mut numbers = files.iter().flat_map(|it| it.split_whitespace()).map(str::parse::<u64>);
    let (quota, period) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
    (period > 0).then(|| quota as f64 / period as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(files: &[(&str, &str)], memberships: &str, mounts: &str) -> (Option<f64>, Option<u64>) {
        let top = tempfile::Builder::new().prefix("c group").tempdir().unwrap();
        for (file, text) in files {
            let file = top.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        let mounts = mounts.replace("TOP", &top.path().to_str().unwrap().replace(' ', "\\040"));
        let quotas = Quotas::find(memberships, &mounts);
        (quotas.cores, quotas.throttled_ns())
    }

    const V2: &str = "30 24 0:26 / TOP rw shared:4 - cgroup2 cgroup2 rw\n";

    #[test]
    fn the_tightest_quota_on_the_way_up_counts() {
        let files = [
            ("a/cpu.max", "150000 100000\n"),
            ("a/cpu.stat", "usage_usec 9\nnr_throttled 2\nthrottled_usec 7\n"),
            ("a/b:c/cpu.max", "max 100000\n"),
            ("a/b:c/cpu.stat", "throttled_usec 0\n"),
            ("a/b:c/d/cpu.max", "400000 100000\n"),
            ("a/b:c/d/cpu.stat", "throttled_usec 1\n"),
            ("free/cpu.max", "max 100000\n"),
        ];
        assert_eq!(read(&files, "0::/a/b:c/d\n", V2), (Some(1.5), Some(8000)));
        for elsewhere in ["0::/free\n", "0::/../a\n", ""] {
            assert_eq!(read(&files, elsewhere, V2), (None, None));
        }
    }

    #[test]
    fn a_container_sees_its_own_v1_group_as_the_top() {
        let files = [
            ("cpu.cfs_quota_us", "50000\n"),
            ("cpu.cfs_period_us", "100000\n"),
            ("cpu.stat", "nr_periods 3\nthrottled_time 42\n"),
            ("job/cpu.cfs_quota_us", "-1\n"),
            ("job/cpu.cfs_period_us", "100000\n"),
        ];
        let mounts = "1 0 0:1 / /none rw - cgroup2 cgroup2 rw\n\
            2 0 0:2 /box /none rw - cgroup cgroup rw,cpuset\n\
            3 0 0:3 /box TOP rw - cgroup cgroup rw,cpu,cpuacct\n";
        let memberships = "3:cpuset:/box\n2:cpu,cpuacct:/box/job\n0::/\n";
        assert_eq!(read(&files, memberships, mounts), (Some(0.5), Some(42)));
    }
}
