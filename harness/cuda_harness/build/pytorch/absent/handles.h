// The names that ATen/cuda/CUDAContext.h wants of NVIDIA's libraries, whose wheels take a gigabyte.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>

typedef struct cublasContext* cublasHandle_t;
typedef struct cublasLtContext* cublasLtHandle_t;
typedef struct cusparseContext* cusparseHandle_t;
typedef struct cusolverDnContext* cusolverDnHandle_t;
enum cublasStatus_t : int;
enum cusparseStatus_t : int;
enum cusolverStatus_t : int;
