#version 460
// The stride of `heap` is an OpConstantSizeOfEXT, and its pointers are untyped.
#extension GL_EXT_descriptor_heap : require
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 1) in;
layout(descriptor_heap) buffer B { uint word; } heap[];
void main() { heap[3].word = 1u; }
