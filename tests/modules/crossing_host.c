/* Passes exceptions to and from crossing.wat. */
#include "crossing.h"
#include <assert.h>
#include <malloc.h>

enum { RETURNS, THROWS, PASSES_ON, TRAPS };

static shadermill_status call(shadermill_instance *caller, shadermill_value *values, void *data) {
    const shadermill_value payload[] = {{.i64 = 40}, {.f64 = 2.5}};
    (void)data;
    switch (values[0].i32) {
    case THROWS: return shadermill_throw(caller, shadermill_find_tag(caller, "theirs"), payload);
    case PASSES_ON: return crossing_throw(caller, 7);
    case TRAPS: return SHADERMILL_TRAP_HOST;
    default: return values[0].i32 = 5, crossing_litter(caller);
    }
}

int main(void) {
    const shadermill_import imports[] = {{.name = "call", .function = call}, {.name = "theirs"}};
    shadermill_instance *instance;
    int32_t result;
    assert(!crossing_instantiate(&instance, imports, 2));
    assert(crossing_throw(instance, 3) == SHADERMILL_EXCEPTION);
    assert(shadermill_caught(shadermill_find_tag(instance, "ours"))->i32 == 3);
    assert(!shadermill_caught(shadermill_find_tag(instance, "theirs")) && !shadermill_find_tag(instance, "throw"));
    assert(!crossing_catch(instance, RETURNS, &result) && result == 5);
    assert(!crossing_catch(instance, THROWS, &result) && result == 42);
    assert(!crossing_catch(instance, PASSES_ON, &result) && result == 1007);
    assert(crossing_catch(instance, TRAPS, &result) == SHADERMILL_TRAP_HOST);
    assert(!crossing_churn(instance, 500000, &result) && result == 4321);
    assert(mallinfo2().uordblks < 1 << 20);
    shadermill_free(instance);
}
