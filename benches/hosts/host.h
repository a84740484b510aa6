/* What the two hosts share. The module's header comes first, by `cc -include`. */
#include <stdio.h>
#include <time.h>

static void check(shadermill_status status) {
    if (status == SHADERMILL_OK) return;
    fprintf(stderr, "%s\n", shadermill_message(status));
    exit(1);
}

static double cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }
