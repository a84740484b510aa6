/* Takes a file through @bokuweb/zstd-wasm and back, at levels 1 to N. Prints the compressed sizes' sum and the CPU time.
 * Emscripten has shortened the module's names; its zstd.js has the long ones. */
#include "host.h"

#define construct zstd_g
#define compress zstd_m
#define decompress zstd_r
#define allocate zstd_s

static shadermill_status resize_heap(shadermill_instance *instance, shadermill_value *values, void *data) {
    size_t size;
    shadermill_memory(instance, &size);
    values[0].i32 = shadermill_grow(instance, ((uint32_t)values[0].i32 - size) / 65536 + 1) >= 0;
    return SHADERMILL_OK;
}

static shadermill_status refuse(shadermill_instance *instance, shadermill_value *values, void *data) { return SHADERMILL_TRAP_HOST; }

int main(int count, char **arguments) {
    const shadermill_import imports[] = {{.module = "a", .name = "e", .function = resize_heap}, {.function = refuse}};
    shadermill_instance *instance;
    FILE *file = count == 3 ? fopen(arguments[2], "rb") : NULL;
    if (!file || fseek(file, 0, SEEK_END)) return 2;
    int32_t size = (int32_t)ftell(file), original = 0, packed = 0, unpacked = 0, sum = 0;
    check(zstd_instantiate(&instance, imports, 2));
    check(construct(instance));
    check(allocate(instance, size, &original));
    check(allocate(instance, 2 * size + 64, &packed));
    check(allocate(instance, size, &unpacked));
    uint8_t *memory = shadermill_memory(instance, NULL);
    rewind(file);
    if (fread(memory + original, 1, size, file) != (size_t)size) return 2;
    double started = cpu_seconds();
    for (int level = 1; level <= atoi(arguments[1]); level++) {
        int32_t packed_size = 0, unpacked_size = 0;
        memset(memory + unpacked, 0, size);
        check(compress(instance, packed, 2 * size + 64, original, size, level, &packed_size));
        check(decompress(instance, unpacked, size, packed, packed_size, &unpacked_size));
        if (unpacked_size != size || memcmp(memory + original, memory + unpacked, size)) return fputs("the file came back changed\n", stderr), 1;
        sum += packed_size;
    }
    printf("%d %f\n", sum, cpu_seconds() - started);
    return 0;
}
