// A metallic-roughness surface: GGX distribution, height-correlated Smith visibility and Schlick's Fresnel term.
#ifndef BRDF_GLSL
#define BRDF_GLSL

const float PI = 3.14159265;

float distribution(float n_dot_h, float alpha) {
    float a2 = alpha * alpha;
    float d = n_dot_h * n_dot_h * (a2 - 1.0) + 1.0;
    return a2 / (PI * d * d);
}

float visibility(float n_dot_v, float n_dot_l, float alpha) {
    float a2 = alpha * alpha;
    float v = n_dot_l * sqrt(n_dot_v * n_dot_v * (1.0 - a2) + a2);
    float l = n_dot_v * sqrt(n_dot_l * n_dot_l * (1.0 - a2) + a2);
    return 0.5 / max(v + l, 1e-5);
}

vec3 shade(vec3 albedo, float metallic, float roughness, vec3 n, vec3 v, vec3 l) {
    vec3 h = normalize(v + l);
    float n_dot_l = clamp(dot(n, l), 0.0, 1.0);
    float n_dot_v = abs(dot(n, v)) + 1e-5;
    float alpha = max(roughness * roughness, 0.002);
    vec3 f0 = mix(vec3(0.04), albedo, metallic);
    vec3 fresnel = f0 + (1.0 - f0) * pow(1.0 - clamp(dot(v, h), 0.0, 1.0), 5.0);
    vec3 specular = fresnel * distribution(max(dot(n, h), 0.0), alpha) * visibility(n_dot_v, n_dot_l, alpha);
    return (albedo * (1.0 - metallic) / PI + specular) * n_dot_l;
}

#endif
