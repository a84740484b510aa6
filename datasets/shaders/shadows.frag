// Cascaded shadow maps, filtered over a rotated disc.
#version 450
layout(location = 0) in vec3 world_position;
layout(location = 1) in float view_depth;
layout(location = 0) out float lit;
layout(binding = 0) uniform Cascades { mat4 to_shadow[4]; vec4 splits; float radius; float bias; };
layout(binding = 1) uniform sampler2DArrayShadow shadow_map;

const vec2 DISC[6] = vec2[](vec2(0.29, 0.0), vec2(-0.37, 0.34), vec2(0.06, -0.64),
                            vec2(0.46, 0.61), vec2(-0.85, -0.15), vec2(0.81, -0.51));

void main() {
    int cascade = 0;
    while (cascade < 3 && view_depth > splits[cascade])
        cascade++;
    vec4 clip = to_shadow[cascade] * vec4(world_position, 1.0);
    vec3 at = clip.xyz / clip.w;
    float angle = 6.2831853 * fract(dot(gl_FragCoord.xy, vec2(0.7549, 0.5698)));
    mat2 rotation = mat2(cos(angle), sin(angle), -sin(angle), cos(angle)) * radius;
    float sum = 0.0;
    for (int i = 0; i < DISC.length(); i++)
        sum += texture(shadow_map, vec4(at.xy + rotation * DISC[i], cascade, at.z - bias));
    lit = sum / float(DISC.length());
}
