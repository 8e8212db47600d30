// Describes C++ types as numbers that appear in the PTX, which itself has only sizes.
// signature.py reads them. Every name is reserved, as the user's macros are in force here.
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;

namespace __harness {

enum { __void_kind = 1, __bool_kind, __signed_kind, __unsigned_kind, __float_kind, __bfloat_kind, __struct_kind };

constexpr unsigned long long __pack(unsigned __kind, unsigned long long __bytes, unsigned __lanes = 1) {
    return __kind | __lanes << 8 | __bytes << 32;
}
constexpr unsigned long long __pointer_bit = 1 << 16, __const_bit = 1 << 17;

template <class _Tp> constexpr unsigned long long __size_of(decltype(sizeof(_Tp))*) { return sizeof(_Tp); }
template <class _Tp> constexpr unsigned long long __size_of(...) { return 0; }  // Incomplete.

template <class _Tp, bool = __is_enum(_Tp)> struct __element {
    static constexpr auto __code = __pack(__struct_kind, __size_of<_Tp>(nullptr));
};
template <class _Tp> struct __element<_Tp, true> : __element<__underlying_type(_Tp)> {};
template <class _Tp> struct __element<_Tp*, false> { static constexpr auto __code = __pack(__unsigned_kind, 8); };

#define __HARNESS_TYPE(type, ...) \
    template <> struct __element<type> { static constexpr auto __code = __pack(__VA_ARGS__); };
#define __HARNESS_FAMILY(type, vector, kind)        \
    __HARNESS_TYPE(type, kind, sizeof(type))         \
    __HARNESS_TYPE(vector##1, kind, sizeof(type))    \
    __HARNESS_TYPE(vector##2, kind, sizeof(type), 2) \
    __HARNESS_TYPE(vector##3, kind, sizeof(type), 3) \
    __HARNESS_TYPE(decltype(make_##vector##4(0, 0, 0, 0)), kind, sizeof(type), 4)

#pragma nv_diag_suppress 1444  // CUDA 13 deprecates double4 and its like.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
__HARNESS_TYPE(void, __void_kind, 1)
__HARNESS_TYPE(bool, __bool_kind, 1)
__HARNESS_TYPE(char, __signed_kind, 1)
__HARNESS_TYPE(__half, __float_kind, 2)
__HARNESS_TYPE(__half2, __float_kind, 2, 2)
__HARNESS_TYPE(__nv_bfloat16, __bfloat_kind, 2)
__HARNESS_TYPE(__nv_bfloat162, __bfloat_kind, 2, 2)
__HARNESS_FAMILY(signed char, char, __signed_kind)
__HARNESS_FAMILY(unsigned char, uchar, __unsigned_kind)
__HARNESS_FAMILY(short, short, __signed_kind)
__HARNESS_FAMILY(unsigned short, ushort, __unsigned_kind)
__HARNESS_FAMILY(int, int, __signed_kind)
__HARNESS_FAMILY(unsigned, uint, __unsigned_kind)
__HARNESS_FAMILY(long, long, __signed_kind)
__HARNESS_FAMILY(unsigned long, ulong, __unsigned_kind)
__HARNESS_FAMILY(long long, longlong, __signed_kind)
__HARNESS_FAMILY(unsigned long long, ulonglong, __unsigned_kind)
__HARNESS_FAMILY(float, float, __float_kind)
__HARNESS_FAMILY(double, double, __float_kind)

template <class _Tp> struct __stored : __element<_Tp> {};
template <class _Tp> struct __stored<volatile _Tp> : __stored<_Tp> {};
template <class _Tp> struct __stored<const volatile _Tp> : __stored<const _Tp> {};
template <class _Tp> struct __stored<const _Tp> { static constexpr auto __code = __stored<_Tp>::__code | __const_bit; };

template <class _Tp> struct __flattened : __stored<_Tp> {};
template <class _Tp, size_t _Np> struct __flattened<_Tp[_Np]> : __flattened<_Tp> {};

template <class _Tp> struct __parameter : __element<_Tp> {};
template <class _Tp> struct __parameter<_Tp*> { static constexpr auto __code = __flattened<_Tp>::__code | __pointer_bit; };

template <size_t _Np> struct __codes { unsigned long long __values[_Np]; };

// The leading 1 keeps the array, and its initialiser, from being empty.
template <class... _Args> __host__ __device__ constexpr __codes<1 + sizeof...(_Args)> describe(void (*)(_Args...)) {
    return {{1, __parameter<_Args>::__code...}};
}
template <class _Rp, class... _Args> __host__ __device__ constexpr __codes<2 + sizeof...(_Args)> describe_function(_Rp (*)(_Args...)) {
    return {{1, __parameter<_Rp>::__code, __parameter<_Args>::__code...}};
}
template <class _Tp> __host__ __device__ constexpr __codes<2> describe_variable() {
    return {{1, __flattened<_Tp>::__code}};
}

}  // namespace __harness
