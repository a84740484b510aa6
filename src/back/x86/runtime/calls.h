
/* ---- Calls from the host, and traps ---- */

enum { SHADERMILL_EXCHANGE_ = 8 * sizeof(void *), SHADERMILL_PAGE_ = 1 << 16, SHADERMILL_MAX_ELEMENTS_ = 10000000 };
enum { SHADERMILL_FUNCTION_, SHADERMILL_TABLE_, SHADERMILL_MEMORY_, SHADERMILL_GLOBAL_, SHADERMILL_TAG_ };

typedef struct shadermill_activation {
    sigjmp_buf exit;
    uintptr_t stack_limit;
    /* While it has called the host: the end of its part of the stack. */
    const void *bottom;
    volatile shadermill_status status;
    struct shadermill_activation *outer;
} shadermill_activation;
typedef struct shadermill_signature { struct shadermill_signature *next; char *text; } shadermill_signature;

__attribute__((weak)) __thread shadermill_activation *shadermill_active_;
__attribute__((weak)) struct shadermill_shared {
    char lock, has_handler;
    shadermill_region *volatile regions;
    shadermill_signature *signatures[256];
    shadermill_details *instances;
    struct sigaction earlier;
} shadermill_shared_;

static inline void shadermill_lock_(char *lock) { while (__atomic_test_and_set(lock, __ATOMIC_ACQUIRE)) sched_yield(); }
static inline void shadermill_unlock_(char *lock) { __atomic_clear(lock, __ATOMIC_RELEASE); }

static inline shadermill_value *shadermill_exchange_(shadermill_instance *instance) {
    return (shadermill_value *)((char *)instance + SHADERMILL_EXCHANGE_);
}

/* The addresses that a memory takes: all that 32-bit addresses and offsets reach, or its reservation and a guard. */
static inline size_t shadermill_span_(size_t reserved) {
    return (size_t)(sizeof(void *) == 8 ? (1ull << 33) + SHADERMILL_PAGE_ : reserved + (16u << 20));
}

__attribute__((noreturn)) static inline void shadermill_trap_(shadermill_status status) {
    shadermill_active_->status = status;
    siglongjmp(shadermill_active_->exit, 1);
}

static inline void shadermill_on_fault_(int number, siginfo_t *info, void *context) {
    const struct sigaction *earlier = &shadermill_shared_.earlier;
    for (shadermill_region *region = shadermill_shared_.regions; region && shadermill_active_; region = region->next) {
        uintptr_t base = (uintptr_t)region->base;
        if (base && (uintptr_t)info->si_addr - base < shadermill_span_(region->reserved)) shadermill_trap_(SHADERMILL_TRAP_MEMORY);
    }
    if (earlier->sa_flags & SA_SIGINFO) {
        earlier->sa_sigaction(number, info, context);
    } else if (earlier->sa_handler != SIG_DFL && earlier->sa_handler != SIG_IGN) {
        earlier->sa_handler(number);
    } else {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static shadermill_status shadermill_enter_(shadermill_instance *instance, uint32_t offset) {
    const unsigned char *code = instance->details->code;
    shadermill_activation activation;
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    activation.outer = shadermill_active_;
    activation.stack_limit = activation.outer ? activation.outer->stack_limit : here - shadermill_stack_bytes;
    activation.status = here < activation.stack_limit ? SHADERMILL_TRAP_STACK : SHADERMILL_OK;
    instance->stack_limit = activation.stack_limit;
    shadermill_active_ = &activation;
    if (activation.status == SHADERMILL_OK) {
        if (!sigsetjmp(activation.exit, 0)) ((void (*)(shadermill_instance *, const void *))(uintptr_t)code)(instance, code + offset);
    }
    shadermill_active_ = activation.outer;
    return activation.status;
}
