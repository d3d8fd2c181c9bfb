//! The `softlane` command.

fn main() {}
