#version 450
#extension GL_EXT_fragment_shading_rate : require
layout(location = 0) in vec4 place;

void main() {
    gl_Position = place;
    gl_PrimitiveShadingRateEXT = place.z > 0.5 ? gl_ShadingRateFlag2HorizontalPixelsEXT : gl_ShadingRateFlag2VerticalPixelsEXT;
}
