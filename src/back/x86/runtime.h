/* Shadermill's runtime for modules: GNU C on Linux, with no library but libc.
 *
 * Any number of files may include it, for any number of modules; its few variables are weak. An instance may be used
 * by one thread at a time, as may all those that it shares a memory or a table with. */
#ifndef SHADERMILL_RUNTIME
#define SHADERMILL_RUNTIME

#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE 1
#endif
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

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
    SHADERMILL_WRONG_MACHINE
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

/* `values` has the arguments, and takes the results. Any status but SHADERMILL_OK is a trap. */
typedef shadermill_status shadermill_host(shadermill_instance *caller, shadermill_value *values, void *data);

/* What satisfies the import `module`.`name`; a null pointer matches any. The first that matches is taken. Give one of
 * `function`, `global` and `from`. For a memory or a table, giving none makes a new one. */
typedef struct {
    const char *module, *name;
    shadermill_host *function;
    void *data;
    shadermill_value *global;   /* Must outlive the instance. */
    shadermill_instance *from;  /* Its export of the same name. It must outlive the instance. */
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
        "incompatible import type", "out of memory", "the object is for another processor or runtime"};
    return (size_t)status < sizeof messages / sizeof *messages ? messages[status] : "unknown status";
}

/* ---- What compiled code knows the layout of ---- */

typedef struct { const unsigned char *code; shadermill_instance *instance; const char *signature; } shadermill_function;
typedef struct { uint32_t minimum, has_maximum, maximum; } shadermill_limits;
typedef struct { void **elements; uint32_t size, kind; shadermill_limits limits; shadermill_instance *owner; } shadermill_table;

/* These are never freed, only reused, so that the signal handler can always walk them. */
typedef struct shadermill_region {
    uint8_t *volatile base;
    size_t reserved, size;
    shadermill_limits limits;
    shadermill_instance *owner;
    struct shadermill_region *next;
} shadermill_region;

typedef struct { const uint32_t *items; uint32_t count; } shadermill_segment;
typedef struct { uint32_t sort, index, detail, length; const char *name; } shadermill_export;
typedef struct { shadermill_host *function; void *data; } shadermill_callback;

typedef struct {
    const unsigned char *code;
    shadermill_value *globals;
    shadermill_table **tables;
    shadermill_function *functions;
    shadermill_callback *callbacks;
    shadermill_export *exports;
    shadermill_segment *elements, *data;
    uint32_t imported_globals, table_count, export_count;
} shadermill_details;

struct shadermill_instance {
    uintptr_t stack_limit;
    uint8_t *memory_base;
    uintptr_t memory_reserved;
    void (*serve)(shadermill_instance *, uint32_t, uint32_t, uint32_t);
    shadermill_region *memory;
    shadermill_details *details;
};

/* ---- Traps ---- */

enum { SHADERMILL_EXCHANGE_ = 128, SHADERMILL_PAGE_ = 1 << 16, SHADERMILL_MAX_ELEMENTS_ = 10000000 };
enum { SHADERMILL_FUNCTION_, SHADERMILL_TABLE_, SHADERMILL_MEMORY_, SHADERMILL_GLOBAL_ };

typedef struct shadermill_activation {
    sigjmp_buf exit;
    uintptr_t stack_limit;
    volatile shadermill_status status;
    struct shadermill_activation *outer;
} shadermill_activation;
typedef struct shadermill_signature { struct shadermill_signature *next; char *text; } shadermill_signature;

__attribute__((weak)) __thread shadermill_activation *shadermill_active_;
__attribute__((weak)) struct shadermill_shared {
    char lock, has_handler;
    shadermill_region *volatile regions;
    shadermill_signature *signatures[256];
    struct sigaction earlier;
} shadermill_shared_;

static inline void shadermill_lock_(void) { while (__atomic_test_and_set(&shadermill_shared_.lock, __ATOMIC_ACQUIRE)) {} }
static inline void shadermill_unlock_(void) { __atomic_clear(&shadermill_shared_.lock, __ATOMIC_RELEASE); }

/* The addresses that a memory takes: all that 32-bit addresses and offsets reach, or its reservation and a guard. */
static inline size_t shadermill_span_(size_t reserved) {
    return (size_t)(sizeof(void *) == 8 ? (1ull << 33) + SHADERMILL_PAGE_ : reserved + (16u << 20));
}

