// The modules of the command, for the targets that test a part of it.

#[path = "../../demo"]
mod demo {
    pub mod amber;
    pub mod check;
    pub mod data;
    pub mod files;
    pub mod format;
    pub mod isolate;
    pub mod memory;
    pub mod module;
    pub mod printable;
    pub mod scalar;
    pub mod signals;
    pub mod source;
    pub mod usage;
    pub mod variables;
    pub mod vulkan;
}

use demo::*;
