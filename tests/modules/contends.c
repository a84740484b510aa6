/* Threads that contend for one lock, and for counters of each size. It builds as a module and natively. */
#include <stdint.h>

#ifdef __wasm__
#define EXPORT(name) __attribute__((export_name(#name))) name
#define WAIT(word, value) __builtin_wasm_memory_atomic_wait32((int *)(word), value, -1)
#define WAKE(word, count) __builtin_wasm_memory_atomic_notify((int *)(word), count)
#else
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>
#define EXPORT(name) name
#define WAIT(word, value) syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, 0, 0, 0)
#define WAKE(word, count) syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count, 0, 0, 0)
#endif

/* 0 is free, 1 is taken, and 2 is taken while others wait. */
static _Atomic uint32_t lock;
static _Atomic uint32_t arrived;
/* Only the lock guards these. */
static uint64_t sums[8];
static uint32_t visits;

static _Atomic uint8_t bytes;
static _Atomic uint16_t halves;
static _Atomic uint32_t words;
static _Atomic uint64_t longs, flips;

static void acquire(void) {
    uint32_t seen = 0;
    if (__c11_atomic_compare_exchange_strong(&lock, &seen, 1, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) return;
    while (__c11_atomic_exchange(&lock, 2, __ATOMIC_SEQ_CST)) WAIT(&lock, 2);
}

static void release(void) {
    if (__c11_atomic_exchange(&lock, 0, __ATOMIC_SEQ_CST) == 2) WAKE(&lock, 1);
}

/* No thread starts before all `threads` are here. */
void EXPORT(work)(uint32_t thread, uint32_t threads, uint32_t rounds) {
    if (++arrived == threads) WAKE(&arrived, threads);
    for (uint32_t seen; (seen = arrived) < threads;) WAIT(&arrived, seen);
    for (uint32_t round = 0; round < rounds; round++) {
        uint64_t mixed = (round + ((uint64_t)thread << 32)) * 0x9e3779b97f4a7c15u;
        acquire();
        for (int index = 0; index < 8; index++) sums[index] += mixed >> index;
        visits++;
        release();
        bytes += (uint8_t)mixed;
        halves -= (uint16_t)mixed;
        words ^= (uint32_t)(mixed >> 20);
        longs += mixed;
        flips ^= mixed;
    }
}

uint64_t EXPORT(total)(void) {
    uint64_t checksum = (((((uint64_t)visits * 31 + bytes) * 31 + halves) * 31 + words) * 31 + longs) * 31 + flips;
    for (int index = 0; index < 8; index++) checksum = checksum * 31 + sums[index];
    return checksum;
}
