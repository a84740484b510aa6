// Throws through destructors, virtual calls, containers and nested handlers. `run` gives a checksum of what happened.
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <vector>

namespace {
uint32_t trace;
void note(uint32_t event) { trace = trace * 31 + event; }

struct Guard {
    uint32_t name;
    ~Guard() { note(name + std::uncaught_exceptions()); }
};

struct Overdrawn : std::runtime_error {
    int64_t amount;
    explicit Overdrawn(int64_t amount) : std::runtime_error("overdrawn"), amount(amount) {}
};

struct Step {
    virtual ~Step() { note(7); }
    virtual double apply(uint32_t seed, double value) const = 0;
};

struct Divide : Step {
    double apply(uint32_t seed, double value) const override {
        if (seed % 5 == 0) throw value;
        return value / 2;
    }
};

struct Withdraw : Step {
    double apply(uint32_t seed, double value) const override {
        Guard guard{seed & 15};
        if (seed % 7 == 0) throw Overdrawn(int64_t(seed) << 20);
        return value + std::vector<int>(4, 3).at(seed % 6);
    }
};

__attribute__((noinline)) double descend(uint32_t seed, int depth, const std::function<double(uint32_t)> &leaf) {
    Guard guard{uint32_t(depth)};
    if (depth == 0) return leaf(seed);
    try {
        return descend(seed * 1664525 + 1013904223, depth - 1, leaf) + depth;
    } catch (const Overdrawn &error) {
        note(uint32_t(error.amount >> 24));
        if (depth % 3 != 0) throw;
        if (seed & 64) throw int(seed >> 8);
        return -1;
    } catch (double value) {
        if (seed & 128) throw std::logic_error("another");
        return value;
    }
}
}

extern "C" __attribute__((used)) uint32_t run(uint32_t rounds) {
    trace = 1;
    for (uint32_t round = 0; round < rounds; round++) {
        std::unique_ptr<Step> steps[] = {std::make_unique<Divide>(), std::make_unique<Withdraw>()};
        auto leaf = [&](uint32_t seed) { return steps[seed >> 9 & 1]->apply(seed >> 10, seed & 255); };
        try {
            note(uint32_t(int32_t(4 * descend(round * 2654435761u, round % 9, leaf))));
        } catch (int number) {
            note(uint32_t(number));
        } catch (const std::out_of_range &) {
            note(11);
        } catch (const std::exception &error) {
            note(uint32_t(error.what()[0]));
        } catch (...) {
            note(13);
        }
    }
    return trace;
}
