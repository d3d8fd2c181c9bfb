// An image of unknown format is reached through a call.
#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) writeonly uniform image2D picture;
void main() {
    imageStore(picture, ivec2(gl_GlobalInvocationID.xy), vec4(1.0));
}
