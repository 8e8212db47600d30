// Calls a function of the user's with arguments that Python has packed. It follows signature.cuh.
#include <cstddef>
#include <type_traits>
#include <utility>

// host/calls/results.py takes these.
extern "C" void harness_result(unsigned long long __position, unsigned long long __code, const void* __data, unsigned long long __count);
extern "C" void harness_returned_error(int __error);

namespace __harness {

template <class... _Tp> struct __types {};

// Gives the parameters of a function that is neither overloaded nor a template left to be deduced.
struct __deducer {
    template <class _Rp, class... _Args> __types<_Args...> __parameters_of(_Rp (*)(_Args...));
};

// Otherwise each argument has a type of its own, and the compiler chooses by those.
template <size_t _Ip, class _Types, class _Own> struct __nth { using __type = _Own; };
template <class _First, class... _Rest, class _Own> struct __nth<0, __types<_First, _Rest...>, _Own> { using __type = _First; };
template <size_t _Ip, class _First, class... _Rest, class _Own>
struct __nth<_Ip, __types<_First, _Rest...>, _Own> : __nth<_Ip - 1, __types<_Rest...>, _Own> {};

// For null, and for a buffer whose dtype has no name in C++.
struct __any_pointer {
    void* __address;
    template <class _Tp> operator _Tp*() const { return static_cast<_Tp*>(__address); }
};
template <> struct __parameter<__any_pointer> : __parameter<void*> {};

// An enum is packed as a number, and a reference as a pointer.
constexpr unsigned long long __disguised_bit = 1 << 18;

// How a parameter is packed. A class that owns memory cannot be, and is described as having no size.
template <class _Tp> struct __packed {
    using __type = typename std::decay<_Tp>::type;
    static constexpr size_t __size = sizeof(__type);
    static constexpr auto __code = std::is_trivially_destructible<__type>::value ? __parameter<__type>::__code | __is_enum(__type) * __disguised_bit : __pack(__struct_kind, 0);
    static __type&& __from(char* __bytes) { return std::move(*reinterpret_cast<__type*>(__bytes)); }
};
template <class _Tp> struct __packed<const _Tp&> : __packed<_Tp> {};
template <class _Tp> struct __packed<_Tp&> {
    static constexpr size_t __size = sizeof(_Tp*);
    static constexpr auto __code = std::is_trivially_destructible<_Tp>::value ? __parameter<_Tp*>::__code | __disguised_bit : __pack(__struct_kind, 0);
    static _Tp& __from(char* __bytes) { return **reinterpret_cast<_Tp**>(__bytes); }
};

// Each starts at a multiple of 16 bytes.
template <class... _Args> struct __arguments {
    static const unsigned long long* __signature() {
        static const unsigned long long __codes[] = {sizeof...(_Args), __packed<_Args>::__code...};
        return __codes;
    }
    template <size_t _Ip> static decltype(auto) __get(char* __bytes) {
        const size_t __sizes[] = {__packed<_Args>::__size...};
        for (size_t __i = 0; __i != _Ip; ++__i) __bytes += (__sizes[__i] + 15) / 16 * 16;
        return __packed<typename __nth<_Ip, __types<_Args...>, void>::__type>::__from(__bytes);
    }
};

template <class _Tp> auto __deliver(int __position, const _Tp& __vector, int) -> decltype(__vector.size(), void(static_cast<const void*>(__vector.data()))) {
    using _Element = typename std::decay<decltype(*__vector.data())>::type;
    harness_result(__position, __parameter<_Element>::__code, __vector.data(), __vector.size());
}
template <class _Tp> void __deliver(int __position, const _Tp& __value, long) {
    harness_result(__position, __packed<_Tp>::__code, &__value, 1);
}

// After a comma it takes whatever a function returns, or nothing.
struct __unwanted {};
inline void operator,(cudaError_t __error, __unwanted) {
    if (__error) harness_returned_error(__error);
}

}  // namespace __harness
