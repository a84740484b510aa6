#version 450
#extension GL_ARB_fragment_shader_interlock : require
layout(pixel_interlock_ordered) in;
layout(location = 0) in vec4 tint;
layout(binding = 0, rgba32f) coherent uniform image2D blended;

void main() {
    if (tint.a < 0.125) discard;
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    beginInvocationInterlockARB();
    imageStore(blended, pixel, mix(imageLoad(blended, pixel), tint, tint.a));
    endInvocationInterlockARB();
    if (tint.r > 0.875) discard;
}
