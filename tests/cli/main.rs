//! Black-box tests of the `softlane` command.

mod amber;
mod compile;
mod draw;
mod formats;
mod images;
mod inspect;
mod loader;
mod run;
mod run_files;
mod sandbox;
mod shaders;
mod usage;
