//! wgpu: ray queries in WGSL against moved instances of a staircase, whose hits are known.

use wgpu::util::DeviceExt;

const SIDE: usize = 32;
const SHADER: &str = "
    @group(0) @binding(0) var scene: acceleration_structure;
    @group(0) @binding(1) var<storage, read_write> hits: array<vec4f>;
    @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
        var query: ray_query;
        let origin = vec3f(vec2f(id.xy) + vec2f(0.25, 0.5), 0);
        rayQueryInitialize(&query, scene, RayDesc(0u, 0xFFu, 0, 1000, origin, vec3f(0, 0, 1)));
        while (rayQueryProceed(&query)) {}
        let hit = rayQueryGetCommittedIntersection(&query);
        hits[id.y * 32 + id.x] = select(
            vec4f(hit.t, f32(hit.primitive_index), f32(hit.instance_custom_data), hit.barycentrics.x),
            vec4f(-1), hit.kind == RAY_QUERY_INTERSECTION_NONE);
    }";

fn main() {
    let instance = wgpu::Instance::new(&Default::default());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let name = adapter.get_info().name;
    assert!(name.starts_with("Softlane"), "the client runs on {name}");
    let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        required_features: wgpu::Features::EXPERIMENTAL_RAY_QUERY
            | wgpu::Features::MAPPABLE_PRIMARY_BUFFERS,
        required_limits: adapter.limits(),
        // SAFETY: it only accepts that wgpu's ray queries may have faults.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        ..Default::default()
    }))
    .unwrap();

    let mut encoder = device.create_command_encoder(&Default::default());
    let scene = build_scene(&device, &mut encoder);
    let hits = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: (16 * SIDE * SIDE) as u64,
        usage: wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::MAP_READ,
        mapped_at_creation: false,
    });
    trace(&device, &mut encoder, [scene.as_binding(), hits.as_entire_binding()]);
    queue.submit([encoder.finish()]);
    hits.map_async(wgpu::MapMode::Read, .., Result::unwrap);
    device.poll(wgpu::PollType::wait_indefinitely()).unwrap();

    for (at, hit) in
        bytemuck::cast_slice::<u8, [f32; 4]>(&hits.get_mapped_range(..)).iter().enumerate()
    {
        let [x, y] = [at % SIDE, at / SIDE].map(|it| it as f32);
        let wanted =
            if (at / SIDE).is_multiple_of(2) { [1.0 + x + 2.0 * y, x, y, 0.25] } else { [-1.0; 4] };
        assert!(hit.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-4), "{hit:?} at {x}, {y}");
    }
    println!("ok    {} ray queries on {name}", SIDE * SIDE);
}

/// Each even row has an instance of a row of steps.
fn build_scene(device: &wgpu::Device, encoder: &mut wgpu::CommandEncoder) -> wgpu::Tlas {
    let step = |x: f32| [x, 0.0, 1.0 + x, x + 1.0, 0.0, 1.0 + x, x, 1.0, 1.0 + x];
    let vertices = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: None,
        contents: bytemuck::cast_slice(&Vec::from_iter((0..SIDE).map(|x| step(x as f32)))),
        usage: wgpu::BufferUsages::BLAS_INPUT,
    });
    let size = wgpu::BlasTriangleGeometrySizeDescriptor {
        vertex_format: wgpu::VertexFormat::Float32x3,
        vertex_count: 3 * SIDE as u32,
        index_format: None,
        index_count: None,
        flags: wgpu::AccelerationStructureGeometryFlags::OPAQUE,
    };
    let flags = wgpu::AccelerationStructureFlags::PREFER_FAST_TRACE;
    let update_mode = wgpu::AccelerationStructureUpdateMode::Build;
    let blas = device.create_blas(
        &wgpu::CreateBlasDescriptor { label: None, flags, update_mode },
        wgpu::BlasGeometrySizeDescriptors::Triangles { descriptors: vec![size.clone()] },
    );
    let max_instances = SIDE as u32;
    let mut tlas = device.create_tlas(&wgpu::CreateTlasDescriptor {
        label: None,
        max_instances,
        flags,
        update_mode,
    });
    for row in (0..SIDE).step_by(2) {
        let y = row as f32;
        let transform = [1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, y, 0.0, 0.0, 1.0, 2.0 * y];
        tlas[row] = Some(wgpu::TlasInstance::new(&blas, transform, row as u32, 0xFF));
    }
    let geometry = wgpu::BlasGeometries::TriangleGeometries(vec![wgpu::BlasTriangleGeometry {
        size: &size,
        vertex_buffer: &vertices,
        first_vertex: 0,
        vertex_stride: 12,
        index_buffer: None,
        first_index: None,
        transform_buffer: None,
        transform_buffer_offset: None,
    }]);
    encoder
        .build_acceleration_structures([&wgpu::BlasBuildEntry { blas: &blas, geometry }], [&tlas]);
    tlas
}

fn trace(
    device: &wgpu::Device,
    encoder: &mut wgpu::CommandEncoder,
    resources: [wgpu::BindingResource; 2],
) {
    let source = wgpu::ShaderSource::Wgsl(SHADER.into());
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let entries =
        (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &Vec::from_iter(entries),
    });
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &group, &[]);
    pass.dispatch_workgroups(SIDE as u32 / 8, SIDE as u32 / 8, 1);
}
