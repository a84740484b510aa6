#version 450
#extension GL_ARB_sparse_texture2 : require
#extension GL_ARB_sparse_texture_clamp : require
#extension GL_EXT_nonuniform_qualifier : require
layout(location = 0) in vec2 at;
layout(location = 1) flat in int which;
layout(binding = 0) uniform sampler2D pages[4];
layout(binding = 1) uniform sampler2DShadow shadow;
layout(binding = 2) uniform isampler2D counts;
layout(binding = 3, rgba32f) readonly uniform image2D marks;
layout(location = 0) out vec4 color;
layout(location = 1) out ivec4 gathered;
layout(location = 2) out vec4 rest;

void main() {
    int code = sparseTextureClampARB(pages[nonuniformEXT(which & 3)], at, 0.5, color);
    if (!sparseTexelsResidentARB(code)) color += textureLod(pages[0], at, 4.0);

    const ivec2 offsets[4] = { ivec2(1, 0), ivec2(0, 2), ivec2(-3, 0), ivec2(2, 2) };
    gathered.w = int(sparseTexelsResidentARB(sparseTextureGatherOffsetsARB(counts, at, offsets, gathered)));

    vec4 texel, mark;
    bool is_lit = sparseTexelsResidentARB(sparseTextureGatherARB(shadow, at, 0.5, rest));
    rest.y = float(sparseTexelsResidentARB(sparseTexelFetchARB(pages[1], ivec2(gl_FragCoord.xy) & 15, 1, texel)));
    rest.z = sparseTexelsResidentARB(sparseImageLoadARB(marks, ivec2(gl_FragCoord.xy) & 15, mark)) ? mark.y : -1.0;
    rest.w = is_lit ? texel.z : 2.0;
}
