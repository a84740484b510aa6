// Linear blend skinning with four joints, after morph targets.
#version 450
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in uvec4 joints;
layout(location = 3) in vec4 weights;
layout(location = 0) out vec3 world_normal;
layout(binding = 0) uniform Frame { mat4 view_projection; vec4 morph_weights; uint vertex_count; };
layout(binding = 1, row_major) readonly buffer Skeleton { mat4x3 bones[]; };
layout(binding = 2) readonly buffer Morphs { vec4 displacements[]; };

void main() {
    vec3 morphed = position;
    for (int i = 0; i < 4; i++)
        if (morph_weights[i] != 0.0)
            morphed += morph_weights[i] * displacements[i * vertex_count + gl_VertexIndex].xyz;
    mat4x3 skin = bones[joints.x] * weights.x + bones[joints.y] * weights.y
                + bones[joints.z] * weights.z + bones[joints.w] * weights.w;
    world_normal = normalize(skin * vec4(normal, 0.0));
    gl_Position = view_projection * vec4(skin * vec4(morphed, 1.0), 1.0);
}
