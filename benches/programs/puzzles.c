/* Tight integer loops: an edit distance, a sieve of primes and the queens on a chessboard. */
#include "common.h"

enum { LENGTH = 700, LIMIT = 1 << 19 };
static uint8_t first[LENGTH], second[LENGTH], composite[LIMIT];

static int edit_distance(void) {
    int row[LENGTH + 1];
    for (int j = 0; j <= LENGTH; j++) row[j] = j;
    for (int i = 0; i < LENGTH; i++) {
        int diagonal = row[0]++;
        for (int j = 0; j < LENGTH; j++) {
            int changed = diagonal + (first[i] != second[j]), gap = 1 + (row[j] < row[j + 1] ? row[j] : row[j + 1]);
            diagonal = row[j + 1];
            row[j + 1] = changed < gap ? changed : gap;
        }
    }
    return row[LENGTH];
}

static int primes(void) {
    int count = 0;
    memset(composite, 0, LIMIT);
    for (int number = 2; number < LIMIT; number++) {
        if (composite[number]) continue;
        count++;
        for (int multiple = 2 * number; multiple < LIMIT; multiple += number) composite[multiple] = 1;
    }
    return count;
}

static int queens(uint32_t all, uint32_t columns, uint32_t left, uint32_t right) {
    int count = columns == all;
    for (uint32_t open = all & ~(columns | left | right); open; open &= open - 1) {
        uint32_t place = open & -open;
        count += queens(all, columns | place, (left | place) << 1, (right | place) >> 1);
    }
    return count;
}

RUN {
    uint32_t sum = 0;
    for (uint32_t round = 0; round < rounds; round++) {
        for (int i = 0; i < LENGTH; i++) first[i] = next_random() % 4, second[i] = next_random() % 4;
        sum += edit_distance() + primes() + queens((1u << (10 + round % 2)) - 1, 0, 0, 0);
    }
    return sum;
}
