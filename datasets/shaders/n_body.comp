// Gravity between all pairs of bodies, in double precision with a compensated sum for the energy.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Bodies { dvec4 bodies[]; };
layout(binding = 1) writeonly buffer Fields { dvec4 fields[]; };
layout(push_constant) uniform Settings { double softening; uint tiles; };
shared dvec4 tile[64];

void main() {
    dvec3 own = bodies[gl_GlobalInvocationID.x].xyz, pull = dvec3(0.0);
    precise double energy = 0.0, lost = 0.0;
    for (uint t = 0u; t < tiles; t++) {
        tile[gl_LocalInvocationID.x] = bodies[t * 64u + gl_LocalInvocationID.x];
        barrier();
        for (int i = 0; i < 64; i++) {
            dvec3 offset = tile[i].xyz - own;
            double nearness = inversesqrt(dot(offset, offset) + softening);
            pull += offset * (tile[i].w * nearness * nearness * nearness);
            double term = tile[i].w * nearness - lost, total = energy + term;
            lost = (total - energy) - term;
            energy = total;
        }
        barrier();
    }
    fields[gl_GlobalInvocationID.x] = dvec4(pull, -energy);
}
