// How an epilogue reaches its tensors. Macro: PIXEL_AXES.
#pragma once

#include "cuda/device/bit_vector.cuh"
#include "cuda/gemm/epilogue/epilogue_parameters.h"
#include "cuda/gemm/epilogue/wide_index.cuh"

using glassdnn::cuda::EpilogueParameters, glassdnn::cuda::kChannelTotal,
    glassdnn::cuda::kPixelTotal, glassdnn::cuda::kStored;

// Entry kIndex of the parameters' tensors. kLanes neighbouring channels move in one access. If
// kLanes is 0, the tensor is broadcast over the channels.
template <int kIndex, class T, int kLanes, int kSpacing, int kOwnRole = kStored>
struct Port {
  using Type = T;
  static constexpr int kRole = kOwnRole;
  static constexpr int kMostLanes = kLanes;
  static constexpr bool kVaries = kSpacing != glassdnn::cuda::kSameForAll;

  __device__ static void* data(const EpilogueParameters& p) { return p.tensors[kIndex].data; }

  template <class Pixel>
  __device__ static i64 offset(const EpilogueParameters& p, Pixel pixel, int channel) {
    const auto& tensor = p.tensors[kIndex];
    i64 offset = kLanes == 0 ? 0 : kLanes == 1 ? channel * tensor.channel_stride : channel;
    if constexpr (kSpacing == glassdnn::cuda::kSpacedByAxes) {
#pragma unroll
      for (int axis = 0; axis + 1 < PIXEL_AXES; ++axis) {
        offset += divmod(pixel, p.pixel_axes[axis]) * tensor.pixel_strides[axis];
      }
      offset += pixel * tensor.pixel_strides[PIXEL_AXES - 1];
    } else if constexpr (kSpacing == glassdnn::cuda::kEvenlySpaced) {
      offset += pixel * tensor.pixel_strides[0];
    }
    return offset;
  }
};

template <class... Ports>
struct PortList : Ports... {
  static constexpr int kCount = sizeof...(Ports);
  template <int kRole>
  static constexpr int kCountOf = (0 + ... + (Ports::kRole == kRole));
  static constexpr bool kHasBits = (false || ... || kSame<typename Ports::Type, Bit>);
  // Bytes per result element, over the ports that vary with the pixel.
  static constexpr int kVaryingBytes =
      (0 + ... + (Ports::kVaries ? sizeof(typename Ports::Type) : 0));
};

template <int kIndex, class T, int kLanes, int kSpacing, int kRole>
__device__ Port<kIndex, T, kLanes, kSpacing, kRole> find_port(
    Port<kIndex, T, kLanes, kSpacing, kRole>);
template <class List, int kIndex>
using PortAt = decltype(find_port<kIndex>(List()));

// kWidth consecutive channels of one pixel, starting at a multiple of the access width. A negative
// pixel, and channels past the last, are neither read nor written.
template <class Which, int kWidth>
struct Span {
  using T = typename Which::Type;
  static constexpr bool kRepeats = Which::kMostLanes == 0;
  static constexpr int kLanes = kRepeats                     ? 1
                                : Which::kMostLanes < kWidth ? Which::kMostLanes
                                                             : kWidth;
  static constexpr int kRuns = kRepeats ? 1 : kWidth / kLanes;

  ElementVector<T, kLanes> runs[kRuns];

  __device__ auto operator[](int i) const {
    const ElementVector<T, kLanes>& run = runs[kRepeats ? 0 : i / kLanes];
    if constexpr (kSame<T, int> || kSame<T, i64>) {
      T integer;
      memcpy(&integer, &run.bits.words[i % kLanes * sizeof(T) / 4], sizeof integer);
      return integer;
    } else {
      return run[i % kLanes];
    }
  }

  template <class Pixel>
  __device__ void load(const EpilogueParameters& p, Pixel pixel, int channel) {
    if constexpr (Which::kVaries) {
      for_each_run(p, pixel, channel,
                   [&](int run, bool exists, T* at) { runs[run].load_if(exists, at, 0); });
    } else {
#pragma unroll
      for (int run = 0; run < kRuns; ++run, channel += kLanes) {
        runs[run].load_through_l1(Which::data(p),
                                  Which::offset(p, 0, min(channel, p.channels - kLanes)));
      }
    }
  }

  // Rounds value(0), value(1)... to T.
  template <class Value>
  __device__ static Span of(Value value) {
    Span span;
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      span.runs[run] =
          ElementVector<T, kLanes>::of([&](int lane) { return value(run * kLanes + lane); });
    }
    return span;
  }

  template <class Pixel>
  __device__ void store(const EpilogueParameters& p, Pixel pixel, int channel,
                        CachePolicy policy) const {
    for_each_run(p, pixel, channel,
                 [&](int run, bool exists, T* at) { runs[run].store_if(exists, at, 0, policy); });
  }

 private:
  // Advancing one pointer takes fewer registers than an offset for each run.
  template <class Pixel, class Visit>
  __device__ static void for_each_run(const EpilogueParameters& p, Pixel pixel, int channel,
                                      Visit visit) {
    T* at = static_cast<T*>(Which::data(p)) + Which::offset(p, pixel, channel);
    const int room = pixel >= 0 ? p.channels - channel : 0;
#pragma unroll
    for (int run = 0; run < kRuns; ++run, at += Which::offset(p, 0, kLanes)) {
      visit(run, run * kLanes < room, at);
    }
  }
};

// The same for bits, whose offsets are not those of a pointer.
template <class Which, int kWidth>
requires kSame<typename Which::Type, Bit>
struct Span<Which, kWidth> {
  static constexpr int kLanes = Which::kMostLanes < kWidth ? Which::kMostLanes : kWidth;
  static constexpr int kRuns = kWidth / kLanes;

  ElementVector<Bit, kLanes> runs[kRuns];

  __device__ int operator[](int i) const { return runs[i / kLanes].integer(i % kLanes); }

  template <class Pixel>
  __device__ void load(const EpilogueParameters& p, Pixel pixel, int channel) {
#pragma unroll
    for (int run = 0; run < kRuns; ++run, channel += kLanes) {
      runs[run].template fetch<!Which::kVaries>(pixel >= 0 && channel < p.channels, Which::data(p),
                                                Which::offset(p, pixel, channel));
    }
  }

  template <class Value>
  __device__ static Span of(Value value) {
    Span span;
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      span.runs[run] = ElementVector<Bit, kLanes>::of_integers(
          [&](int lane) { return value(run * kLanes + lane); });
    }
    return span;
  }

  template <class Pixel>
  __device__ void store(const EpilogueParameters& p, Pixel pixel, int channel, CachePolicy) const {
#pragma unroll
    for (int run = 0; run < kRuns; ++run, channel += kLanes) {
      if (pixel >= 0 && channel < p.channels)
        runs[run].store(Which::data(p), Which::offset(p, pixel, channel));
    }
  }
};

// A base Part<port, kWidth> for each port of a list.
template <template <class, int> class Part, int kWidth, class List>
struct Parts;
template <template <class, int> class Part, int kWidth, class... Ports>
struct Parts<Part, kWidth, PortList<Ports...>> : Part<Ports, kWidth>... {
  // Calls visit(port, part).
  template <class Visit>
  __device__ void for_each(Visit visit) {
    (visit(Ports(), static_cast<Part<Ports, kWidth>&>(*this)), ...);
  }
};
