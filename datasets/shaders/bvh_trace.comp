// Finds each ray's nearest leaf in a tree of boxes, through buffer addresses and with a stack.
#version 450
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 64) in;
struct Node { vec3 low; int left; vec3 high; int right; };
struct Ray { vec3 origin; float nearest; vec3 direction; int leaf; };
layout(buffer_reference, std430) readonly buffer Tree { Node nodes[]; };
layout(buffer_reference, std430) buffer Rays { Ray rays[]; };
layout(push_constant) uniform Scene { Tree tree; Rays batch; };

void main() {
    Ray ray = batch.rays[gl_GlobalInvocationID.x];
    vec3 slope = 1.0 / ray.direction;
    int stack[24], size = 1;
    stack[0] = 0;
    do {
        Node node = tree.nodes[stack[--size]];
        vec3 a = (node.low - ray.origin) * slope, b = (node.high - ray.origin) * slope;
        vec3 near = min(a, b), far = max(a, b);
        float enter = max(max(near.x, near.y), max(near.z, 0.0));
        if (enter > min(min(far.x, far.y), min(far.z, ray.nearest)))
            continue;
        if (node.left < 0) {
            ray.nearest = enter;
            ray.leaf = node.right;
        } else if (size <= stack.length() - 2) {
            stack[size++] = node.right;
            stack[size++] = node.left;
        }
    } while (size > 0);
    batch.rays[gl_GlobalInvocationID.x] = ray;
}
