#version 310 es
// SPIR-V 2.14: a RelaxedPrecision integer may be cut to 16 bits, and is then extended by the signedness of its type.
precision mediump int;
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Data { mediump vec2 place; highp float cell; highp float sum; };
void main() {
    int k = int(place.x);
    cell = float(k);
    highp float total = 0.0;
    for (int i = -8; i <= 8; i++) total += float(i) * place.y;
    sum = total;
}
