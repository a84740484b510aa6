// Instanced terrain patches, displaced by a height map and clipped at the water line.
#version 450
layout(location = 0) in vec2 grid;
layout(location = 0) out vec3 normal;
layout(location = 1) flat out int layer;
struct Patch { vec2 origin; float size; int layer; };
layout(binding = 0) uniform View { mat4 view_projection; vec4 water_plane; float height_scale; };
layout(binding = 1) readonly buffer Patches { Patch patches[]; };
layout(binding = 2) uniform sampler2DArray heights;
out float gl_ClipDistance[1];

void main() {
    Patch tile = patches[gl_InstanceIndex];
    vec3 at = vec3(grid, tile.layer);
    float dx = textureLodOffset(heights, at, 0.0, ivec2(1, 0)).r - textureLodOffset(heights, at, 0.0, ivec2(-1, 0)).r;
    float dz = textureLodOffset(heights, at, 0.0, ivec2(0, 1)).r - textureLodOffset(heights, at, 0.0, ivec2(0, -1)).r;
    vec4 world = vec4(tile.origin + grid * tile.size, textureLod(heights, at, 0.0).r * height_scale, 1.0).xzyw;
    normal = normalize(vec3(-dx, 2.0 * tile.size / (height_scale * float(textureSize(heights, 0).x)), -dz));
    layer = tile.layer;
    gl_ClipDistance[0] = dot(world, water_plane);
    gl_Position = view_projection * world;
}
