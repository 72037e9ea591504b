//! The `sparktop` command.

fn main() {}
