/* Indirect calls, recursion and unpredictable branches: libc's qsort, a merge sort and a binary search. */
#include "common.h"

enum { COUNT = 1 << 15 };
static uint32_t items[COUNT], spare[COUNT];

static int by_value(const void *a, const void *b) {
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static void merge_sort(uint32_t *part, int count) {
    if (count < 2) return;
    int half = count / 2, left = 0, right = half, out = 0;
    merge_sort(part, half), merge_sort(part + half, count - half);
    while (left < half && right < count) spare[out++] = part[left] <= part[right] ? part[left++] : part[right++];
    while (left < half) spare[out++] = part[left++];
    for (int i = 0; i < out; i++) part[i] = spare[i];
}

RUN {
    uint32_t sum = 0;
    for (uint32_t round = 0; round < rounds; round++) {
        for (int i = 0; i < COUNT; i++) items[i] = next_random() % 100000;
        qsort(items, COUNT / 8, sizeof *items, by_value);
        sum += items[100];
        merge_sort(items, COUNT);
        for (uint32_t key = 0; key < 10000; key++) sum += bsearch(&key, items, COUNT, sizeof *items, by_value) != NULL;
    }
    return sum;
}
