/* Runs contends.c on several threads: as a module if MODULE is defined, and else linked in. */
#ifdef MODULE
#include "contends.h"
#endif
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 6, ROUNDS = 200000 };

#ifdef MODULE
static shadermill_instance *first;

static void work(uint32_t thread, uint32_t threads, uint32_t rounds) {
    const shadermill_import memory = {.module = "env", .name = "memory", .memory_of = first};
    shadermill_instance *own;
    if (contends_instantiate(&own, &memory, 1) || contends_work(own, (int32_t)thread, (int32_t)threads, (int32_t)rounds)) abort();
    shadermill_free(own);
}

static uint64_t total(void) {
    int64_t checksum;
    if (contends_total(first, &checksum)) abort();
    return (uint64_t)checksum;
}
#else
void work(uint32_t thread, uint32_t threads, uint32_t rounds);
uint64_t total(void);
#endif

static void *start(void *thread) {
    work((uint32_t)(uintptr_t)thread, THREADS, ROUNDS);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
#ifdef MODULE
    const shadermill_import memory = {.module = "env", .name = "memory"};
    if (contends_instantiate(&first, &memory, 1)) abort();
#endif
    for (uintptr_t index = 0; index < THREADS; index++) {
        if (pthread_create(&threads[index], NULL, start, (void *)index)) abort();
    }
    for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
    printf("%" PRIu64 "\n", total());
}
