//! Compute pipelines and their dispatches.

use std::time::Duration;

use anyhow::Result;
use ash::vk;

use super::buffer::Buffer;
use super::device::Device;
use super::pipeline::{Pipeline, Program};

pub struct ComputePipeline<'d>(Pipeline<'d>);

impl<'d> ComputePipeline<'d> {
    /// `program` has one stage.
    pub fn new(device: &'d Device, program: &Program) -> Result<ComputePipeline<'d>> {
        let pipeline =
            Pipeline::new(device, program, vk::PipelineBindPoint::COMPUTE, |stages, layout| {
                let info = vk::ComputePipelineCreateInfo::default().stage(stages[0]).layout(layout);
                // SAFETY: `info` borrows all that it points to.
                unsafe {
                    device.api.create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
                }
            });
        pipeline.map(ComputePipeline)
    }

    /// Runs the pipeline on `buffers`, waits for it, and returns the time that it took.
    pub fn dispatch(
        &self,
        groups @ [x, y, z]: [u32; 3],
        buffers: &mut [Buffer<'d>],
        push: &[u8],
    ) -> Result<Duration> {
        let device = self.0.device();
        device.check_groups(groups)?;
        // SAFETY: the counts are within the device's limits.
        unsafe {
            self.0.run(buffers, push, &[], |commands| device.api.cmd_dispatch(commands, x, y, z))
        }
    }
}
