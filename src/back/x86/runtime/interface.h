/* Shadermill's runtime for modules: GNU C on Linux, with no library but libc.
 *
 * Any number of files may include it, for any number of modules; its few variables are weak. An instance may be used
 * by one thread at a time, as may all those that it shares a function, a table, a global or a memory with. Only a
 * memory that is declared `shared` may serve several threads at once, each with an instance of its own. */
#ifndef SHADERMILL_RUNTIME
#define SHADERMILL_RUNTIME

#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE 1
#endif
#include <linux/futex.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* ---- The interface ---- */

typedef enum {
    SHADERMILL_OK,
    SHADERMILL_TRAP_UNREACHABLE,
    SHADERMILL_TRAP_MEMORY,
    SHADERMILL_TRAP_DIVIDE_BY_ZERO,
    SHADERMILL_TRAP_OVERFLOW,
    SHADERMILL_TRAP_CONVERSION,
    SHADERMILL_TRAP_TABLE,
    SHADERMILL_TRAP_UNDEFINED_ELEMENT,
    SHADERMILL_TRAP_NULL_ELEMENT,
    SHADERMILL_TRAP_SIGNATURE,
    SHADERMILL_TRAP_STACK,
    SHADERMILL_TRAP_HOST, /* For a host function to return. */
    SHADERMILL_UNKNOWN_IMPORT,
    SHADERMILL_INCOMPATIBLE_IMPORT,
    SHADERMILL_OUT_OF_MEMORY,
    SHADERMILL_WRONG_MACHINE,
    SHADERMILL_TRAP_UNALIGNED,
    SHADERMILL_TRAP_UNSHARED,
    SHADERMILL_TRAP_NULL_EXCEPTION,
    SHADERMILL_EXCEPTION /* See `shadermill_throw`. */
} shadermill_status;

typedef struct { uint8_t bytes[16]; } shadermill_v128;

/* A reference is a pointer, and null for null. On x86-32 the four bytes after it must be zero. */
typedef union {
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
    shadermill_v128 v128;
    void *ref;
} shadermill_value;

typedef struct shadermill_instance shadermill_instance;

/* A sort of exception. Two are the same if their addresses are. */
typedef struct { const char *signature; } shadermill_tag;

/* `values` has the arguments, and takes the results. SHADERMILL_EXCEPTION throws, and any other status but
 * SHADERMILL_OK is a trap. */
typedef shadermill_status shadermill_host(shadermill_instance *caller, shadermill_value *values, void *data);

/* What satisfies the import `module`.`name`; a null pointer matches any. The first that matches is taken. Give one of
 * `function`, `global`, `from` and `memory_of`. For a memory, a table or a tag, giving none makes a new one. */
typedef struct {
    const char *module, *name;
    shadermill_host *function;
    void *data;
    shadermill_value *global;   /* Must outlive the instance. */
    shadermill_instance *from;  /* Its export of the same name. It must outlive the instance. */
    shadermill_instance *memory_of; /* Its memory, exported or not. It must outlive the instance. */
} shadermill_import;

/* The stack that a call may use. The thread needs 64 KiB more, and what its host functions use. */
__attribute__((weak)) size_t shadermill_stack_bytes = 1 << 20;
/* No memory grows beyond this. On x86-32 each memory reserves so many addresses, or as many as it can get. */
__attribute__((weak)) uint64_t shadermill_memory_bytes = sizeof(void *) == 8 ? 1ull << 32 : 1 << 30;

static inline const char *shadermill_message(shadermill_status status) {
    static const char *const messages[] = {
        "ok", "unreachable", "out of bounds memory access", "integer divide by zero", "integer overflow",
        "invalid conversion to integer", "out of bounds table access", "undefined element", "uninitialized element",
        "indirect call type mismatch", "call stack exhausted", "trap in a host function", "unknown import",
        "incompatible import type", "out of memory", "the object is for another processor or runtime",
        "unaligned atomic", "expected shared memory", "null exception reference", "uncaught exception"};
    return (size_t)status < sizeof messages / sizeof *messages ? messages[status] : "unknown status";
}

/* ---- What compiled code knows the layout of ---- */

typedef struct { const unsigned char *code; shadermill_instance *instance; const char *signature; } shadermill_function;
typedef struct { uint32_t minimum, has_maximum, maximum, is_shared; } shadermill_limits;
typedef struct { void **elements; uint32_t size, kind; shadermill_limits limits; shadermill_instance *owner; } shadermill_table;

/* These are never freed, only reused, so that the signal handler can always walk them. */
typedef struct shadermill_region {
    uint8_t *volatile base;
    size_t reserved;
    volatile size_t size;
    /* Guards the size while it grows, and the threads that wait, oldest first. */
    char lock;
    struct shadermill_waiter *waiters;
    shadermill_limits limits;
    shadermill_instance *owner;
    struct shadermill_region *next;
} shadermill_region;

typedef struct { const uint32_t *items; uint32_t count; } shadermill_segment;
typedef struct { uint32_t sort, index, detail, length; const char *name; } shadermill_export;
typedef struct { shadermill_host *function; void *data; } shadermill_callback;
typedef struct { const uint32_t (*pairs)[2]; uint32_t count; } shadermill_map;
typedef struct { const shadermill_tag *tag; shadermill_tag own; const char *import_name; } shadermill_tag_entry;

typedef struct shadermill_details {
    const unsigned char *code;
    shadermill_value *globals;
    shadermill_table **tables;
    shadermill_function *functions;
    shadermill_callback *callbacks;
    shadermill_export *exports;
    shadermill_segment *elements, *data;
    uint32_t imported_globals, global_count, table_count, export_count, tag_count;
    /* By offset in the code: the size of the frame from there on, and where a call that returns there lands. */
    shadermill_map frames, landings;
    shadermill_tag_entry *tags;
    /* What the latest exception that this instance made carries. */
    shadermill_value *payload;
    /* The exceptions that it has made references to, newest first. */
    struct shadermill_exception *captured;
    size_t captured_count, collect_at;
    /* Its place in the list of all instances. */
    struct shadermill_details *next, **link;
} shadermill_details;

struct shadermill_instance {
    uintptr_t stack_limit;
    uint8_t *memory_base;
    uintptr_t memory_reserved;
    void (*serve)(shadermill_instance *, uint32_t, uint32_t, uint32_t);
    char *frame;
    shadermill_region *memory;
    shadermill_details *details;
};
