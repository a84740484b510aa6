// Sphere tracing of a distance field, which writes depth.
#version 450
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(push_constant) uniform View { vec3 eye; float time; };

float field(vec3 p) {
    vec3 cell = mod(p, 4.0) - 2.0;
    float box = length(max(abs(cell) - 0.6, 0.0)) - 0.1;
    float ground = p.y + 1.0 + 0.1 * sin(p.x + time);
    float blend = clamp(0.5 + (ground - box), 0.0, 1.0);
    return mix(ground, box, blend) - 0.5 * blend * (1.0 - blend);
}

bool trace(vec3 origin, vec3 direction, out float travelled) {
    travelled = 0.0;
    for (int i = 0; i < 96 && travelled < 50.0; i++) {
        float gap = field(origin + travelled * direction);
        if (gap < 1e-3)
            return true;
        travelled += gap;
    }
    return false;
}

void main() {
    vec3 direction = normalize(vec3(uv * 2.0 - 1.0, 1.5));
    float travelled;
    gl_FragDepth = 1.0;
    colour = vec4(0.5, 0.7, 0.9, 1.0);
    if (!trace(eye, direction, travelled))
        return;
    vec3 p = eye + travelled * direction;
    const vec2 e = vec2(1e-3, 0.0);
    vec3 n = normalize(vec3(field(p + e.xyy), field(p + e.yxy), field(p + e.yyx)) - field(p));
    colour.rgb = mix(colour.rgb, vec3(max(dot(n, vec3(0.48, 0.8, -0.36)), 0.1)), exp(-0.05 * travelled));
    gl_FragDepth = travelled / 50.0;
}
