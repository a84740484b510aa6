/* Runs one of the programs, compiled as `program.wasm`, for some rounds. Prints its checksum and its CPU time. */
#include "host.h"

int main(int count, char **arguments) {
    shadermill_instance *instance;
    int32_t checksum = 0;
    if (count != 2) return 2;
    check(program_instantiate(&instance, NULL, 0));
    check(program__initialize(instance));
    double started = cpu_seconds();
    check(program_run(instance, atoi(arguments[1]), &checksum));
    printf("%d %f\n", checksum, cpu_seconds() - started);
    return 0;
}
