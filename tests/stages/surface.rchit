#version 460
#extension GL_EXT_ray_tracing : require
#extension GL_EXT_buffer_reference : require
layout(buffer_reference) buffer Node;
layout(buffer_reference) buffer Node { Node next; vec3 color; };
layout(shaderRecordEXT) buffer Record { Node first; };
layout(location = 0) rayPayloadInEXT vec3 color;

void main() {
    Node node = first;
    for (int step = 0; step < gl_PrimitiveID; step++) node = node.next;
    color = gl_ObjectToWorldEXT * vec4(node.color, gl_HitTEXT);
}
