/* Pointers, small calls and libc's allocator: a balanced search tree of strings. */
#include "common.h"

typedef struct node { struct node *child[2]; int height; char key[12]; } node;

static int height(const node *tree) { return tree ? tree->height : 0; }

static node *measure(node *tree) {
    int left = height(tree->child[0]), right = height(tree->child[1]);
    tree->height = 1 + (left > right ? left : right);
    return tree;
}

static node *lift(node *tree, int side) {
    node *top = tree->child[side];
    tree->child[side] = top->child[!side];
    top->child[!side] = measure(tree);
    return measure(top);
}

static node *insert(node *tree, const char *key) {
    if (!tree) return strcpy((tree = calloc(1, sizeof *tree))->key, key), measure(tree);
    int order = strcmp(key, tree->key), side = order > 0;
    if (!order) return tree;
    node *child = tree->child[side] = insert(tree->child[side], key);
    if (child->height - height(tree->child[!side]) < 2) return measure(tree);
    if (height(child->child[!side]) > height(child->child[side])) tree->child[side] = lift(child, !side);
    return lift(tree, side);
}

static uint32_t consume(node *tree) {
    if (!tree) return 1;
    uint32_t sum = consume(tree->child[0]) * 31 + consume(tree->child[1]) + strlen(tree->key);
    free(tree);
    return sum;
}

RUN {
    uint32_t sum = 0;
    for (uint32_t round = 0; round < rounds; round++) {
        node *tree = NULL;
        for (int i = 0; i < 16000; i++) {
            char key[12], *end = key;
            for (uint32_t number = next_random() % 1000000; number; number /= 10) *end++ = '0' + number % 10;
            *end = 0;
            tree = insert(tree, key);
        }
        sum += consume(tree);
    }
    return sum;
}
