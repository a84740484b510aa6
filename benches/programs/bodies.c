/* Scalar doubles: gravity between a few bodies, and the Mandelbrot set. */
#include "common.h"

enum { COUNT = 24 };
static struct { double x, y, z, vx, vy, vz, mass; } bodies[COUNT];

static void step(double time) {
    for (int i = 0; i < COUNT; i++) {
        for (int j = i + 1; j < COUNT; j++) {
            double x = bodies[i].x - bodies[j].x, y = bodies[i].y - bodies[j].y, z = bodies[i].z - bodies[j].z;
            double square = x * x + y * y + z * z + 0.01, force = time / (square * __builtin_sqrt(square));
            double a = bodies[j].mass * force, b = bodies[i].mass * force;
            bodies[i].vx -= x * a, bodies[i].vy -= y * a, bodies[i].vz -= z * a;
            bodies[j].vx += x * b, bodies[j].vy += y * b, bodies[j].vz += z * b;
        }
    }
    for (int i = 0; i < COUNT; i++) bodies[i].x += time * bodies[i].vx, bodies[i].y += time * bodies[i].vy, bodies[i].z += time * bodies[i].vz;
}

RUN {
    uint32_t sum = 0;
    for (int i = 0; i < COUNT; i++) {
        bodies[i].x = next_random() / 4e8, bodies[i].y = next_random() / 4e8, bodies[i].z = next_random() / 4e8;
        bodies[i].mass = next_random() / 4e9;
    }
    for (uint32_t round = 0; round < rounds; round++) {
        for (int i = 0; i < 1000; i++) step(0.001);
        for (int pixel = 0; pixel < 96 * 96; pixel++) {
            double cx = pixel % 96 / 40.0 - 2 + round * 1e-4, cy = pixel / 96 / 48.0 - 1, x = 0, y = 0;
            for (int trip = 0; trip < 100 && x * x + y * y < 4; trip++, sum++) {
                double next = x * x - y * y + cx;
                y = 2 * x * y + cy, x = next;
            }
        }
    }
    return sum + (uint32_t)(int32_t)(bodies[0].x * 1000);
}