__attribute__((noreturn)) static inline void shadermill_trap_(shadermill_status status) {
    shadermill_active_->status = status;
    siglongjmp(shadermill_active_->exit, 1);
}

static inline void shadermill_on_fault_(int number, siginfo_t *info, void *context) {
    const struct sigaction *earlier = &shadermill_shared_.earlier;
    for (shadermill_region *region = shadermill_shared_.regions; region && shadermill_active_; region = region->next) {
        uintptr_t base = (uintptr_t)region->base;
        if (base && (uintptr_t)info->si_addr - base < shadermill_span_(region->reserved)) shadermill_trap_(SHADERMILL_TRAP_MEMORY);
    }
    if (earlier->sa_flags & SA_SIGINFO) {
        earlier->sa_sigaction(number, info, context);
    } else if (earlier->sa_handler != SIG_DFL && earlier->sa_handler != SIG_IGN) {
        earlier->sa_handler(number);
    } else {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static shadermill_status shadermill_enter_(shadermill_instance *instance, uint32_t offset) {
    const unsigned char *code = instance->details->code;
    shadermill_activation activation;
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    activation.outer = shadermill_active_;
    activation.stack_limit = activation.outer ? activation.outer->stack_limit : here - shadermill_stack_bytes;
    activation.status = here < activation.stack_limit ? SHADERMILL_TRAP_STACK : SHADERMILL_OK;
    instance->stack_limit = activation.stack_limit;
    shadermill_active_ = &activation;
    if (activation.status == SHADERMILL_OK) {
        if (!sigsetjmp(activation.exit, 0)) ((void (*)(shadermill_instance *, const void *))(uintptr_t)code)(instance, code + offset);
    }
    shadermill_active_ = activation.outer;
    return activation.status;
}

/* ---- Memories and tables ---- */

/* The instance's memory, which never moves, and its size in bytes. Null if it has none. */
static inline uint8_t *shadermill_memory(const shadermill_instance *instance, size_t *size) {
    if (size) *size = instance->memory ? instance->memory->size : 0;
    return instance->memory_base;
}

/* As `memory.grow`: gives the old size in pages, or -1. */
static inline int32_t shadermill_grow(shadermill_instance *instance, uint32_t pages) {
    shadermill_region *memory = instance->memory;
    uint64_t bytes = (uint64_t)pages * SHADERMILL_PAGE_;
    if (!memory || bytes > memory->reserved - memory->size) return -1;
    if (bytes && mprotect(memory->base + memory->size, (size_t)bytes, PROT_READ | PROT_WRITE)) return -1;
    memory->size += (size_t)bytes;
    return (int32_t)(memory->size / SHADERMILL_PAGE_ - pages);
}

static inline shadermill_status shadermill_new_memory_(shadermill_instance *instance, shadermill_limits limits) {
    uint64_t least = (uint64_t)limits.minimum * SHADERMILL_PAGE_;
    uint64_t most = (uint64_t)(limits.has_maximum ? limits.maximum : 65536) * SHADERMILL_PAGE_;
    void *base;
    if (most > shadermill_memory_bytes) most = shadermill_memory_bytes;
    if (sizeof(void *) == 4 && most > 1u << 31) most = 1u << 31;
    for (;; most /= 2) {
        if (most < least) return SHADERMILL_OUT_OF_MEMORY;
        base = mmap(NULL, shadermill_span_((size_t)most), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (base != MAP_FAILED) break;
        if (!most) return SHADERMILL_OUT_OF_MEMORY;
    }
    shadermill_lock_();
    shadermill_region *region = shadermill_shared_.regions;
    while (region && region->base) region = region->next;
    if (!region && (region = (shadermill_region *)calloc(1, sizeof *region))) {
        region->next = shadermill_shared_.regions;
        shadermill_shared_.regions = region;
    }
    if (region) {
        region->reserved = (size_t)most, region->size = 0, region->limits = limits, region->owner = instance;
        region->base = (uint8_t *)base;
    }
    if (!shadermill_shared_.has_handler) {
        struct sigaction action;
        memset(&action, 0, sizeof action);
        action.sa_sigaction = shadermill_on_fault_;
        action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
        shadermill_shared_.has_handler = !sigaction(SIGSEGV, &action, &shadermill_shared_.earlier);
    }
    shadermill_unlock_();
    if (!region) munmap(base, shadermill_span_((size_t)most));
    instance->memory = region;
    return shadermill_grow(instance, limits.minimum) < 0 ? SHADERMILL_OUT_OF_MEMORY : SHADERMILL_OK;
}

static inline int32_t shadermill_grow_table_(shadermill_table *table, uint32_t count, void *element) {
    uint64_t size = (uint64_t)table->size + count;
    if (size > table->limits.maximum || size > SHADERMILL_MAX_ELEMENTS_) return -1;
    void **elements = (void **)realloc(table->elements, ((size_t)size + 1) * sizeof *elements);
    if (!elements) return -1;
    for (table->elements = elements; table->size < size; table->size++) elements[table->size] = element;
    return (int32_t)(size - count);
}

static inline shadermill_status shadermill_new_table_(shadermill_instance *instance, uint32_t index, uint32_t kind, shadermill_limits limits) {
    shadermill_table *table = instance->details->tables[index] = (shadermill_table *)calloc(1, sizeof *table);
    if (!table) return SHADERMILL_OUT_OF_MEMORY;
    table->kind = kind, table->limits = limits, table->owner = instance;
    return shadermill_grow_table_(table, limits.minimum, NULL) < 0 ? SHADERMILL_OUT_OF_MEMORY : SHADERMILL_OK;
}

static inline shadermill_value *shadermill_global_(const shadermill_instance *instance, uint32_t index) {
    shadermill_value *cell = &instance->details->globals[index];
    return index < instance->details->imported_globals ? (shadermill_value *)cell->ref : cell;
}

/* Reads a constant expression. */
static inline shadermill_value shadermill_initial_(const shadermill_instance *instance, const uint32_t **cursor) {
    const uint32_t *words = *cursor;
    shadermill_value value;
    memset(&value, 0, sizeof value);
    if (words[0] == 0) value = *shadermill_global_(instance, words[1]);
    else if (words[0] == 1) value.ref = &instance->details->functions[words[1]];
    else memcpy(&value, words + 1, words[0] == 2 ? 4 : 16);
    *cursor += words[0] == 3 ? 5 : 2;
    return value;
}

static inline int shadermill_fits_(uint32_t start, uint32_t count, uint64_t size) { return (uint64_t)start + count <= size; }

static inline shadermill_status shadermill_init_table_(shadermill_instance *instance, shadermill_table *table, shadermill_segment segment, uint32_t to, uint32_t from, uint32_t count) {
    if (!shadermill_fits_(to, count, table->size) || !shadermill_fits_(from, count, segment.count)) return SHADERMILL_TRAP_TABLE;
    const uint32_t *cursor = segment.items + 2 * (size_t)from;
    while (count--) table->elements[to++] = shadermill_initial_(instance, &cursor).ref;
    return SHADERMILL_OK;
}

static inline shadermill_status shadermill_init_memory_(shadermill_instance *instance, shadermill_segment segment, uint32_t to, uint32_t from, uint32_t count) {
    if (!shadermill_fits_(to, count, instance->memory->size) || !shadermill_fits_(from, count, segment.count)) return SHADERMILL_TRAP_MEMORY;
    memcpy(instance->memory_base + to, (const char *)segment.items + from, count);
    return SHADERMILL_OK;
}

/* ---- What compiled code asks for ---- */

/* Exact, as `fmod` is, which would need libm. */
static inline long double shadermill_remainder_(long double dividend, long double divisor) {
    __asm__("1: fprem\n fnstsw %%ax\n testb $4, %%ah\n jnz 1b" : "+t"(dividend) : "u"(divisor) : "ax", "cc");
    return dividend;
}

static inline shadermill_status shadermill_serve_tables_(shadermill_instance *instance, shadermill_value *values, uint32_t service, uint32_t first, uint32_t second) {
    shadermill_details *details = instance->details;
    shadermill_table *table = details->tables[first];
    uint32_t a = (uint32_t)values[0].i32, b = (uint32_t)values[1].i32, c = (uint32_t)values[2].i32;
    switch (service) {
    case 6: /* table.get */
        if (a >= table->size) return SHADERMILL_TRAP_TABLE;
        values[0].i64 = (int64_t)(uintptr_t)table->elements[a];
        return SHADERMILL_OK;
    case 8: values[0].i32 = (int32_t)table->size; return SHADERMILL_OK;
    case 9: values[0].i32 = shadermill_grow_table_(table, b, values[0].ref); return SHADERMILL_OK;
    case 7: case 10: /* table.set, table.fill */
        if (service == 7) c = 1;
        if (!shadermill_fits_(a, c, table->size)) return SHADERMILL_TRAP_TABLE;
        while (c--) table->elements[a++] = values[1].ref;
        return SHADERMILL_OK;
    case 11: /* table.copy */
        if (!shadermill_fits_(a, c, table->size) || !shadermill_fits_(b, c, details->tables[second]->size)) return SHADERMILL_TRAP_TABLE;
        memmove(table->elements + a, details->tables[second]->elements + b, c * sizeof(void *));
        return SHADERMILL_OK;
    default: return shadermill_init_table_(instance, table, details->elements[second], a, b, c);
    }
}

/* The arithmetic that has no instruction. `bits` is the size of the float. */
static inline void shadermill_serve_numbers_(shadermill_value *values, uint32_t service, uint32_t bits) {
    int64_t a = values[0].i64, b = values[1].i64;
    long double real = 0;
    switch (service) {
    case 17: values[0].i64 = (int64_t)((uint64_t)a / (uint64_t)b); return;
    case 18: values[0].i64 = (int64_t)((uint64_t)a % (uint64_t)b); return;
    case 19: values[0].i64 = a / b; return;
    case 20: values[0].i64 = a % b; return;
    case 21: real = bits == 32 ? shadermill_remainder_(values[0].f32, values[1].f32) : shadermill_remainder_(values[0].f64, values[1].f64); break;
    case 22: real = (long double)(uint64_t)a; break;
    case 23: real = (long double)a; break;
    default:
        real = bits == 32 ? values[0].f32 : values[0].f64;
        if (real >= -0x1p63L && real < 0x1p64L) values[0].i64 = real < 0x1p63L ? (int64_t)real : (int64_t)(uint64_t)real;
        return;
    }
    if (bits == 32) values[0].f32 = (float)real;
    else values[0].f64 = (double)real;
}

static inline shadermill_value *shadermill_exchange_(shadermill_instance *instance) {
    return (shadermill_value *)((char *)instance + SHADERMILL_EXCHANGE_);
}

/* The values are copied, since the host may call into the instance again. */
static inline shadermill_status shadermill_call_host_(shadermill_instance *instance, uint32_t index) {
    const char *signature = instance->details->functions[index].signature;
    size_t parameters = strcspn(signature, ":"), results = strlen(signature) - parameters - 1;
    shadermill_value *exchange = shadermill_exchange_(instance), values[parameters + results + 1];
    shadermill_callback callback = instance->details->callbacks[index];
    memset(values, 0, sizeof values);
    memcpy(values, exchange, parameters * sizeof *values);
    shadermill_status status = callback.function(instance, values, callback.data);
    memcpy(exchange, values, results * sizeof *values);
    return status;
}

static void shadermill_serve_(shadermill_instance *instance, uint32_t service, uint32_t first, uint32_t second) {
    shadermill_value *values = shadermill_exchange_(instance);
    shadermill_status status = SHADERMILL_OK;
    uint32_t a = (uint32_t)values[0].i32, b = (uint32_t)values[1].i32, c = (uint32_t)values[2].i32;
    switch (service) {
    case 0: values[0].i32 = (int32_t)(instance->memory->size / SHADERMILL_PAGE_); break;
    case 1: values[0].i32 = shadermill_grow(instance, a); break;
    case 2: /* memory.copy */
        if (!shadermill_fits_(a > b ? a : b, c, instance->memory->size)) shadermill_trap_(SHADERMILL_TRAP_MEMORY);
        memmove(instance->memory_base + a, instance->memory_base + b, c);
        break;
    case 3: /* memory.fill */
        if (!shadermill_fits_(a, c, instance->memory->size)) shadermill_trap_(SHADERMILL_TRAP_MEMORY);
        memset(instance->memory_base + a, (int)b, c);
        break;
    case 4: status = shadermill_init_memory_(instance, instance->details->data[first], a, b, c); break;
    case 5: instance->details->data[first].count = 0; break;
    case 13: instance->details->elements[first].count = 0; break;
    case 14: values[0].i64 = (int64_t)(uintptr_t)&instance->details->functions[first]; break;
    case 15: status = shadermill_call_host_(instance, first); break;
    case 16: status = (shadermill_status)first; break;
    default:
        if (service < 13) status = shadermill_serve_tables_(instance, values, service, first, second);
        else shadermill_serve_numbers_(values, service, first);
    }
    if (status != SHADERMILL_OK) shadermill_trap_(status);
}

/* ---- Instances ---- */

static inline const char *shadermill_read_bytes_(const uint32_t **cursor, uint32_t *length) {
    const char *bytes = (const char *)(*cursor + 1);
    *length = **cursor;
    *cursor += 2 + *length / 4;
    return bytes;
}

static inline shadermill_limits shadermill_read_limits_(const uint32_t **cursor) {
    shadermill_limits limits = {(*cursor)[0], (*cursor)[1], (*cursor)[2]};
    *cursor += 3;
    return limits;
}

/* Equal signatures become one pointer, which is all that an indirect call compares. */
static inline const char *shadermill_intern_(const char *text) {
    unsigned hash = 0;
    for (const char *letter = text; *letter; letter++) hash = hash * 31 + (unsigned)*letter;
    shadermill_lock_();
    shadermill_signature **link = &shadermill_shared_.signatures[hash % 256];
    while (*link && strcmp((*link)->text, text)) link = &(*link)->next;
    if (!*link && (*link = (shadermill_signature *)calloc(1, sizeof **link + strlen(text) + 1))) (*link)->text = strcpy((char *)(*link + 1), text);
    text = *link ? (*link)->text : NULL;
    shadermill_unlock_();
    return text;
}

static inline int shadermill_find_(const shadermill_instance *instance, const char *name, size_t length) {
    for (uint32_t index = 0; index < instance->details->export_count; index++) {
        const shadermill_export *found = &instance->details->exports[index];
        if (found->length == length && !memcmp(found->name, name, length)) return (int)index;
    }
    return -1;
}

/* The index of an export, or -1. */
static inline int shadermill_find(const shadermill_instance *instance, const char *name) {
    return shadermill_find_(instance, name, strlen(name));
}

/* An exported global, by the export's index. Null if there is none. */
static inline shadermill_value *shadermill_global(const shadermill_instance *instance, int index) {
    const shadermill_details *details = instance->details;
    if ((uint32_t)index >= details->export_count || details->exports[index].sort != SHADERMILL_GLOBAL_) return NULL;
    return shadermill_global_(instance, details->exports[index].index);
}

/* Calls an exported function, by the export's index. `values` has the arguments, and takes the results. */
static inline shadermill_status shadermill_call(shadermill_instance *instance, int index, shadermill_value *values) {
    const shadermill_details *details = instance->details;
    if ((uint32_t)index >= details->export_count || details->exports[index].sort != SHADERMILL_FUNCTION_) return SHADERMILL_TRAP_UNDEFINED_ELEMENT;
    const char *signature = details->functions[details->exports[index].index].signature;
    size_t parameters = strcspn(signature, ":"), results = strlen(signature) - parameters - 1;
    if (parameters) memcpy(shadermill_exchange_(instance), values, parameters * sizeof *values);
    shadermill_status status = shadermill_enter_(instance, details->exports[index].detail);
    if (results && status == SHADERMILL_OK) memcpy(values, shadermill_exchange_(instance), results * sizeof *values);
    return status;
}

static inline int shadermill_satisfies_(uint64_t size, shadermill_limits own, shadermill_limits wanted) {
    return size >= wanted.minimum && (!wanted.has_maximum || (own.has_maximum && own.maximum <= wanted.maximum));
}

static inline int shadermill_is_named_(const char *pattern, const char *name, uint32_t length) {
    return !pattern || (strlen(pattern) == length && !memcmp(pattern, name, length));
}

static inline shadermill_status shadermill_link_(shadermill_instance *instance, const uint32_t **cursor, const shadermill_import *given, size_t count) {
    shadermill_details *details = instance->details;
    uint32_t sort = *(*cursor)++, index = *(*cursor)++, module_length, length;
    const char *module = shadermill_read_bytes_(cursor, &module_length), *name = shadermill_read_bytes_(cursor, &length);
    uint32_t kind = sort == SHADERMILL_TABLE_ || sort == SHADERMILL_GLOBAL_ ? *(*cursor)++ : 0;
    shadermill_limits limits = {0, 0, 0};
    if (sort == SHADERMILL_TABLE_ || sort == SHADERMILL_MEMORY_) limits = shadermill_read_limits_(cursor);
    while (count && !(shadermill_is_named_(given->module, module, module_length) && shadermill_is_named_(given->name, name, length))) given++, count--;
    if (!count) return SHADERMILL_UNKNOWN_IMPORT;
    if (!given->from) {
        if (sort == SHADERMILL_FUNCTION_ && given->function) {
            details->callbacks[index].function = given->function, details->callbacks[index].data = given->data;
            return SHADERMILL_OK;
        }
        if (sort == SHADERMILL_GLOBAL_ && given->global) return details->globals[index].ref = given->global, SHADERMILL_OK;
        if (given->function || given->global) return SHADERMILL_INCOMPATIBLE_IMPORT;
        if (sort == SHADERMILL_TABLE_) return shadermill_new_table_(instance, index, kind, limits);
        return sort == SHADERMILL_MEMORY_ ? shadermill_new_memory_(instance, limits) : SHADERMILL_INCOMPATIBLE_IMPORT;
    }
    const shadermill_details *other = given->from->details;
    int found = shadermill_find_(given->from, name, length), fits;
    if (found < 0) return SHADERMILL_UNKNOWN_IMPORT;
    shadermill_export source = other->exports[found];
    if (source.sort != sort) return SHADERMILL_INCOMPATIBLE_IMPORT;
    if (sort == SHADERMILL_FUNCTION_) {
        fits = other->functions[source.index].signature == details->functions[index].signature;
        details->functions[index] = other->functions[source.index];
    } else if (sort == SHADERMILL_TABLE_) {
        shadermill_table *table = details->tables[index] = other->tables[source.index];
        fits = table->kind == kind && shadermill_satisfies_(table->size, table->limits, limits);
    } else if (sort == SHADERMILL_MEMORY_) {
        shadermill_region *memory = instance->memory = given->from->memory;
        fits = shadermill_satisfies_(memory->size / SHADERMILL_PAGE_, memory->limits, limits);
    } else {
        fits = source.detail == kind;
        details->globals[index].ref = shadermill_global_(given->from, source.index);
    }
    return fits ? SHADERMILL_OK : SHADERMILL_INCOMPATIBLE_IMPORT;
}

/* Frees an instance, or does nothing with a null pointer. No other instance may still refer to it. */
static inline void shadermill_free(shadermill_instance *instance) {
    if (!instance) return;
    shadermill_details *details = instance->details;
    for (uint32_t index = 0; index < details->table_count; index++) {
        shadermill_table *table = details->tables[index];
        if (table && table->owner == instance) free(table->elements), free(table);
    }
    if (instance->memory && instance->memory->owner == instance) {
        void *base = instance->memory->base;
        size_t span = shadermill_span_(instance->memory->reserved);
        instance->memory->base = NULL;
        munmap(base, span);
    }
    free(details->callbacks), free(details->exports), free(details->elements), free(details->data);
    free(instance);
}

/* Makes the lists in the context, and links the imports. */
static inline shadermill_status shadermill_declare_(shadermill_instance *instance, const uint32_t **cursor, const uint32_t *offsets, const shadermill_import *imports, size_t import_count) {
    shadermill_details *details = instance->details;
    shadermill_status status = SHADERMILL_OK;
    const char **signatures = (const char **)((char *)instance + offsets[2]);
    uint32_t length, count, index;
    const char *pool = shadermill_read_bytes_(cursor, &length);
    const unsigned char **targets = (const unsigned char **)((char *)memcpy((char *)instance + offsets[4], pool, length) + length);
    for (count = *(*cursor)++, index = 0; index < count; index++) targets[index] = details->code + *(*cursor)++;
    for (count = *(*cursor)++, index = 0; index < count; index++) {
        if (!(signatures[index] = shadermill_intern_(shadermill_read_bytes_(cursor, &length)))) return SHADERMILL_OUT_OF_MEMORY;
    }
    for (count = *(*cursor)++, index = 0; index < count; index++, *cursor += 2) {
        shadermill_function function = {details->code + (*cursor)[1], instance, signatures[(*cursor)[0]]};
        details->functions[index] = function;
    }
    if (!(details->callbacks = (shadermill_callback *)calloc(*(*cursor)++ + 1, sizeof *details->callbacks))) return SHADERMILL_OUT_OF_MEMORY;
    for (count = *(*cursor)++; count-- && !status;) status = shadermill_link_(instance, cursor, imports, import_count);
    for (count = status ? 0 : *(*cursor)++; count-- && !status;) {
        uint32_t table = *(*cursor)++, kind = *(*cursor)++;
        status = shadermill_new_table_(instance, table, kind, shadermill_read_limits_(cursor));
    }
    if (!status && *(*cursor)++) ++*cursor, status = shadermill_new_memory_(instance, shadermill_read_limits_(cursor));
    if (status) return status;
    if (instance->memory) instance->memory_base = instance->memory->base, instance->memory_reserved = instance->memory->reserved;
    details->imported_globals = *(*cursor)++;
    for (count = *(*cursor)++, index = 0; index < count; index++) details->globals[details->imported_globals + index] = shadermill_initial_(instance, cursor);
    if (!(details->exports = (shadermill_export *)calloc(**cursor + 1, sizeof *details->exports))) return SHADERMILL_OUT_OF_MEMORY;
    for (details->export_count = *(*cursor)++, index = 0; index < details->export_count; index++) {
        shadermill_export *entry = &details->exports[index];
        entry->sort = *(*cursor)++, entry->index = *(*cursor)++;
        entry->name = shadermill_read_bytes_(cursor, &entry->length);
        entry->detail = *(*cursor)++;
    }
    return SHADERMILL_OK;
}

/* Reads the segments of one sort, and copies the active ones until one does not fit. */
static inline shadermill_status shadermill_segments_(shadermill_instance *instance, const uint32_t **cursor, shadermill_segment **list, shadermill_status status) {
    int is_data = list == &instance->details->data;
    uint32_t count = *(*cursor)++;
    if (!(*list = (shadermill_segment *)calloc(count + 1, sizeof **list))) return SHADERMILL_OUT_OF_MEMORY;
    for (shadermill_segment *segment = *list; count--; segment++) {
        uint32_t destination = *(*cursor)++, offset = (uint32_t)shadermill_initial_(instance, cursor).i32;
        segment->count = **cursor, segment->items = *cursor + 1;
        *cursor += is_data ? 2 + segment->count / 4 : 1 + 2 * segment->count;
        if (destination == UINT32_MAX || status) continue;
        status = is_data ? shadermill_init_memory_(instance, *segment, offset, 0, segment->count)
                         : shadermill_init_table_(instance, instance->details->tables[destination], *segment, offset, 0, segment->count);
        segment->count = 0;
    }
    return status;
}

/* Links a module, fills its tables and memory, and runs its start function.
 *
 * After a trap `*result` is still an instance, since an imported table may hold its functions. After any other failure
 * it is null. Either way it can be freed. */
static inline shadermill_status shadermill_instantiate(shadermill_instance **result, const unsigned char *code, const uint32_t *descriptor, const shadermill_import *imports, size_t count) {
    const uint32_t *offsets = descriptor + 4, *cursor = descriptor + 9;
    void *context;
    *result = NULL;
    __builtin_cpu_init();
    int has_cpu = descriptor[2] == 0 || (descriptor[2] == 1 ? __builtin_cpu_supports("sse4.1") != 0 : __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"));
    if (descriptor[0] != 1 || descriptor[1] != sizeof(void *) || !has_cpu) return SHADERMILL_WRONG_MACHINE;
    size_t size = descriptor[3] + sizeof(shadermill_details);
    if (posix_memalign(&context, 64, size)) return SHADERMILL_OUT_OF_MEMORY;
    shadermill_instance *instance = (shadermill_instance *)memset(context, 0, size);
    shadermill_details *details = instance->details = (shadermill_details *)((char *)context + descriptor[3]);
    instance->serve = shadermill_serve_;
    details->code = code;
    details->globals = (shadermill_value *)((char *)context + offsets[0]);
    details->tables = (shadermill_table **)((char *)context + offsets[1]);
    details->table_count = (uint32_t)((offsets[2] - offsets[1]) / sizeof(void *));
    details->functions = (shadermill_function *)((char *)context + offsets[3]);
    shadermill_status status = shadermill_declare_(instance, &cursor, offsets, imports, count);
    if (status) return shadermill_free(instance), status;
    status = shadermill_segments_(instance, &cursor, &details->elements, status);
    if (status != SHADERMILL_OUT_OF_MEMORY) status = shadermill_segments_(instance, &cursor, &details->data, status);
    *result = instance;
    return status || *cursor == UINT32_MAX ? status : shadermill_enter_(instance, *cursor);
}

#endif
