/* What the API needs from the compiler and from CUDA. */

#ifndef GLASSDNN_PLATFORM_H_
#define GLASSDNN_PLATFORM_H_

#include <stddef.h>
#include <stdint.h>

/* The headers of cuDNN 8 and 7 share these files, and set this first. */
#ifndef GLASSDNN_API_MAJOR
#define GLASSDNN_API_MAJOR 9
#endif

/* Programs expect cudnn.h to bring in the CUDA runtime API. Without a toolkit, or under
 * GLASSDNN_NO_CUDA_HEADERS, the three CUDA types that the API mentions are declared here. */
#if !defined(GLASSDNN_NO_CUDA_HEADERS) && defined(__has_include)
#if __has_include(<cuda_runtime_api.h>)
#include <cuda_runtime_api.h>
#include <library_types.h>
#if GLASSDNN_API_MAJOR < 9
#include <cuda_runtime.h>
#endif
#endif
#endif

#ifndef __DRIVER_TYPES_H__
typedef struct CUstream_st* cudaStream_t;
typedef struct CUgraph_st* cudaGraph_t;
#endif

#ifndef __LIBRARY_TYPES_H__
typedef enum libraryPropertyType_t {
  MAJOR_VERSION,
  MINOR_VERSION,
  PATCH_LEVEL,
} libraryPropertyType;
#endif

/* The calling convention, for programs that declare pointers to API functions. */
#ifndef CUDNNWINAPI
#define CUDNNWINAPI
#endif

/* Marks what cuDNN 9 deprecates. Silent unless the program defines CUDNN_WARN_DEPRECATED. */
#ifdef CUDNN_WARN_DEPRECATED
#define CUDNN_DEPRECATED __attribute__((deprecated))
#else
#define CUDNN_DEPRECATED
#endif
#define CUDNN_DEPRECATED_ENUM CUDNN_DEPRECATED

#endif /* GLASSDNN_PLATFORM_H_ */
