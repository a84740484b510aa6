#version 450
#extension GL_EXT_fragment_shader_barycentric : require
#extension GL_EXT_fragment_shading_rate : require
layout(location = 0) pervertexEXT in vec2 corners[];
layout(location = 1) in float shade;
layout(location = 0) out vec4 color;

void main() {
    color.xy = gl_BaryCoordEXT.x * corners[0] + gl_BaryCoordEXT.y * corners[1] + gl_BaryCoordNoPerspEXT.z * corners[2];
    color.zw = vec2(shade, gl_ShadingRateEXT);
}
