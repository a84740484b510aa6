
/* ---- Exceptions ----
 *
 * To the host: a call that ends in an exception returns SHADERMILL_EXCEPTION, and `shadermill_caught` gives what that
 * carries. The instance stays usable.
 *
 * From the host: a host function returns what `shadermill_throw` gives, or the SHADERMILL_EXCEPTION of a call that it
 * has just made. The module can catch either. A trap is no exception, and no module catches one.
 *
 * A thread's exception lasts until that thread makes its next call, or frees an instance. No C++ exception and no
 * `longjmp` may leave a host function.
 *
 * An `exnref` that the host gets as an argument or a result lasts as long as the instance that caught it. One that it
 * reads from a global or a payload lasts as long as it is there. */

enum { SHADERMILL_EXNREF_ = 7, SHADERMILL_LEAST_CAPTURED_ = 1024 };

/* What an `exnref` points to. The payload follows. */
typedef struct __attribute__((aligned(8))) shadermill_exception {
    const shadermill_tag *tag;
    shadermill_instance *owner;
    size_t payload_bytes;
    struct shadermill_exception *next;
    /* A kept one has gone where its owner cannot see it, and so is freed only with that. */
    char is_kept, is_reached;
} shadermill_exception;

__attribute__((weak)) __thread struct shadermill_thrown {
    const shadermill_tag *tag;
    const shadermill_value *payload;
    shadermill_exception *captured; /* Null until something needs a reference. */
} shadermill_thrown_;

static inline size_t shadermill_payload_bytes_(const shadermill_tag *tag) { return (strlen(tag->signature) - 1) * sizeof(shadermill_value); }
static inline shadermill_value *shadermill_payload_of_(shadermill_exception *exception) { return (shadermill_value *)(exception + 1); }

/* Makes an exception, for a host function to return. `tag` is one of `instance`'s, from `shadermill_find_tag`. */
static inline shadermill_status shadermill_throw(shadermill_instance *instance, const shadermill_tag *tag, const shadermill_value *payload) {
    uint32_t index = 0;
    while (index < instance->details->tag_count && instance->details->tags[index].tag != tag) index++;
    if (index == instance->details->tag_count) return SHADERMILL_TRAP_HOST;
    if (payload) memmove(instance->details->payload, payload, shadermill_payload_bytes_(tag));
    shadermill_thrown_.tag = tag;
    shadermill_thrown_.payload = instance->details->payload;
    shadermill_thrown_.captured = NULL;
    return SHADERMILL_EXCEPTION;
}

/* After SHADERMILL_EXCEPTION: what the exception carries if it has this tag, and else null. */
static inline const shadermill_value *shadermill_caught(const shadermill_tag *tag) {
    return tag && shadermill_thrown_.tag == tag ? shadermill_thrown_.payload : NULL;
}

/* Notes that an instance, or with a null pointer the host, stores a reference. */
static inline void shadermill_keep_(const shadermill_instance *holder, void *reference) {
    shadermill_exception *exception = (shadermill_exception *)reference;
    if (exception && exception->owner != holder) exception->is_kept = 1;
}

/* The same for each `exnref` among the parameters or the results of a signature. */
static inline void shadermill_keep_all_(const shadermill_instance *holder, const char *kinds, const shadermill_value *values) {
    for (; *kinds && *kinds != ':'; kinds++, values++) {
        if (*kinds == 'x') shadermill_keep_(holder, values->ref);
    }
}

static inline int shadermill_by_address_(const void *a, const void *b) {
    uintptr_t first, second;
    memcpy(&first, a, sizeof first);
    memcpy(&second, b, sizeof second);
    return (first > second) - (first < second);
}

/* Takes each word that equals the address of an exception for a reference to it. */
__attribute__((no_sanitize_address)) static inline void shadermill_reach_(shadermill_exception **sorted, size_t count, const void *start, const void *end) {
    typedef __attribute__((may_alias)) uintptr_t any_word;
    for (const any_word *place = (const any_word *)start; place < (const any_word *)end; place++) {
        uintptr_t word = *place;
        if (word < (uintptr_t)sorted[0] || word > (uintptr_t)sorted[count - 1]) continue;
        if (bsearch(&word, sorted, count, sizeof *sorted, shadermill_by_address_)) ((shadermill_exception *)word)->is_reached = 1;
    }
}

/* Frees those of an instance's exceptions that are on no stack, in no global or table, and in no other exception.
 * During a service, compiled code has nothing in registers. */
