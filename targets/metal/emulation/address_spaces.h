// Metal for Clang's C++ for OpenCL, which has the same address spaces. It only checks a text: nothing here runs.
#pragma once

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION __cl_clang_non_portable_kernel_param_types : enable

// OpenCL reserves these, and Metal does not.
#define global __name_global
#define local __name_local
#define generic __name_generic
#define read_only __name_read_only
#define write_only __name_write_only
#define read_write __name_read_write
#define pipe __name_pipe
#define vec_step __name_vec_step
#define addrspace_cast __name_addrspace_cast
#define atomic_int __name_atomic_int
#define atomic_uint __name_atomic_uint

#define __EMU_BODY(...) ;
#define __EMU_LINE int line = 0

#include "metal_stdlib"

#define coherent(scope)
#define device __global
#define thread __private
#define constant __constant
#define threadgroup __local

// Metal has none of these.
#pragma GCC poison double printf goto new delete virtual try throw
