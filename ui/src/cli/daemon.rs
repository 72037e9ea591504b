//! The arguments of `sparktop daemon`.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use clap::{Args, Command};

use super::retention::Retention;
use super::unused;

const EXAMPLES: &str = "\
Examples:
  sparktop daemon
  sparktop daemon --listen 0.0.0.0:9477 --store /var/lib/sparktop

SIGUSR1 prints the counters of every program to stderr. They are also printed on exit.";

#[derive(Args, Debug)]
pub struct DaemonArgs {
    /// Where to serve /metrics and /healthz; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9477", value_parser = address)]
    pub listen: SocketAddr,

    /// The folder for history [default: ~/.local/state/sparktop, or under XDG_STATE_HOME]
    #[arg(long, value_name = "DIR")]
    pub store: Option<PathBuf>,

    /// Also collect the threads of this process, which need not publish; can be repeated
    #[arg(long, value_name = "PID", action = clap::ArgAction::Append)]
    pub pid: Vec<u32>,

    #[command(flatten)]
    pub retention: Retention,
}

pub(super) fn grammar() -> Command {
    DaemonArgs::augment_args(Command::new("daemon"))
        .about("Collect every program, keep history, and serve it to Prometheus")
        .after_help(EXAMPLES)
        .arg(unused::shared("interval").default_value("2s"))
}

/// A bare port is on loopback.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let address = match text.parse::<u16>() {
        Ok(port) => Some((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6)),
    };
    address.ok_or("a port or HOST:PORT, such as 9477, 0.0.0.0:9477 or [::1]:9477")
}
