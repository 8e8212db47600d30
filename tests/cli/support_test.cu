// The parts of an export's support code that need no GPU.
#include "../../harness/cuda_harness/repro/support.cuh"

using namespace repro;

int main() {
    static struct {
        int8_t tag;
        struct { double weight; int16_t row; } inner;
        char* pointer;
        float scale;
    } whole = {7, {0.5, 3}, nullptr, 2.0f};
    const Argument packed = by_value({int8_t(7), by_value({0.5, int16_t(3)}), nullptr, 2.0f});
    std::printf("struct: %s bytes\n", packed.data == bytes(&whole, sizeof whole) ? "same" : "other");

    agrees<Half, double>(bytes<uint16_t>({0x3C00, 0xC100, 0x0001, 0x7BFF, 0xFC00, 0x7E00}), {"halves", 0, {6}, {2}},
                         bytes<double>({1, -2.5, 0x1p-24, 65504, -INFINITY, NAN}), 0, 0);
    agrees<BFloat16, double>(bytes<uint16_t>({0x3F80, 0xC020}), {"bfloats", 2, {2}, {-2}}, bytes<double>({-2.5, 1}), 0, 0);
    agrees<int64_t, int64_t>(bytes<int64_t>({(1ll << 53) + 1}), {"big", 0, {1}, {8}}, bytes<int64_t>({1ll << 53}), 0, 0);
    agrees<float, double>(bytes<float>({1, 2, 3, NAN}), {"columns", 0, {2, 2}, {4, 8}},
                          bytes<double>({1, 3.01, 2.5, 4}), 0.01, 0);
    agrees<float, double>(bytes<float>({1}), {"infinite", 0, {1}, {4}}, bytes<double>({INFINITY}), 0.01, 0);
}
