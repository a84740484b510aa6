/* Uses two modules as docs/modules.md says to. */
#include "guest.h"
#include "remainder.h"

#include <assert.h>

static shadermill_status scale(shadermill_instance *caller, shadermill_value *values, void *data) {
    (void)caller;
    if (values[0].i64 < 0) return SHADERMILL_TRAP_HOST;
    values[0].f64 = (double)values[0].i64 * values[1].f64;
    values[1].i32 = *(int32_t *)data;
    return SHADERMILL_OK;
}

static shadermill_status again(shadermill_instance *caller, shadermill_value *values, void *data) {
    (void)data;
    return guest_count_down(caller, values[0].i32, &values[0].i32);
}

int main(void) {
    int32_t tag = 42, number = 0;
    shadermill_value base = {.i32 = 1000};
    const shadermill_import imports[] = {
        {.module = "host", .name = "scale", .function = scale, .data = &tag},
        {.module = "host", .name = "again", .function = again},
        {.module = "host", .name = "base", .global = &base},
    };
    shadermill_instance *guest, *second, *remainder;
    double real = 0;
    float single = 0;
    size_t size = 0;

    assert(guest_instantiate(&guest, imports, 2) == SHADERMILL_UNKNOWN_IMPORT && !guest);
    assert(!guest_instantiate(&guest, imports, 3) && !guest_instantiate(&second, imports, 3));
    assert(!guest_scaled(guest, 1ll << 40, 0.5, &real, &number) && real == 0x1p39 && number == 42);
    assert(guest_scaled(guest, -1, 0.5, &real, &number) == SHADERMILL_TRAP_HOST);
    assert(!guest_count_down(guest, 4, &number) && number == 1010);
    assert(shadermill_global(guest, shadermill_find(guest, "calls"))->i32 == 5);
    assert(shadermill_global(second, shadermill_find(second, "calls"))->i32 == 0);

    uint8_t *memory = shadermill_memory(guest, &size);
    assert(size == 65536 && !strcmp((char *)memory + 16, "guest"));
    assert(guest_peek(guest, 65536, &number) == SHADERMILL_TRAP_MEMORY);
    assert(shadermill_grow(guest, 2) == 1 && shadermill_grow(guest, 1) == -1);
    memory[65536] = 9;
    assert(!guest_peek(guest, 65536, &number) && number == 9);
    assert(guest_peek(guest, -1, &number) == SHADERMILL_TRAP_MEMORY);
    assert(shadermill_call(guest, shadermill_find(guest, "forever */ \""), NULL) == SHADERMILL_TRAP_STACK);
    assert(guest_count_down(guest, 1 << 30, &number) == SHADERMILL_TRAP_STACK);
    assert(!strcmp(shadermill_message(SHADERMILL_TRAP_STACK), "call stack exhausted"));

    assert(!remainder_instantiate(&remainder, NULL, 0));
    assert(!remainder_main(remainder, -0x1p100, 7, &real, &single) && real == -2 && single == -2);
    shadermill_free(guest), shadermill_free(second), shadermill_free(remainder);
    return 0;
}
