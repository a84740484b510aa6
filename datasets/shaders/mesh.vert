// A static mesh with a tangent frame.
#version 450
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec4 tangent;
layout(location = 3) in vec2 uv;
layout(location = 0) out vec3 world_position;
layout(location = 1) out vec2 texture_uv;
layout(location = 2) out mat3 tangent_frame;
layout(binding = 0) uniform Camera { mat4 view_projection; };
layout(push_constant) uniform Object { mat4 model; vec4 uv_transform; };
invariant gl_Position;

void main() {
    vec4 world = model * vec4(position, 1.0);
    vec3 n = normalize(transpose(inverse(mat3(model))) * normal);
    vec3 t = normalize(mat3(model) * tangent.xyz);
    tangent_frame = mat3(t, cross(n, t) * tangent.w, n);
    world_position = world.xyz;
    texture_uv = uv * uv_transform.xy + uv_transform.zw;
    gl_Position = view_projection * world;
}
