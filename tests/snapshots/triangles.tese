// A point is weighed from the corners of its patch.
#version 450
layout(triangles) in;
layout(location = 0) in float heights[];
void main() {
    float height = dot(gl_TessCoord, vec3(heights[0], heights[1], heights[2]));
    gl_Position = vec4(gl_TessCoord.xy, height, 1.0);
}
