//! The real Prometheus, with the shipped files, on a real daemon.

use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};
use sparktop::Cluster;

use super::Daemon;
use super::sandbox::{self, must, shell};
use crate::eventually;
use crate::piped::Piped;
use crate::running::ready_pid;

const CONFIG: &str = include_str!("../../../../assets/prometheus/prometheus.yml");
const RULES: &str = include_str!("../../../../assets/prometheus/alerts.yml");
const RULE_TESTS: &str = include_str!("../../../../assets/prometheus/alerts.test.yml");
const DASHBOARD: &str = include_str!("../../../../assets/grafana.json");
const HOSTILE: &str = "a \"b\"} 1\n\\ é";

/// A cluster that polls, has sparked, and has one processor held for good.
fn busy_cluster() -> Cluster {
    let cluster = Cluster::builder().name(HOSTILE).processors(2).build().unwrap();
    cluster.install(|| sparktop::join(|| 1, || 2));
    cluster.spawn(sparktop::label("stuck", async { thread::sleep(Duration::MAX) }));
    cluster.spawn(async {
        loop {
            thread::sleep(Duration::from_millis(2));
            sparktop::yield_now().await;
            sparktop::time::sleep(Duration::from_millis(1)).await;
        }
    });
    cluster
}

/// Waits until the query gives a number, and returns the labels of that series.
#[track_caller]
fn wait_for_data(query: &str) -> Value {
    eventually(|| {
        let mut promtool = Command::new("promtool");
        promtool.args(["query", "instant", "-o", "json", "http://127.0.0.1:9090", query]);
        let output = promtool.output().unwrap();
        let found: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let number = |it: &Value| it["value"][1].as_str().unwrap().parse::<f64>().unwrap();
        let series = found.iter().find(|it| number(it).is_finite());
        series.map(|it| it["metric"].clone()).ok_or_else(|| format!("{query}: {output:?}"))
    })
}

/// What Grafana would send with every program and machine chosen.
fn as_sent(query: &Value) -> String {
    let query = query.as_str().unwrap().replace("$__rate_interval", "1m");
    query.replace("$instance", "127.0.0.1:9477").replace("$name", "(?s:.*)")
}

#[test]
#[ignore = "needs Debian's prometheus, Go, and root to give it a network of its own"]
fn prometheus_scrapes_the_daemon_and_every_query_and_rule_works() {
    sandbox::run(|| {
        let _cluster = busy_cluster();
        // Its goroutines can be listed in any build.
        let built = crate::go::built(&[]);
        let go = Piped::start(
            Command::new(built.path().join("watched")).stdin(Stdio::piped()).stderr(Stdio::piped()),
        );
        let script = format!(
            "exec sparktop daemon --store /tmp/store --pid {}",
            ready_pid(|| go.stderr.text())
        );
        let daemon = Daemon::start(&mut shell(&script));
        daemon.wait_for("longest_hold_seconds", &["site=\"stuck\""], |it| it > 0.0);
        let page = daemon.get("/metrics");
        for (name, text) in [
            ("prometheus.yml", CONFIG),
            ("hasty.yml", &CONFIG.replace("15s", "500ms")),
            ("alerts.yml", RULES),
            ("alerts.test.yml", RULE_TESTS),
            ("metrics", &page),
        ] {
            fs::write(format!("/tmp/{name}"), text).unwrap();
        }
        let script = "exec prometheus --config.file /tmp/hasty.yml --storage.tsdb.path /tmp/data \
                      --web.listen-address 127.0.0.1:9090";
        let _prometheus = Piped::start(&mut shell(script));
        for check in
            ["check metrics <metrics", "check config prometheus.yml", "test rules alerts.test.yml"]
        {
            must(&format!("cd /tmp && promtool {check}"));
        }
        assert_eq!(
            wait_for_data(r#"sparktop_tasks_runs_total{runtime="sparktop"} > 0"#)["name"],
            HOSTILE
        );

        let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
        let list = |list: &Value| list.as_array().filter(|it| !it.is_empty()).unwrap().clone();
        for target in list(&dashboard["panels"]).iter().flat_map(|panel| list(&panel["targets"])) {
            let labels = wait_for_data(&as_sent(&target["expr"]));
            for placeholder in target["legendFormat"].as_str().unwrap().split("{{").skip(1) {
                assert!(labels[placeholder.split('}').next().unwrap()].is_string(), "{target}");
            }
        }
        for variable in
            list(&dashboard["templating"]["list"]).iter().filter(|it| it["type"] == "query")
        {
            let query = as_sent(&variable["query"]);
            let arguments = query.strip_prefix("label_values(").unwrap().trim_end_matches(')');
            let (series, label) = arguments.rsplit_once(", ").unwrap();
            assert!(wait_for_data(series)[label].is_string(), "{variable}");
        }

        // The rules' own tests use made-up series, so their names are checked against real ones.
        let words = RULES.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        let of_other_tests = ["sparktop_tasks_slices_total", "sparktop_all_held_seconds"];
        for metric in
            words.filter(|word| word.starts_with("sparktop_") && !of_other_tests.contains(word))
        {
            wait_for_data(metric);
        }
        for alert in RULES.lines().filter_map(|line| line.split("- alert: ").nth(1)) {
            assert!(RULE_TESTS.contains(&format!("alertname: {alert}")), "{alert} has no test");
        }
        let alert = wait_for_data(r#"ALERTS{alertstate="firing"}"#);
        assert!(alert["alertname"] == "SparktopTaskHoldsProcessor" && alert["site"] == "stuck");
    });
}

/// The alerts that would fire if the program's series stayed as they are in this page for 10 minutes.
fn alerts_of(page: &str, name: &str) -> Vec<&'static str> {
    let own = page.lines().filter(|line| line.contains(&format!("{{name=\"{name}\"")));
    let series = |line: &str| {
        let (series, value) = line.rsplit_once(' ').unwrap();
        json!({"series": series, "values": format!("{value}+0x40")})
    };
    let input = Vec::from_iter(own.map(series));
    let fires = |alert: &&str| {
        let none = json!([{"expr": format!("ALERTS{{alertname='{alert}'}}"), "eval_time": "10m"}]);
        let test = json!({"interval": "15s", "input_series": input, "promql_expr_test": none});
        fs::write(
            "/tmp/real.yml",
            json!({"rule_files": ["alerts.yml"], "tests": [test]}).to_string(),
        )
        .unwrap();
        let output = shell("promtool test rules /tmp/real.yml 2>&1").output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() || said.contains("alertstate"), "{said}");
        !output.status.success()
    };
    RULES.lines().filter_map(|line| line.split("- alert: ").nth(1)).filter(fires).collect()
}

