// glslang gives the atomic addition a signed 1, though its result is unsigned.
RWByteAddressBuffer b;
[numthreads(64, 1, 1)]
void main(uint i : SV_GroupIndex) {
    uint old;
    b.InterlockedAdd(0, 1, old);
    b.Store(4 * i + 4, old);
}
