// Moves particles, bounces them off the floor and respawns the dead ones.
#version 450
#include "include/random.glsl"
layout(local_size_x = 64) in;
struct Particle { vec3 position; float life; vec3 velocity; uint seed; };
layout(binding = 0) buffer Particles { Particle particles[]; };
layout(push_constant) uniform Step { vec3 emitter; float dt; vec3 gravity; uint count; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= count)
        return;
    Particle p = particles[index];
    p.life -= dt;
    if (p.life <= 0.0) {
        float angle = 6.2831853 * next_float(p.seed), spread = sqrt(next_float(p.seed));
        p.velocity = vec3(spread * cos(angle), 4.0, spread * sin(angle));
        p.position = emitter;
        p.life = 2.0 + next_float(p.seed);
    } else {
        p.velocity += (gravity - 0.1 * length(p.velocity) * p.velocity) * dt;
        p.position += p.velocity * dt;
        if (p.position.y < 0.0 && p.velocity.y < 0.0)
            p.velocity = 0.6 * reflect(p.velocity, vec3(0.0, 1.0, 0.0));
    }
    particles[index] = p;
}
