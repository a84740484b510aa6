
/* ---- What compiled code asks for ---- */

enum {
    SHADERMILL_DO_MEMORY_SIZE_, SHADERMILL_DO_MEMORY_GROW_, SHADERMILL_DO_MEMORY_COPY_, SHADERMILL_DO_MEMORY_FILL_,
    SHADERMILL_DO_MEMORY_INIT_, SHADERMILL_DO_DATA_DROP_, SHADERMILL_DO_TABLE_GET_, SHADERMILL_DO_TABLE_SET_,
    SHADERMILL_DO_TABLE_SIZE_, SHADERMILL_DO_TABLE_GROW_, SHADERMILL_DO_TABLE_FILL_, SHADERMILL_DO_TABLE_COPY_,
    SHADERMILL_DO_TABLE_INIT_, SHADERMILL_DO_ELEMENT_DROP_, SHADERMILL_DO_REFERENCE_, SHADERMILL_DO_HOST_,
    SHADERMILL_DO_WAIT_, SHADERMILL_DO_NOTIFY_, SHADERMILL_DO_THROW_, SHADERMILL_DO_RETHROW_, SHADERMILL_DO_UNWIND_,
    SHADERMILL_DO_HAS_TAG_, SHADERMILL_DO_PAYLOAD_, SHADERMILL_DO_CAPTURE_, SHADERMILL_DO_KEEP_,
    SHADERMILL_DO_TRAP_, SHADERMILL_DO_UNSIGNED_QUOTIENT_, SHADERMILL_DO_UNSIGNED_REMAINDER_,
    SHADERMILL_DO_SIGNED_QUOTIENT_, SHADERMILL_DO_SIGNED_REMAINDER_, SHADERMILL_DO_FLOAT_REMAINDER_,
    SHADERMILL_DO_UNSIGNED_TO_FLOAT_, SHADERMILL_DO_SIGNED_TO_FLOAT_
};

/* Exact, as `fmod` is, which would need libm. */
static inline long double shadermill_remainder_(long double dividend, long double divisor) {
    __asm__("1: fprem\n fnstsw %%ax\n testb $4, %%ah\n jnz 1b" : "+t"(dividend) : "u"(divisor) : "ax", "cc");
    return dividend;
}

static inline shadermill_status shadermill_serve_tables_(shadermill_instance *instance, shadermill_value *values, uint32_t service, uint32_t first, uint32_t second) {
    shadermill_details *details = instance->details;
    shadermill_table *table = details->tables[first];
    uint32_t a = (uint32_t)values[0].i32, b = (uint32_t)values[1].i32, c = (uint32_t)values[2].i32;
    if (table->kind == SHADERMILL_EXNREF_) {
        if (service == SHADERMILL_DO_TABLE_GROW_) shadermill_keep_(instance, values[0].ref);
        if (service == SHADERMILL_DO_TABLE_SET_ || service == SHADERMILL_DO_TABLE_FILL_) shadermill_keep_(instance, values[1].ref);
        if (service == SHADERMILL_DO_TABLE_COPY_ && shadermill_fits_(b, c, details->tables[second]->size)) {
            for (uint32_t index = b; index - b < c; index++) shadermill_keep_(instance, details->tables[second]->elements[index]);
        }
    }
    switch (service) {
    case SHADERMILL_DO_TABLE_GET_:
        if (a >= table->size) return SHADERMILL_TRAP_TABLE;
        values[0].i64 = (int64_t)(uintptr_t)table->elements[a];
        return SHADERMILL_OK;
    case SHADERMILL_DO_TABLE_SIZE_: values[0].i32 = (int32_t)table->size; return SHADERMILL_OK;
    case SHADERMILL_DO_TABLE_GROW_: values[0].i32 = shadermill_grow_table_(table, b, values[0].ref); return SHADERMILL_OK;
    case SHADERMILL_DO_TABLE_SET_: case SHADERMILL_DO_TABLE_FILL_:
        if (service == SHADERMILL_DO_TABLE_SET_) c = 1;
        if (!shadermill_fits_(a, c, table->size)) return SHADERMILL_TRAP_TABLE;
        while (c--) table->elements[a++] = values[1].ref;
        return SHADERMILL_OK;
    case SHADERMILL_DO_TABLE_COPY_:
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
    case SHADERMILL_DO_UNSIGNED_QUOTIENT_: values[0].i64 = (int64_t)((uint64_t)a / (uint64_t)b); return;
    case SHADERMILL_DO_UNSIGNED_REMAINDER_: values[0].i64 = (int64_t)((uint64_t)a % (uint64_t)b); return;
    case SHADERMILL_DO_SIGNED_QUOTIENT_: values[0].i64 = a / b; return;
    case SHADERMILL_DO_SIGNED_REMAINDER_: values[0].i64 = a % b; return;
    case SHADERMILL_DO_FLOAT_REMAINDER_: real = bits == 32 ? shadermill_remainder_(values[0].f32, values[1].f32) : shadermill_remainder_(values[0].f64, values[1].f64); break;
    case SHADERMILL_DO_UNSIGNED_TO_FLOAT_: real = (long double)(uint64_t)a; break;
    case SHADERMILL_DO_SIGNED_TO_FLOAT_: real = (long double)a; break;
    default:
        real = bits == 32 ? values[0].f32 : values[0].f64;
        if (real >= -0x1p63L && real < 0x1p64L) values[0].i64 = real < 0x1p63L ? (int64_t)real : (int64_t)(uint64_t)real;
        return;
    }
    if (bits == 32) values[0].f32 = (float)real;
    else values[0].f64 = (double)real;
}

