// Stands in for PyCUDA's header of this name where PyCUDA is not installed. libcu++ does the arithmetic.
#pragma once

extern "C++" {
#include <cuda/std/complex>

namespace pycuda {

using cuda::std::complex;

// Not using-declarations, whose overloads for real numbers would clash with CUDA's own.
#define __PYCUDA_FORWARD(name)                                                      \
    template <class _Tp, class... _Rest>                                            \
    __device__ auto name(const complex<_Tp>& __z, const _Rest&... __rest) {         \
        return cuda::std::name(__z, __rest...);                                     \
    }

__PYCUDA_FORWARD(real) __PYCUDA_FORWARD(imag) __PYCUDA_FORWARD(abs) __PYCUDA_FORWARD(arg)
__PYCUDA_FORWARD(norm) __PYCUDA_FORWARD(conj) __PYCUDA_FORWARD(sqrt) __PYCUDA_FORWARD(pow)
__PYCUDA_FORWARD(exp) __PYCUDA_FORWARD(log) __PYCUDA_FORWARD(log10)
__PYCUDA_FORWARD(sin) __PYCUDA_FORWARD(cos) __PYCUDA_FORWARD(tan)
__PYCUDA_FORWARD(sinh) __PYCUDA_FORWARD(cosh) __PYCUDA_FORWARD(tanh)
#undef __PYCUDA_FORWARD

template <class _Tp> __device__ complex<_Tp> polar(const _Tp& __rho, const _Tp& __phi = 0) {
    return {__rho * ::cos(__phi), __rho * ::sin(__phi)};
}

}  // namespace pycuda
}
