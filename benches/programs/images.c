/* Loops that clang turns into 128-bit vectors: a product of matrices, and a blur of bytes. */
#include "common.h"

enum { SIZE = 128, WIDTH = 512, HEIGHT = 256 };
static float a[SIZE][SIZE], b[SIZE][SIZE], product[SIZE][SIZE];
static uint8_t image[HEIGHT][WIDTH], blurred[HEIGHT][WIDTH];

RUN {
    uint32_t sum = 0;
    for (int i = 0; i < SIZE * SIZE; i++) a[i / SIZE][i % SIZE] = next_random() % 16, b[i / SIZE][i % SIZE] = next_random() % 8 * 0.125f;
    for (int i = 0; i < WIDTH * HEIGHT; i++) image[i / WIDTH][i % WIDTH] = (uint8_t)next_random();
    for (uint32_t round = 0; round < 10 * rounds; round++) {
        for (int i = 0; i < SIZE; i++)
            for (int k = 0; k < SIZE; k++)
                for (int j = 0; j < SIZE; j++) product[i][j] += a[i][k] * b[k][j];
        for (int y = 1; y < HEIGHT - 1; y++)
            for (int x = 1; x < WIDTH - 1; x++)
                blurred[y][x] = (uint8_t)((image[y - 1][x] + image[y + 1][x] + image[y][x - 1] + image[y][x + 1] + 4 * image[y][x]) / 8);
        for (int i = 0; i < WIDTH * HEIGHT; i++) sum += ((uint8_t *)image)[i] ^= ((uint8_t *)blurred)[i];
    }
    return sum + (uint32_t)product[5][7];
}