static inline shadermill_status shadermill_serve_exceptions_(shadermill_instance *instance, shadermill_value *values, uint32_t service, uint32_t tag, uint32_t unwinds) {
    struct shadermill_thrown *thrown = &shadermill_thrown_;
    shadermill_exception *exception = (shadermill_exception *)values[0].ref;
    switch (service) {
    case SHADERMILL_DO_THROW_: shadermill_throw(instance, instance->details->tags[tag].tag, values); break;
    case SHADERMILL_DO_RETHROW_:
        if (!exception) return SHADERMILL_TRAP_NULL_EXCEPTION;
        thrown->tag = exception->tag;
        thrown->payload = shadermill_payload_of_(exception);
        thrown->captured = exception;
        break;
    case SHADERMILL_DO_UNWIND_: return SHADERMILL_EXCEPTION;
    case SHADERMILL_DO_HAS_TAG_: values[0].i32 = thrown->tag == instance->details->tags[tag].tag; break;
    case SHADERMILL_DO_PAYLOAD_: memcpy(values, thrown->payload, shadermill_payload_bytes_(thrown->tag)); break;
    case SHADERMILL_DO_CAPTURE_:
        values[0].i64 = (int64_t)(uintptr_t)shadermill_capture_(instance);
        return values[0].ref ? SHADERMILL_OK : SHADERMILL_OUT_OF_MEMORY;
    default: shadermill_keep_(instance, exception);
    }
    return unwinds ? SHADERMILL_EXCEPTION : SHADERMILL_OK;
}

/* The values are copied, since the host may call into the instance again. */
static inline shadermill_status shadermill_call_host_(shadermill_instance *instance, uint32_t index) {
    const char *signature = instance->details->functions[index].signature;
    size_t parameters = strcspn(signature, ":"), results = strlen(signature) - parameters - 1;
    shadermill_value *exchange = shadermill_exchange_(instance), values[parameters + results + 1];
    shadermill_callback callback = instance->details->callbacks[index];
    memset(values, 0, sizeof values);
    memcpy(values, exchange, parameters * sizeof *values);
    shadermill_keep_all_(NULL, signature, values);
    char *frame = instance->frame;
    shadermill_active_->bottom = frame;
    shadermill_status status = callback.function(instance, values, callback.data);
    instance->frame = frame;
    if (status == SHADERMILL_EXCEPTION && !shadermill_thrown_.tag) status = SHADERMILL_TRAP_HOST;
    memcpy(exchange, values, results * sizeof *values);
    return status;
}

static void shadermill_serve_(shadermill_instance *instance, uint32_t service, uint32_t first, uint32_t second) {
    shadermill_value *values = shadermill_exchange_(instance);
    shadermill_status status = SHADERMILL_OK;
    uint32_t a = (uint32_t)values[0].i32, b = (uint32_t)values[1].i32, c = (uint32_t)values[2].i32;
    switch (service) {
    case SHADERMILL_DO_MEMORY_SIZE_: values[0].i32 = (int32_t)(instance->memory->size / SHADERMILL_PAGE_); break;
    case SHADERMILL_DO_MEMORY_GROW_: values[0].i32 = shadermill_grow(instance, a); break;
    case SHADERMILL_DO_MEMORY_COPY_:
        if (!shadermill_fits_(a > b ? a : b, c, instance->memory->size)) shadermill_trap_(SHADERMILL_TRAP_MEMORY);
        memmove(instance->memory_base + a, instance->memory_base + b, c);
        break;
    case SHADERMILL_DO_MEMORY_FILL_:
        if (!shadermill_fits_(a, c, instance->memory->size)) shadermill_trap_(SHADERMILL_TRAP_MEMORY);
        memset(instance->memory_base + a, (int)b, c);
        break;
    case SHADERMILL_DO_MEMORY_INIT_: status = shadermill_init_memory_(instance, instance->details->data[first], a, b, c); break;
    case SHADERMILL_DO_DATA_DROP_: instance->details->data[first].count = 0; break;
    case SHADERMILL_DO_ELEMENT_DROP_: instance->details->elements[first].count = 0; break;
    case SHADERMILL_DO_REFERENCE_: values[0].i64 = (int64_t)(uintptr_t)&instance->details->functions[first]; break;
    case SHADERMILL_DO_HOST_: status = shadermill_call_host_(instance, first); break;
    case SHADERMILL_DO_WAIT_: status = shadermill_wait_(instance->memory, values, first); break;
    case SHADERMILL_DO_NOTIFY_: status = shadermill_notify_(instance->memory, values); break;
    case SHADERMILL_DO_TRAP_: status = (shadermill_status)first; break;
    default:
        if (service < SHADERMILL_DO_ELEMENT_DROP_) status = shadermill_serve_tables_(instance, values, service, first, second);
        else if (service < SHADERMILL_DO_TRAP_) status = shadermill_serve_exceptions_(instance, values, service, first, second);
        else shadermill_serve_numbers_(values, service, first);
    }
    if (status == SHADERMILL_EXCEPTION) shadermill_unwind_(instance);
    if (status != SHADERMILL_OK) shadermill_trap_(status);
}
