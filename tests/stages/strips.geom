#version 460
layout(triangles, invocations = 2) in;
layout(triangle_strip, max_vertices = 6) out;
layout(location = 0) in vec3 normals[];
layout(location = 0) out vec3 normal;
layout(binding = 0) uniform Views { mat4 views[2]; };

void emit(int corner) {
    // The same value is stored again, since a vertex takes the outputs with it.
    normal = normals[0];
    gl_Position = views[gl_InvocationID] * gl_in[corner].gl_Position;
    EmitVertex();
}

void main() {
    emit(0);
    emit(1);
    emit(2);
    EndPrimitive();
}
