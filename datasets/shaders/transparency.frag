// Order-independent transparency: each pixel keeps a linked list of its fragments.
#version 450
layout(early_fragment_tests) in;
layout(location = 0) in vec4 colour;
struct Node { uvec2 colour; float depth; uint next; };
layout(binding = 0, r32ui) uniform coherent uimage2D heads;
layout(binding = 1) buffer Pool { uint used; Node nodes[]; };

void main() {
    uint index = atomicAdd(used, 1u);
    if (index >= uint(nodes.length()))
        return;
    uint next = imageAtomicExchange(heads, ivec2(gl_FragCoord.xy), index);
    nodes[index] = Node(uvec2(packHalf2x16(colour.rg), packHalf2x16(colour.ba)), gl_FragCoord.z, next);
}
