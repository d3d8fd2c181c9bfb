//! Finds a command by its name in the tables of entry points.

/// A row is `prototype => function`, with `| extension` before the arrow if that has the command
/// too. The function must match the prototype, unless `(..)` says that it takes only the first
/// parameters or has other types of pointer, which C's calling conventions allow.
macro_rules! entry_points {
    ($($level:ident, $kind:ident($provider:expr) {$(
        $prototype:ident $(| $vendor:ident::$alias:ident)? =>
            $($function:ident)::+ $(::<$object:ty>)? $(($rest:tt))?,
    )*})*) => {
        &[$($({
            use $crate::icd::entry_points::{CommandLevel, Provider};
            use $crate::icd::ffi::{Named, erase, trampoline};

            struct Name;
            impl Named for Name {
                const NAME: &str = stringify!($prototype).split_at("PFN_".len()).1;
            }
            EntryPoint {
                name: Name::NAME,
                level: CommandLevel::$level,
                provider: Provider::$kind($provider),
                alias: entry_points!(@alias $($vendor::$alias::NAME)?),
                pointer: || erase(
                    trampoline(Name, $($function)::+ $(::<$object>)?),
                    entry_points!(@check $prototype $($rest)?),
                ),
            }
        },)*)*]
    };
    (@alias) => { None };
    (@alias $name:expr) => { Some($name) };
    (@check $prototype:ident) => { None::<vk::$prototype> };
    (@check $prototype:ident ..) => { None };
}

mod commands;
mod extensions;
mod rays;
mod versions;

use std::collections::BTreeMap;
use std::ffi::CStr;

use crate::host::fork::Lazy;

pub struct EntryPoint {
    name: &'static str,
    pub level: CommandLevel,
    provider: Provider,
    /// The extension that has the same command, with its vendor's suffix.
    alias: Option<&'static CStr>,
    pub pointer: fn() -> unsafe extern "system" fn(),
}

/// What a command is called on.
#[derive(Clone, Copy, PartialEq)]
pub enum CommandLevel {
    /// An instance, or nothing.
    Any,
    Global,
    Instance,
    PhysicalDevice,
    /// A device, a queue or a command buffer.
    Device,
}

/// What brings a name into the API.
#[derive(Clone, Copy)]
pub enum Provider {
    Core(u32),
    Extension(&'static CStr),
}

fn all() -> impl Iterator<Item = &'static EntryPoint> {
    [versions::ENTRY_POINTS, extensions::ENTRY_POINTS, commands::ENTRY_POINTS, rays::ENTRY_POINTS]
        .into_iter()
        .flatten()
}

/// The command with this name, and what provides it under that name.
pub fn find(name: &str) -> Option<(&'static EntryPoint, Provider)> {
    // A hash table keeps no pointer to its start, so valgrind would call it possibly lost.
    static BY_NAME: Lazy<BTreeMap<&str, &EntryPoint>> = Lazy::new(|| {
        let entries = all();
        entries.map(|entry| (entry.name, entry)).collect()
    });
    if let Some(entry) = BY_NAME.get(name) {
        return Some((entry, entry.provider));
    }
    let (stem, suffix) = name.split_at_checked(name.len().checked_sub("KHR".len())?)?;
    let entry = BY_NAME.get(stem)?;
    let extension = entry.alias?;
    let vendor = extension.to_bytes().split(|&byte| byte == b'_').nth(1)?;
    (vendor == suffix.as_bytes()).then_some((entry, Provider::Extension(extension)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parameters_of_every_command_have_names() {
        for EntryPoint { name, .. } in all() {
            let first = crate::icd::ffi::parameter_name(name, 1);
            assert!(first.is_some(), "src/icd/ffi/parameters.txt needs a line for {name}");
        }
    }
}
