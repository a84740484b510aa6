// Fills a G-buffer from bindless textures, with octahedral normals and motion vectors.
#version 450
#extension GL_EXT_nonuniform_qualifier : require
layout(location = 0) in vec2 uv;
layout(location = 1) centroid in vec3 normal;
layout(location = 2) in vec4 clip_now;
layout(location = 3) in vec4 clip_before;
layout(location = 4) flat in uint material;
layout(location = 0) out vec4 albedo;
layout(location = 1) out uvec2 packed_surface;
layout(location = 2) out vec2 motion;
layout(binding = 0) uniform sampler2D textures[];

vec2 octahedral(vec3 n) {
    n /= abs(n.x) + abs(n.y) + abs(n.z);
    return n.z >= 0.0 ? n.xy : (1.0 - abs(n.yx)) * (step(0.0, n.xy) * 2.0 - 1.0);
}

void main() {
    albedo = texture(textures[nonuniformEXT(2u * material)], uv);
    vec4 surface = texture(textures[nonuniformEXT(2u * material + 1u)], uv);
    packed_surface = uvec2(packSnorm2x16(octahedral(normalize(normal))), packUnorm4x8(surface));
    motion = clip_now.xy / clip_now.w - clip_before.xy / clip_before.w;
}
