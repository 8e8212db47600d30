// Keeps the sizes of what host code allocates for itself, so that a copy into it can be held to them.
// The linker sends the library's own calls here.
#include <malloc.h>

#include <cstdint>
#include <cstdlib>
#include <map>
#include <mutex>
#include <new>

namespace {

struct Block {
    size_t size, usable;
};

std::mutex guard;
std::map<uintptr_t, Block> &blocks = *new std::map<uintptr_t, Block>;  // It must outlive every destructor.

void *kept(void *pointer, size_t size) {
    if (!pointer) return pointer;
    const uintptr_t start = uintptr_t(pointer);
    std::lock_guard lock(guard);
    blocks.erase(blocks.lower_bound(start), blocks.lower_bound(start + size));
    blocks[start] = {size, malloc_usable_size(pointer)};
    return pointer;
}

void *dropped(void *pointer) {
    std::lock_guard lock(guard);
    return blocks.erase(uintptr_t(pointer)), pointer;
}

}  // namespace

extern "C" {

// The bytes from `address`, which is mapped, to the end of its block; or -1 if it is in none.
int64_t harness_room_at(uintptr_t address) {
    std::lock_guard lock(guard);
    auto after = blocks.upper_bound(address);
    if (after == blocks.begin()) return -1;
    const auto &[start, block] = *--after;
    // Another library may have freed it behind our back.
    const bool is_live = address - start < block.usable && malloc_usable_size(reinterpret_cast<void *>(start)) == block.usable;
    return is_live ? std::max<int64_t>(start + block.size - address, 0) : -1;
}

void *__wrap_malloc(size_t size) { return kept(malloc(size), size); }
void *__wrap_calloc(size_t count, size_t size) { return kept(calloc(count, size), count * size); }
void *__wrap_realloc(void *pointer, size_t size) { return kept(realloc(dropped(pointer), size), size); }
void __wrap_free(void *pointer) { free(dropped(pointer)); }

// new, new[], delete and delete[].
void *__wrap__Znwm(size_t size) { return kept(::operator new(size), size); }
void *__wrap__Znam(size_t size) { return __wrap__Znwm(size); }
void __wrap__ZdlPv(void *pointer) { ::operator delete(dropped(pointer)); }
void __wrap__ZdaPv(void *pointer) { __wrap__ZdlPv(pointer); }
void __wrap__ZdlPvm(void *pointer, size_t) { __wrap__ZdlPv(pointer); }
void __wrap__ZdaPvm(void *pointer, size_t) { __wrap__ZdlPv(pointer); }
}
