
/* ---- Threads ----
 *
 * Each thread has an instance of its own, and they import one shared memory: the first makes it, and the others give
 * that instance as `memory_of`. The host starts the threads. */

typedef struct shadermill_waiter {
    uint64_t address;
    uint32_t is_woken;
    struct shadermill_waiter *next;
} shadermill_waiter;

static inline int64_t shadermill_nanoseconds_(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Sleeps until the waiter is woken, or for a timeout that is not negative. */
static inline void shadermill_sleep_(shadermill_waiter *waiter, int64_t timeout) {
    const int64_t hour = 3600 * (int64_t)1000000000;
    int64_t started = shadermill_nanoseconds_();
    while (!__atomic_load_n(&waiter->is_woken, __ATOMIC_ACQUIRE)) {
        int64_t left = timeout < 0 ? hour : timeout - (shadermill_nanoseconds_() - started);
        if (left <= 0) return;
        if (left > hour) left = hour;
        /* As the kernel takes it, whatever size `time_t` has. */
        long span[2] = {(long)(left / 1000000000), (long)(left % 1000000000)};
        syscall(SYS_futex, &waiter->is_woken, FUTEX_WAIT_PRIVATE, 0, span, NULL, 0);
    }
}

/* `memory.atomic.wait`, on the address, the expected value and the timeout. */
static inline shadermill_status shadermill_wait_(shadermill_region *memory, shadermill_value *values, uint32_t bytes) {
    shadermill_waiter waiter = {(uint64_t)values[0].i64, 0, NULL};
    shadermill_waiter **link;
    if (waiter.address + bytes > memory->size) return SHADERMILL_TRAP_MEMORY;
    if (!memory->limits.is_shared) return SHADERMILL_TRAP_UNSHARED;
    typedef __attribute__((aligned(8))) int64_t aligned_long;
    void *place = memory->base + waiter.address;
    shadermill_lock_(&memory->lock);
    int is_expected = bytes == 4 ? __atomic_load_n((int32_t *)place, __ATOMIC_SEQ_CST) == values[1].i32
                                 : __atomic_load_n((aligned_long *)place, __ATOMIC_SEQ_CST) == values[1].i64;
    if (is_expected) {
        for (link = &memory->waiters; *link; link = &(*link)->next) {}
        *link = &waiter;
        shadermill_unlock_(&memory->lock);
        shadermill_sleep_(&waiter, values[2].i64);
        shadermill_lock_(&memory->lock);
        for (link = &memory->waiters; *link && *link != &waiter; link = &(*link)->next) {}
        if (*link) *link = waiter.next;
    }
    values[0].i32 = !is_expected ? 1 : waiter.is_woken ? 0 : 2;
    shadermill_unlock_(&memory->lock);
    return SHADERMILL_OK;
}

/* `memory.atomic.notify`, on the address and the count. A waiter stays on its stack until it has had the lock. */
static inline shadermill_status shadermill_notify_(shadermill_region *memory, shadermill_value *values) {
    uint64_t address = (uint64_t)values[0].i64;
    uint32_t woken = 0;
    if (address + 4 > memory->size) return SHADERMILL_TRAP_MEMORY;
    shadermill_lock_(&memory->lock);
    for (shadermill_waiter **link = &memory->waiters; *link && woken < (uint32_t)values[1].i32;) {
        shadermill_waiter *waiter = *link;
        if (waiter->address != address) {
            link = &waiter->next;
            continue;
        }
        *link = waiter->next;
        __atomic_store_n(&waiter->is_woken, 1, __ATOMIC_RELEASE);
        syscall(SYS_futex, &waiter->is_woken, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
        woken++;
    }
    shadermill_unlock_(&memory->lock);
    values[0].i32 = (int32_t)woken;
    return SHADERMILL_OK;
}
