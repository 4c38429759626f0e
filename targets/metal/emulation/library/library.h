// Stands in for Apple's library before a user's own file. It is written from the Metal Shading Language Specification.
//
// The headers of the folder above serve generated text, which GCC must run and C++ for OpenCL must check. These need
// Clang: for `half` and `bfloat` that convert as built-in types do, and for the properties that swizzles are.
#pragma once

#include "scalars.h"
#include "traits.h"
#include "vector.h"
#include "matrix.h"
#include "containers.h"
#include "math.h"
#include "integers.h"
#include "geometry.h"
#include "own/divergence.h"
#include "own/unset.h"
#include "atomics.h"
#include "simdgroup.h"
#include "simdgroup_matrices.h"
#include "internals.h"
#include "entry.h"
