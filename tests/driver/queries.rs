//! Timestamp, statistics and occlusion queries.

use ash::vk::{self, QueryResultFlags as Flags};

use crate::canvas::{COLOR, GRAPHICS, Points, rendering};
use crate::gpu::Gpu;

pub fn pool(
    gpu: &Gpu,
    ty: vk::QueryType,
    statistics: vk::QueryPipelineStatisticFlags,
) -> vk::QueryPool {
    let info = vk::QueryPoolCreateInfo::default()
        .query_type(ty)
        .query_count(3)
        .pipeline_statistics(statistics);
    let pool =
        gpu.own(unsafe { gpu.create_query_pool(&info, None) }, ash::Device::destroy_query_pool);
    unsafe { gpu.reset_query_pool(pool, 0, 3) };
    pool
}

#[test]
fn timestamps_ascend_and_an_unwritten_one_is_left_alone() {
    let gpu = Gpu::new();
    let pool = pool(&gpu, vk::QueryType::TIMESTAMP, Default::default());
    let large = gpu.buffer(1 << 18);
    gpu.run(|commands| unsafe {
        gpu.cmd_write_timestamp(commands, vk::PipelineStageFlags::TOP_OF_PIPE, pool, 0);
        gpu.fill(commands, &large, 1);
        gpu.cmd_write_timestamp2(commands, vk::PipelineStageFlags2::ALL_COMMANDS, pool, 1);
    });
    let mut results = [[7u64; 2]; 3];
    let flags = Flags::TYPE_64 | Flags::WITH_AVAILABILITY;
    assert_eq!(
        unsafe { gpu.get_query_pool_results(pool, 0, &mut results, flags) },
        Err(vk::Result::NOT_READY)
    );
    assert!(results[0][0] < results[1][0]);
    assert_eq!((results[0][1], results[1][1], results[2]), (1, 1, [7, 0]));
}

#[test]
fn statistics_count_the_invocations_inside_the_query() {
    use vk::QueryPipelineStatisticFlags as Statistic;
    let gpu = Gpu::new();
    let statistics = Statistic::INPUT_ASSEMBLY_VERTICES | Statistic::COMPUTE_SHADER_INVOCATIONS;
    let pool = pool(&gpu, vk::QueryType::PIPELINE_STATISTICS, statistics);
    let (data, results) = (gpu.buffer(1), gpu.buffer(3));
    let kernel =
        gpu.kernel(&data, "layout(local_size_x = 5) in; void main() { atomicAdd(data[0], 1); }");
    gpu.run(|commands| unsafe {
        gpu.dispatch(commands, &kernel, 2);
        gpu.cmd_begin_query(commands, pool, 1, Default::default());
        gpu.dispatch(commands, &kernel, 3);
        gpu.cmd_end_query(commands, pool, 1);
        gpu.cmd_copy_query_pool_results(
            commands,
            pool,
            1,
            1,
            results.handle,
            0,
            12,
            Flags::WAIT | Flags::WITH_AVAILABILITY,
        );
    });
    assert_eq!((data.read(), results.read()), (vec![25], vec![0, 15, 1]));
}

#[test]
fn statistics_count_the_draws_inside_the_query() {
    use vk::QueryPipelineStatisticFlags as Statistic;
    let gpu = Gpu::new();
    let statistics = Statistic::INPUT_ASSEMBLY_VERTICES
        | Statistic::INPUT_ASSEMBLY_PRIMITIVES
        | Statistic::FRAGMENT_SHADER_INVOCATIONS;
    let pool = pool(&gpu, vk::QueryType::PIPELINE_STATISTICS, statistics);
    gpu.paint(Points::of("1").build(&gpu), |commands| unsafe {
        gpu.points(commands, 0..4);
        gpu.cmd_begin_query(commands, pool, 0, Default::default());
        gpu.points(commands, 2..5);
        gpu.cmd_end_query(commands, pool, 0);
        gpu.points(commands, 0..4);
    });
    let mut results = [[0u32; 3]];
    unsafe { gpu.get_query_pool_results(pool, 0, &mut results, Flags::WAIT) }.unwrap();
    assert_eq!(results, [[3, 3, 2]]);
}

#[test]
fn an_occlusion_query_takes_one_place_for_each_view() {
    let gpu = Gpu::new();
    let timestamps = pool(&gpu, vk::QueryType::TIMESTAMP, Default::default());
    let pool = pool(&gpu, vk::QueryType::OCCLUSION, Default::default());
    let canvas = gpu.canvas_with(COLOR, 3, vk::SampleCountFlags::TYPE_1);
    let pipeline = Points { view_mask: 0b101, ..Points::of("1") }.build(&gpu);
    gpu.run(|commands| unsafe {
        gpu.cmd_begin_rendering(commands, &rendering(&[canvas.cleared(0)]).view_mask(0b101));
        gpu.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
        gpu.cmd_begin_query(commands, pool, 0, vk::QueryControlFlags::PRECISE);
        gpu.points(commands, 0..3);
        gpu.cmd_end_query(commands, pool, 0);
        gpu.cmd_end_rendering(commands);
        gpu.cmd_write_timestamp(commands, vk::PipelineStageFlags::TOP_OF_PIPE, timestamps, 0);
    });
    let second = unsafe { gpu.get_query_pool_results(timestamps, 1, &mut [0u32], Flags::empty()) };
    assert_eq!(second, Err(vk::Result::NOT_READY), "after the pass, there is one view again");
    let mut results = [[7u32; 2]; 3];
    let status =
        unsafe { gpu.get_query_pool_results(pool, 0, &mut results, Flags::WITH_AVAILABILITY) };
    assert_eq!((status, results), (Err(vk::Result::NOT_READY), [[6, 1], [0, 1], [7, 0]]));
}
