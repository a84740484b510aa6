
/* ---- Instances ---- */

static inline const char *shadermill_read_bytes_(const uint32_t **cursor, uint32_t *length) {
    const char *bytes = (const char *)(*cursor + 1);
    *length = **cursor;
    *cursor += 2 + *length / 4;
    return bytes;
}

static inline shadermill_limits shadermill_read_limits_(const uint32_t **cursor) {
    shadermill_limits limits = {(*cursor)[0], (*cursor)[1], (*cursor)[2], (*cursor)[3]};
    *cursor += 4;
    return limits;
}

static inline shadermill_map shadermill_read_map_(const uint32_t **cursor) {
    shadermill_map map = {(const uint32_t (*)[2])(*cursor + 1), **cursor};
    *cursor += 1 + 2 * map.count;
    return map;
}

/* Equal signatures become one pointer, which is all that an indirect call compares. */
static inline const char *shadermill_intern_(const char *text) {
    unsigned hash = 0;
    for (const char *letter = text; *letter; letter++) hash = hash * 31 + (unsigned)*letter;
    shadermill_lock_(&shadermill_shared_.lock);
    shadermill_signature **link = &shadermill_shared_.signatures[hash % 256];
    while (*link && strcmp((*link)->text, text)) link = &(*link)->next;
    if (!*link && (*link = (shadermill_signature *)calloc(1, sizeof **link + strlen(text) + 1))) (*link)->text = strcpy((char *)(*link + 1), text);
    text = *link ? (*link)->text : NULL;
    shadermill_unlock_(&shadermill_shared_.lock);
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

/* The tag that the instance exports by this name, or else imports by it. Null if there is none. */
static inline const shadermill_tag *shadermill_find_tag(const shadermill_instance *instance, const char *name) {
    const shadermill_details *details = instance->details;
    int found = shadermill_find(instance, name);
    if (found >= 0 && details->exports[found].sort == SHADERMILL_TAG_) return details->tags[details->exports[found].index].tag;
    for (uint32_t index = 0; index < details->tag_count; index++) {
        if (details->tags[index].import_name && !strcmp(details->tags[index].import_name, name)) return details->tags[index].tag;
    }
    return NULL;
}

/* Calls an exported function, by the export's index. `values` has the arguments, and takes the results. */
static inline shadermill_status shadermill_call(shadermill_instance *instance, int index, shadermill_value *values) {
    const shadermill_details *details = instance->details;
    if ((uint32_t)index >= details->export_count || details->exports[index].sort != SHADERMILL_FUNCTION_) return SHADERMILL_TRAP_UNDEFINED_ELEMENT;
    const char *signature = details->functions[details->exports[index].index].signature;
    size_t parameters = strcspn(signature, ":"), results = strlen(signature) - parameters - 1;
    if (parameters) memcpy(shadermill_exchange_(instance), values, parameters * sizeof *values);
    shadermill_status status = shadermill_enter_(instance, details->exports[index].detail);
    if (status != SHADERMILL_OK || !results) return status;
    memcpy(values, shadermill_exchange_(instance), results * sizeof *values);
    shadermill_keep_all_(NULL, signature + parameters + 1, values);
    return status;
}

static inline int shadermill_satisfies_(uint64_t size, shadermill_limits own, shadermill_limits wanted) {
    return size >= wanted.minimum && own.is_shared == wanted.is_shared && (!wanted.has_maximum || (own.has_maximum && own.maximum <= wanted.maximum));
}

static inline int shadermill_is_named_(const char *pattern, const char *name, uint32_t length) {
    return !pattern || (strlen(pattern) == length && !memcmp(pattern, name, length));
}

static inline shadermill_status shadermill_link_(shadermill_instance *instance, const uint32_t **cursor, const shadermill_import *given, size_t count) {
    shadermill_details *details = instance->details;
    uint32_t sort = *(*cursor)++, index = *(*cursor)++, module_length, length;
    const char *module = shadermill_read_bytes_(cursor, &module_length), *name = shadermill_read_bytes_(cursor, &length);
    uint32_t kind = sort == SHADERMILL_TABLE_ || sort == SHADERMILL_GLOBAL_ ? *(*cursor)++ : 0;
    shadermill_limits limits = {0, 0, 0, 0};
    if (sort == SHADERMILL_TABLE_ || sort == SHADERMILL_MEMORY_) limits = shadermill_read_limits_(cursor);
    while (count && !(shadermill_is_named_(given->module, module, module_length) && shadermill_is_named_(given->name, name, length))) given++, count--;
    if (!count) return SHADERMILL_UNKNOWN_IMPORT;
    if (sort == SHADERMILL_TAG_) details->tags[index].import_name = name;
    if (given->memory_of) {
        shadermill_region *memory = given->memory_of->memory;
        if (sort != SHADERMILL_MEMORY_ || !memory) return SHADERMILL_INCOMPATIBLE_IMPORT;
        instance->memory = memory;
        return shadermill_satisfies_(memory->size / SHADERMILL_PAGE_, memory->limits, limits) ? SHADERMILL_OK : SHADERMILL_INCOMPATIBLE_IMPORT;
    }
    if (!given->from) {
        if (sort == SHADERMILL_FUNCTION_ && given->function) {
            details->callbacks[index].function = given->function, details->callbacks[index].data = given->data;
            return SHADERMILL_OK;
        }
        if (sort == SHADERMILL_GLOBAL_ && given->global) return details->globals[index].ref = given->global, SHADERMILL_OK;
        if (given->function || given->global) return SHADERMILL_INCOMPATIBLE_IMPORT;
        if (sort == SHADERMILL_TAG_) return SHADERMILL_OK;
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
    } else if (sort == SHADERMILL_TAG_) {
        details->tags[index].tag = other->tags[source.index].tag;
        fits = details->tags[index].tag->signature == details->tags[index].own.signature;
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
    shadermill_lock_(&shadermill_shared_.lock);
    if (details->link) *details->link = details->next;
    if (details->next) details->next->link = details->link;
    shadermill_unlock_(&shadermill_shared_.lock);
    while (details->captured) {
        shadermill_exception *exception = details->captured;
        details->captured = exception->next;
        free(exception);
    }
    memset(&shadermill_thrown_, 0, sizeof shadermill_thrown_);
    free(details->tags), free(details->payload);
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
    details->frames = shadermill_read_map_(cursor);
    details->landings = shadermill_read_map_(cursor);
    for (count = *(*cursor)++, index = 0; index < count; index++) {
        if (!(signatures[index] = shadermill_intern_(shadermill_read_bytes_(cursor, &length)))) return SHADERMILL_OUT_OF_MEMORY;
    }
    for (count = *(*cursor)++, index = 0; index < count; index++, *cursor += 2) {
        shadermill_function function = {details->code + (*cursor)[1], instance, signatures[(*cursor)[0]]};
        details->functions[index] = function;
    }
    details->tag_count = *(*cursor)++;
    if (!(details->tags = (shadermill_tag_entry *)calloc(details->tag_count + 1, sizeof *details->tags))) return SHADERMILL_OUT_OF_MEMORY;
    for (index = 0; index < details->tag_count; index++) {
        details->tags[index].own.signature = signatures[*(*cursor)++];
        details->tags[index].tag = &details->tags[index].own;
    }
    if (!(details->payload = (shadermill_value *)malloc(offsets[0] - SHADERMILL_EXCHANGE_))) return SHADERMILL_OUT_OF_MEMORY;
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
    if (descriptor[0] != 2 || descriptor[1] != sizeof(void *) || !has_cpu) return SHADERMILL_WRONG_MACHINE;
    size_t size = descriptor[3] + sizeof(shadermill_details);
    if (posix_memalign(&context, 64, size)) return SHADERMILL_OUT_OF_MEMORY;
    shadermill_instance *instance = (shadermill_instance *)memset(context, 0, size);
    shadermill_details *details = instance->details = (shadermill_details *)((char *)context + descriptor[3]);
    instance->serve = shadermill_serve_;
    details->code = code;
    details->globals = (shadermill_value *)((char *)context + offsets[0]);
    details->global_count = (uint32_t)((offsets[1] - offsets[0]) / sizeof(shadermill_value));
    details->tables = (shadermill_table **)((char *)context + offsets[1]);
    details->table_count = (uint32_t)((offsets[2] - offsets[1]) / sizeof(void *));
    details->functions = (shadermill_function *)((char *)context + offsets[3]);
    shadermill_status status = shadermill_declare_(instance, &cursor, offsets, imports, count);
    if (status) return shadermill_free(instance), status;
    shadermill_lock_(&shadermill_shared_.lock);
    details->link = &shadermill_shared_.instances;
    details->next = shadermill_shared_.instances;
    if (details->next) details->next->link = &details->next;
    shadermill_shared_.instances = details;
    shadermill_unlock_(&shadermill_shared_.lock);
    status = shadermill_segments_(instance, &cursor, &details->elements, status);
    if (status != SHADERMILL_OUT_OF_MEMORY) status = shadermill_segments_(instance, &cursor, &details->data, status);
    *result = instance;
    return status || *cursor == UINT32_MAX ? status : shadermill_enter_(instance, *cursor);
}

#endif
