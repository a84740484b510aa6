/* Prints what throws.cpp gives: as a module if MODULE is defined, and else linked in. */
#ifdef MODULE
#include "throws.h"
#endif
#include <stdint.h>
#include <stdio.h>

enum { ROUNDS = 50000 };

#ifdef MODULE
static shadermill_status refuse(shadermill_instance *caller, shadermill_value *values, void *data) {
    (void)caller, (void)values, (void)data;
    return SHADERMILL_TRAP_HOST;
}

static uint32_t run(uint32_t rounds) {
    const shadermill_import imports[] = {{.function = refuse}};
    shadermill_instance *instance;
    int32_t checksum = 0;
    shadermill_status status = throws_instantiate(&instance, imports, 1);
    if (!status) status = throws__initialize(instance);
    if (!status) status = throws_run(instance, (int32_t)rounds, &checksum);
    if (status) puts(shadermill_message(status));
    shadermill_free(instance);
    return (uint32_t)checksum;
}
#else
uint32_t run(uint32_t rounds);
#endif

int main(void) { printf("%u\n", run(ROUNDS)); }
