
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
    if (!memory) return -1;
    shadermill_lock_(&memory->lock);
    size_t old = memory->size;
    int fits = bytes <= memory->reserved - old && (!bytes || !mprotect(memory->base + old, (size_t)bytes, PROT_READ | PROT_WRITE));
    if (fits) memory->size = old + (size_t)bytes;
    shadermill_unlock_(&memory->lock);
    return fits ? (int32_t)(old / SHADERMILL_PAGE_) : -1;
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
    shadermill_lock_(&shadermill_shared_.lock);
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
    shadermill_unlock_(&shadermill_shared_.lock);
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
