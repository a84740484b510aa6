#version 450
layout(local_size_x = 64) in;
layout(constant_id = 0) const int TRIPS = 2;
layout(binding = 0) buffer B { uint b[]; };
void main() {
    uint sum = START;
    for (int i = 0; i < TRIPS; i++) sum += b[i] / 8u * SCALE;
#ifdef ODD
    sum |= 1u;
#endif
    b[gl_GlobalInvocationID.x] = sum;
}
