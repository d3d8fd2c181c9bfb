//! Softlane, a Vulkan driver for machines with no GPU.

mod ir;