#[test]
#[ignore = "needs Debian's prometheus, Go, and root to give it a network of its own"]
fn an_outage_of_any_runtime_is_critical_and_an_idle_one_raises_nothing() {
    sandbox::run(|| {
        let stall = || async { thread::sleep(Duration::MAX) };
        let cluster =
            |name| Cluster::builder().name(name).processors(1).max_stand_ins(0).build().unwrap();
        let tokio = |name| {
            let runtime =
                tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
            let watch = sparktop::tokio::builder().name(name).watch(runtime.handle()).unwrap();
            // Its drop would wait for the stuck workers.
            (watch, std::mem::ManuallyDrop::new(runtime))
        };
        let (own, other) =
            (["own idle", "own stuck"].map(cluster), ["tokio idle", "tokio stuck"].map(tokio));
        (0..3).for_each(|_| drop((own[1].spawn(stall()), other[1].1.spawn(stall()))));
        let built = crate::go::built(&[]);
        let mut go = Command::new(built.path().join("watched"));
        let go = Piped::start(go.stdin(Stdio::piped()).stderr(Stdio::piped()));
        let script = format!(
            "exec sparktop daemon --store /tmp/store --interval 100ms --pid {}",
            ready_pid(|| go.stderr.text())
        );
        let daemon = Daemon::start(&mut shell(&script));
        // Its goroutines now stay runnable, and none is run.
        crate::send(go.child.id(), rustix::process::Signal::STOP);
        daemon.wait_for("tasks_ready", &["runtime=\"go\""], |it| it > 0.0);
        for name in ["own stuck", "tokio stuck"] {
            daemon.wait_for("all_held_seconds", &[name], |it| it > 5.0);
        }
        fs::write("/tmp/alerts.yml", RULES).unwrap();
        let page = daemon.get("/metrics");
        for name in ["own stuck", "tokio stuck"] {
            let alerts = alerts_of(&page, name);
            assert_eq!(
                alerts[..3],
                ["SparktopTaskHoldsProcessor", "SparktopFinding", "SparktopStalled"],
                "{name}"
            );
        }
        assert!(alerts_of(&page, "watched").contains(&"SparktopStalled"));
        assert_eq!([alerts_of(&page, "own idle"), alerts_of(&page, "tokio idle")], [[""; 0]; 2]);
    });
}
