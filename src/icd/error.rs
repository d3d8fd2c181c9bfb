//! Why a command failed: a message for people and a `VkResult` for programs.

use ash::vk;

use super::wsi::SurfaceError;
use crate::acceleration::BuildError;
use crate::check::Timeout;
use crate::exec::{CompileError, CpuError};
use crate::host::environment::BadSetting;
use crate::host::room::OutOfMemory;
use crate::spirv_parse;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Setting(#[from] BadSetting),
    #[error("{variable} is {value:?}, which cannot be used: {cause}")]
    SettingFile { variable: &'static str, value: String, cause: std::io::Error },
    #[error(transparent)]
    Timeout(#[from] Timeout),
    #[error(transparent)]
    Cpu(#[from] CpuError),
    #[error("there is no layer {0:?} in the driver; layers need the Vulkan loader")]
    Layer(String),
    #[error("Softlane does not have the extension {0}")]
    Extension(String),
    #[error("Softlane does not have the feature {0}")]
    Feature(String),
    #[error("SOFTLANE_DEVICE_PROFILE leaves out the extension {0}")]
    NotInProfile(String),
    #[error("SOFTLANE_DEVICE_PROFILE leaves out the feature {0}")]
    FeatureNotInProfile(String),
    #[error("Softlane does not support the format {0:?} for this")]
    Format(vk::Format),
    #[error("the image has more than {0} texels, counting its levels, layers, samples and padding")]
    ImageSize(u64),
    #[error("queue family {family} does not have {count} queues")]
    Queues { family: u32, count: u32 },
    #[error("out of memory for {0}: {1}")]
    HostMemory(&'static str, OutOfMemory),
    #[error("out of memory for {0}: {1}")]
    DeviceMemory(&'static str, OutOfMemory),
    #[error("{what} is {asked}, but the limit is {limit}")]
    Limit { what: &'static str, asked: u64, limit: u64 },
    #[error("a queue's thread could not be started: {0}")]
    Thread(std::io::Error),
    #[error("only host memory that is aligned to whole pages can be imported")]
    Import,
    #[error("the descriptor cannot be imported: {0}")]
    ImportFile(std::io::Error),
    #[error("no descriptor can be exported: {0}")]
    Export(std::io::Error),
    #[error("the system refuses {0}: {1}")]
    System(&'static str, std::io::Error),
    #[error("the captured address {0:#x} is in use, or was not one of Softlane's")]
    CapturedAddress(u64),
    #[error("the shader binary is not one of this version of Softlane")]
    ShaderBinary,
    #[error(transparent)]
    Module(#[from] spirv_parse::Error),
    #[error(transparent)]
    Compile(#[from] CompileError),
    #[error("an acceleration structure cannot be built: {0}")]
    Build(#[from] BuildError),
    #[error("the surface is lost: {0}")]
    SurfaceLost(#[from] SurfaceError),
    #[error("the surface cannot show the format {0:?}")]
    SurfaceFormat(vk::Format),
    #[error("the window has a swapchain already; destroy that, or pass it as oldSwapchain")]
    WindowInUse,
    #[error("invalid usage: {0}")]
    Usage(&'static str),
    #[error("invalid usage: {0}")]
    Null(String),
    #[error("internal error, please report it: {0}")]
    Internal(String),
}

impl Error {
    pub fn code(&self) -> vk::Result {
        match self {
            Self::Timeout(_) => vk::Result::ERROR_DEVICE_LOST,
            Self::Setting(_)
            | Self::SettingFile { .. }
            | Self::Cpu(_)
            | Self::Queues { .. }
            | Self::SurfaceFormat(_) => vk::Result::ERROR_INITIALIZATION_FAILED,
            Self::Layer(_) => vk::Result::ERROR_LAYER_NOT_PRESENT,
            Self::Extension(_) | Self::NotInProfile(_) => vk::Result::ERROR_EXTENSION_NOT_PRESENT,
            Self::Feature(_) | Self::FeatureNotInProfile(_) => {
                vk::Result::ERROR_FEATURE_NOT_PRESENT
            }
            Self::HostMemory(..) | Self::Thread(_) | Self::Build(BuildError::OutOfMemory(_)) => {
                vk::Result::ERROR_OUT_OF_HOST_MEMORY
            }
            Self::Compile(error) if error.is_out_of_memory() => {
                vk::Result::ERROR_OUT_OF_HOST_MEMORY
            }
            Self::Format(_) => vk::Result::ERROR_FORMAT_NOT_SUPPORTED,
            Self::DeviceMemory(..) | Self::System(..) | Self::ImageSize(_) | Self::Limit { .. } => {
                vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
            }
            Self::SurfaceLost(_) => vk::Result::ERROR_SURFACE_LOST_KHR,
            Self::WindowInUse => vk::Result::ERROR_NATIVE_WINDOW_IN_USE_KHR,
            Self::Import | Self::ImportFile(_) => vk::Result::ERROR_INVALID_EXTERNAL_HANDLE,
            Self::Export(_) => vk::Result::ERROR_TOO_MANY_OBJECTS,
            Self::CapturedAddress(_) => vk::Result::ERROR_INVALID_OPAQUE_CAPTURE_ADDRESS,
            Self::ShaderBinary => vk::Result::INCOMPATIBLE_SHADER_BINARY_EXT,
            Self::Module(_)
            | Self::Compile(_)
            | Self::Build(_)
            | Self::Usage(_)
            | Self::Null(_)
            | Self::Internal(_) => vk::Result::ERROR_UNKNOWN,
        }
    }
}

/// Refuses an amount past its limit.
pub fn check_limit(what: &'static str, asked: u64, limit: u64) -> Result<()> {
    if asked <= limit { Ok(()) } else { Err(Error::Limit { what, asked, limit }) }
}
