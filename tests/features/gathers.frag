#version 450
#extension GL_EXT_nonuniform_qualifier : require
layout(location = 0) in vec3 at;
layout(location = 1) flat in int which;
layout(binding = 0) uniform usampler2D plain;
layout(binding = 1) uniform isampler2DArray layers;
layout(binding = 2) uniform usamplerCube cubes[4];
layout(location = 0) out uvec4 first;
layout(location = 1) out ivec4 second;
layout(location = 2) out uvec4 third;

void main() {
    first = textureGather(plain, at.xy, 1);
    second = textureGatherOffset(layers, at, ivec2(1, -2));
    third = textureGather(cubes[nonuniformEXT(which & 3)], at, 2);
}
