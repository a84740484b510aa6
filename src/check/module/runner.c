/* The child process that runs machine code for `test` and `verify`. The runtime's text comes before this.
 * It reads commands from its input and answers each with a status, all in 32-bit words. */
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { INSTANTIATE, EVALUATE, READ_MEMORY, RELEASE };

static void receive(void *bytes, size_t size) {
    if (fread(bytes, 1, size, stdin) != size) exit(0);
}

static uint32_t word(void) {
    uint32_t value;
    receive(&value, sizeof value);
    return value;
}

/* Bytes after their number, followed here by a zero. */
typedef struct {
    void *bytes;
    size_t size;
} blob;

/* An instance, and what it needs for as long as it lives. */
typedef struct {
    shadermill_instance *instance;
    blob code, descriptor;
} loaded;

static blob receive_blob(int protection) {
    size_t size = word();
    void *bytes = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED) exit(1);
    receive(bytes, size);
    if (mprotect(bytes, size + 1, protection)) exit(1);
    return (blob){bytes, size + 1};
}

static void answer(uint32_t status, const void *bytes, size_t size) {
    uint32_t head[] = {status, (uint32_t)size};
    fwrite(head, sizeof head, 1, stdout);
    if (size) fwrite(bytes, 1, size, stdout);
    fflush(stdout);
}

int main(int count, char **arguments) {
    static shadermill_value values[1000];
    loaded *all = NULL;
    struct rlimit no_core = {0, 0};
    if (count != 3) return 2;
    setrlimit(RLIMIT_CORE, &no_core);
    shadermill_memory_bytes = strtoull(arguments[1], NULL, 10);
    for (;;) {
        uint32_t command = word(), number = word();
        struct rusage used;
        struct rlimit limit;
        /* A command that never ends is stopped by its CPU time, which does not depend on the machine's load. */
        getrusage(RUSAGE_SELF, &used);
        getrlimit(RLIMIT_CPU, &limit);
        limit.rlim_cur = (rlim_t)(used.ru_utime.tv_sec + used.ru_stime.tv_sec + atoi(arguments[2]));
        setrlimit(RLIMIT_CPU, &limit);
        if (command == INSTANTIATE) {
            blob code = receive_blob(PROT_READ | PROT_EXEC);
            blob descriptor = receive_blob(PROT_READ);
            uint32_t import_count = word();
            shadermill_import *imports = calloc(import_count + 1, sizeof *imports);
            all = realloc(all, (number + 1) * sizeof *all);
            if (!imports || !all) return 1;
            all[number] = (loaded){NULL, code, descriptor};
            for (uint32_t index = 0; index < import_count; index++) {
                imports[index].module = receive_blob(PROT_READ).bytes;
                imports[index].from = all[word()].instance;
            }
            answer(shadermill_instantiate(&all[number].instance, code.bytes, descriptor.bytes, imports, import_count), NULL, 0);
            for (uint32_t index = 0; index < import_count; index++) munmap((void *)imports[index].module, strlen(imports[index].module) + 1);
            free(imports);
        } else if (command == EVALUATE) {
            uint32_t index = word(), results = word();
            const shadermill_value *global = shadermill_global(all[number].instance, (int)index);
            receive(values, word());
            /* Waiting takes no CPU time. */
            const shadermill_region *memory = all[number].instance->memory;
            alarm(memory && memory->limits.is_shared ? 3 * atoi(arguments[2]) : 0);
            shadermill_status status = global ? SHADERMILL_OK : shadermill_call(all[number].instance, (int)index, values);
            alarm(0);
            answer(status, global ? global : values, results * sizeof *values);
        } else if (command == READ_MEMORY) {
            size_t size;
            const uint8_t *bytes = shadermill_memory(all[number].instance, &size);
            answer(SHADERMILL_OK, bytes, size);
        } else {
            shadermill_free(all[number].instance);
            munmap(all[number].code.bytes, all[number].code.size);
            munmap(all[number].descriptor.bytes, all[number].descriptor.size);
            answer(SHADERMILL_OK, NULL, 0);
        }
    }
}
