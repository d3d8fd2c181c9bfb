//! One module for each subcommand, with its `Args` and its `main`.

pub mod test;
