/* A jump table in a loop: a stack machine that counts the steps of Collatz sequences. */
#include "common.h"

enum { PUSH, LOAD, STORE, ADD, MULTIPLY, AND, SHIFT, LESS, JUMP, JUMP_IF_ZERO, HALT };
enum { N, STEPS };

static volatile uint8_t program[] = {
    /*  0 */ PUSH, 1, LOAD, N, LESS, JUMP_IF_ZERO, 42,
    /*  7 */ LOAD, N, PUSH, 1, AND, JUMP_IF_ZERO, 24,
    /* 14 */ LOAD, N, PUSH, 3, MULTIPLY, PUSH, 1, ADD, STORE, N,
    /* 24 */ LOAD, N, PUSH, 1, SHIFT, STORE, N,
    /* 31 */ LOAD, STEPS, PUSH, 1, ADD, STORE, STEPS, JUMP, 0, HALT, HALT,
    /* 42 */ HALT};

static void execute(uint32_t *variables) {
    uint32_t stack[16], *top = stack;
    for (int at = 0;;) {
        switch (program[at++]) {
        case PUSH: *top++ = program[at++]; break;
        case LOAD: *top++ = variables[program[at++]]; break;
        case STORE: variables[program[at++]] = *--top; break;
        case ADD: top--, top[-1] += *top; break;
        case MULTIPLY: top--, top[-1] *= *top; break;
        case AND: top--, top[-1] &= *top; break;
        case SHIFT: top--, top[-1] >>= *top; break;
        case LESS: top--, top[-1] = top[-1] < *top; break;
        case JUMP: at = program[at]; break;
        case JUMP_IF_ZERO: at = *--top ? at + 1 : program[at]; break;
        default: return;
        }
    }
}

RUN {
    uint32_t variables[2] = {0, 0};
    for (uint32_t start = 0; start < 1500 * rounds; start++) variables[N] = start % 20000 + 1, execute(variables);
    return variables[STEPS];
}