static inline void shadermill_collect_(shadermill_details *details) {
    size_t count = 0;
    shadermill_exception **sorted = (shadermill_exception **)malloc(details->captured_count * sizeof *sorted);
    if (!sorted) return;
    for (shadermill_exception *exception = details->captured; exception; exception = exception->next) {
        exception->is_reached = exception->is_kept;
        sorted[count++] = exception;
    }
    qsort(sorted, count, sizeof *sorted, shadermill_by_address_);
    shadermill_active_->bottom = __builtin_frame_address(0);
    for (const shadermill_activation *call = shadermill_active_; call; call = call->outer) shadermill_reach_(sorted, count, call->bottom, call);
    for (uint32_t index = 0; index < details->global_count; index++) {
        shadermill_value *cell = &details->globals[index];
        if (index < details->imported_globals) cell = (shadermill_value *)cell->ref;
        shadermill_reach_(sorted, count, &cell->ref, &cell->ref + 1);
    }
    for (uint32_t index = 0; index < details->table_count; index++) {
        const shadermill_table *table = details->tables[index];
        if (table->kind == SHADERMILL_EXNREF_) shadermill_reach_(sorted, count, table->elements, table->elements + table->size);
    }
    const char *payload = (const char *)shadermill_thrown_.payload;
    shadermill_reach_(sorted, count, payload, payload + shadermill_payload_bytes_(shadermill_thrown_.tag));
    /* An exception can only carry older ones, which come later in the list. */
    for (shadermill_exception *exception = details->captured; exception; exception = exception->next) {
        payload = (const char *)shadermill_payload_of_(exception);
        if (exception->is_reached) shadermill_reach_(sorted, count, payload, payload + exception->payload_bytes);
    }
    free(sorted);
    for (shadermill_exception **link = &details->captured; *link;) {
        shadermill_exception *exception = *link;
        if (exception->is_reached) {
            link = &exception->next;
        } else {
            *link = exception->next;
            details->captured_count--;
            free(exception);
        }
    }
    details->collect_at = 2 * details->captured_count;
}

/* A reference to the thread's exception. Null if there is no memory for it. */
static inline shadermill_exception *shadermill_capture_(shadermill_instance *instance) {
    struct shadermill_thrown *thrown = &shadermill_thrown_;
    shadermill_details *details = instance->details;
    if (thrown->captured) return thrown->captured;
    if (details->captured_count >= details->collect_at + SHADERMILL_LEAST_CAPTURED_) shadermill_collect_(details);
    size_t bytes = shadermill_payload_bytes_(thrown->tag);
    shadermill_exception *exception = (shadermill_exception *)calloc(1, sizeof *exception + bytes);
    if (!exception) return NULL;
    exception->tag = thrown->tag;
    exception->payload_bytes = bytes;
    exception->owner = instance;
    exception->next = details->captured;
    memcpy(shadermill_payload_of_(exception), thrown->payload, bytes);
    shadermill_keep_all_(instance, thrown->tag->signature, thrown->payload);
    details->captured_count++;
    return details->captured = thrown->captured = exception;
}

/* The last pair whose key is at most `key`, or null. */
static inline const uint32_t *shadermill_look_up_(shadermill_map map, uintptr_t key) {
    uint32_t low = 0, high = map.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (map.pairs[middle][0] <= key) low = middle + 1;
        else high = middle;
    }
    return low ? map.pairs[low - 1] : NULL;
}

/* The last of a module's frames only marks the end of its code. */
static inline int shadermill_has_code_(const shadermill_details *details, const unsigned char *address) {
    return (uintptr_t)address - (uintptr_t)details->code < details->frames.pairs[details->frames.count - 1][0];
}

/* Goes up the stack, from the function that has asked for a service, to the first call that catches or to the host. */
__attribute__((noreturn)) static inline void shadermill_unwind_(shadermill_instance *instance) {
    shadermill_details module = *instance->details;
    for (char *frame = instance->frame;;) {
        const unsigned char *address = ((const unsigned char **)frame)[-1];
        if (!shadermill_has_code_(&module, address)) {
            shadermill_lock_(&shadermill_shared_.lock);
            const shadermill_details *other = shadermill_shared_.instances;
            while (!shadermill_has_code_(other, address)) other = other->next;
            module.code = other->code;
            module.frames = other->frames;
            module.landings = other->landings;
            shadermill_unlock_(&shadermill_shared_.lock);
        }
        uintptr_t offset = (uintptr_t)(address - module.code);
        const uint32_t *function = shadermill_look_up_(module.frames, offset);
        const uint32_t *landing = shadermill_look_up_(module.landings, offset);
        /* In front of the first function is the way in from C. */
        if (!function) shadermill_trap_(SHADERMILL_EXCEPTION);
        if (landing && landing[0] == offset) {
            shadermill_instance *catcher = ((shadermill_instance **)(frame + function[1]))[-1];
#ifdef __x86_64__
            __asm__ volatile("mov %0, %%r14\n mov %1, %%r15\n mov %2, %%rsp\n jmp *%3" : : "a"(catcher), "S"(catcher->memory_base), "c"(frame), "d"(module.code + landing[1]) : "memory");
#else
            __asm__ volatile("mov %0, %%ebp\n mov %1, %%esp\n jmp *%2" : : "a"(catcher), "c"(frame), "d"(module.code + landing[1]) : "memory");
#endif
            __builtin_unreachable();
        }
        frame += function[1] + sizeof(void *);
    }
}
