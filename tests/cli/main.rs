//! Black-box tests of the `softlane` command.

mod amber;
mod cache;
mod check;
mod compare;
mod compile;
mod copies;
mod derivatives;
mod doctor;
mod draw;
mod dump;
mod exec;
mod fake_driver;
mod faults;
mod formats;
mod gdb;
mod images;
mod inspect;
mod installed;
mod loader;
mod matrices;
mod meshes;
mod names;
mod outputs;
#[path = "../shared/policy.rs"]
mod policy;
mod portability;
mod random_fragments;
mod run;
mod run_files;
mod sandbox;
mod shaders;
mod slices;
mod snapshots;
mod text_files;
mod usage;
mod variables;
