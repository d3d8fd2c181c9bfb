// Each ray gives its distance and the number of its triangle among those of all instances.
static const uint SIDE = 64;
static const uint TRIANGLES = 300;

RaytracingAccelerationStructure scene;
RWStructuredBuffer<float2> hits;

struct Payload { float2 hit; };

RayDesc ray_of(uint2 pixel) {
    RayDesc ray = { float3((pixel + 0.5) / SIDE, 0), 0, float3(0, 0, 1), 100 };
    return ray;
}

[shader("compute")]
[numthreads(8, 8, 1)]
void query(uint3 id: SV_DispatchThreadID) {
    RayQuery<RAY_FLAG_NONE> search;
    search.TraceRayInline(scene, RAY_FLAG_NONE, 0xFF, ray_of(id.xy));
    while (search.Proceed()) {}
    float2 hit = float2(100, -1);
    if (search.CommittedStatus() == COMMITTED_TRIANGLE_HIT)
        hit = float2(search.CommittedRayT(), search.CommittedInstanceID() * TRIANGLES + search.CommittedPrimitiveIndex());
    hits[id.y * SIDE + id.x] = hit;
}

[shader("raygeneration")]
void generate() {
    uint2 id = DispatchRaysIndex().xy;
    Payload payload = {};
    TraceRay(scene, RAY_FLAG_NONE, 0xFF, 0, 0, 0, ray_of(id), payload);
    hits[id.y * SIDE + id.x] = payload.hit;
}

[shader("miss")]
void missed(inout Payload payload) {
    payload.hit = float2(100, -1);
}

[shader("closesthit")]
void closest(inout Payload payload, BuiltInTriangleIntersectionAttributes attributes) {
    payload.hit = float2(RayTCurrent(), InstanceID() * TRIANGLES + PrimitiveIndex());
}
