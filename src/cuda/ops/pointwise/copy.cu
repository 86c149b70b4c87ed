// y = alpha * x + beta * y, with any conversion. Macros: those of map.cuh.
#include "cuda/walk/map.cuh"

extern "C" __global__ void __launch_bounds__(kMapThreads)
    copy(const __grid_constant__ MapParameters p) {
  map(p, [](Real x) { return x; });
}
