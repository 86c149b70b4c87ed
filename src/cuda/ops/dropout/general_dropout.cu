// Dropout, as problem/dropout.h defines it. Macros: those of map.cuh, and BACKWARD.
// The walk is row-major and LANES divides 8, so a vector's bits lie in one byte of the mask.
#include "cuda/ops/dropout/philox.cuh"
#include "cuda/walk/map.cuh"

// The start of a DropoutState.
struct State {
  u64 seed;
  u64 calls;
};

// The mask's byte for the elements from 8 * group.
__device__ u32 draw_byte(u64 group, State state, u32 threshold) {
  const uint4 drawn = philox(group, state.calls, state.seed);
  const u32 words[] = {drawn.x, drawn.y, drawn.z, drawn.w};
  u32 byte = 0;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    if ((words[i / 2] >> i % 2 * 16 & 0xFFFF) >= threshold) byte |= 1 << i;
  }
  return byte;
}

// Alpha is the scale of the elements that are kept. Without the registers that the bounds allow,
// ptxas puts the loads after the draws.
extern "C" __global__ void __launch_bounds__(kMapThreads, 4)
    dropout(const __grid_constant__ MapParameters p, u8* mask, const State* state,
            const u32 threshold) {
  const Real scale = p.blend.alpha;
  const i64 elements = p.walk.vectors.box.count * LANES + p.walk.leftovers;
  visit_places(p.walk,
               [&]<int kLanes, int kSteps>(const Places<kMapOperands, kLanes, kSteps>& places) {
                 const Share<INPUTS, kLanes, kSteps> x(p, places);
                 // Threads that share a byte each draw all of it, while their loads are in flight.
                 ElementVector<u8, 1> bytes[kSteps];
#pragma unroll
                 for (int step = 0; step < kSteps; ++step) {
                   const u64 group = u64(places.element(step)) / 8;
                   if constexpr (BACKWARD) {
                     bytes[step].load_if(step < places.steps, mask, group);
                   } else {
                     bytes[step].bits.words[0] = draw_byte(group, *state, threshold);
                   }
                 }
#pragma unroll
                 for (int step = 0; step < kSteps; ++step) {
                   const u64 element = places.element(step);
                   const u32 kept = bytes[step].bits.words[0] >> element % 8;
                   const auto y = ElementVector<RESULT, kLanes>::of(
                       [&](int lane) { return kept >> lane & 1 ? scale * x(step, lane) : 0; });
                   if (step >= places.steps) continue;
                   y.store(p.data[0], places.at[step].of[0]);
                   if (!BACKWARD && element % 8 == 0) {
                     mask[element / 8] = kept & ((1 << min(elements - i64(element), i64(8))) - 1);
                   }
                 }
               });
}

// A kernel of its own, because every block of the forward pass must see the same count.
extern "C" __global__ void count_call(State* state) {
  wait_for_prior_kernels();
  ++state->calls;
}
