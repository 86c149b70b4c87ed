// The epilogue of every convolution and GEMM, from accumulators to stored results. epilogue.h
// defines the macros, and epilogue_parameters.h explains pixels and channels.
//
// A kernel passes in spans: 1 to 8 consecutive channels of one pixel, starting at a multiple of
// their width. A span's terms are the epilogue's inputs for it, such as the bias and the addend.
// The kernel may load them early to hide their latency.
#pragma once

#include "cuda/device/eviction.cuh"
#include "cuda/expression/evaluate.cuh"
#include "cuda/gemm/epilogue/epilogue_ports.cuh"

using Element = ELEMENT;
using Sum = SUM;
// The type of the second operand, which is signed even if the first is not.
using SecondElement = Either<kSame<Element, u8>, i8, Element>;

class Epilogue {
  using Outputs = PortList<OUTPUTS>;
  using Inputs = PortList<INPUTS>;
  using ResultPort = PortAt<Outputs, 0>;

 public:
  using Result = typename ResultPort::Type;
  template <int kWidth>
  using Terms = Parts<Span, kWidth, Inputs>;
  // What the expression gives one output for a span, before rounding.
  template <class Which, int kWidth>
  struct Values {
    Wide<typename Which::Type> at[kWidth];
  };
  template <int kWidth>
  using Results = Parts<Values, kWidth, Outputs>;

  // Outputs that are not stored, but summed by the kernel. Only a kernel that offers to has any.
  static constexpr bool kHasChannelTotals = Outputs::kCountOf<kChannelTotal> > 0;
  static constexpr bool kHasPixelTotals = Outputs::kCountOf<kPixelTotal> > 0;
  static constexpr bool kStoresBits = Outputs::kHasBits;

  // Bytes per result element, over the inputs that vary with the pixel.
  static constexpr int kVaryingBytes = Inputs::kVaryingBytes;
  // Whether the result's pixel stride is below its channel stride. Adjacent threads should then
  // take adjacent pixels.
  static constexpr bool kRunsAlongPixels = RUNS_ALONG_PIXELS;
  // Whether a single output is stored, which can be done in 16-byte vectors and depends only on
  // the accumulator and the channel. A kernel can then use value() and store_vector().
  static constexpr bool kIsChannelwise = Outputs::kCountOf<kStored> == 1 && !kHasPixelTotals &&
                                         kVaryingBytes == 0 && COORDINATE_COUNT == 0 &&
                                         ResultPort::kMostLanes * sizeof(Result) == 16;

  // If the outputs `stream`, their lines are the first to leave L2.
  __device__ explicit Epilogue(const EpilogueParameters& parameters, bool streams = false)
      : p_(parameters), policy_(streams) {
    if constexpr (__CUDA_ARCH__ == 900) policy_.bits = eviction_policy(streams);
  }

  __device__ const EpilogueParameters& parameters() const { return p_; }

  // The terms that all pixels share.
  template <int kWidth>
  __device__ Terms<kWidth> channel_terms(int channel) const {
    return load<kWidth, false>(0, channel);
  }

  // The terms that vary with the pixel. One may alias the result, so only the thread that finishes
  // a span may load them.
  template <int kWidth, class Pixel>
  __device__ Terms<kWidth> pixel_terms(Pixel pixel, int channel) const {
    return load<kWidth, true>(pixel, channel);
  }

  // Brings the pixel's terms of kChannels channels into L2.
  template <int kChannels>
  __device__ void prefetch(int pixel, int channel) const {
    Terms<1>().for_each([&]<class Which>(Which, auto&) {
      using T = typename Which::Type;
      constexpr int kSharers = kSame<T, Bit> ? 8 : 1;  // Of one T.
      constexpr int kStep = 128 / sizeof(T) * kSharers;
      if constexpr (Which::kVaries && Which::kMostLanes > 1) {
#pragma unroll
        for (int at = 0; at < kChannels; at += kStep) {
          if (pixel < 0 || channel + at >= p_.channels) continue;
          const u64 offset = Which::offset(p_, pixel, channel + at);
          prefetch_to_l2(static_cast<T*>(Which::data(p_)) + offset / kSharers);
        }
      }
    });
  }

  // Stores a span's results, unless the pixel is negative.
  template <int kWidth, class Pixel>
  __device__ Results<kWidth> finish(Pixel pixel, int channel, const Sum (&sums)[kWidth],
                                    const Terms<kWidth>& of_channel,
                                    const Terms<kWidth>& of_pixel) const {
    Results<kWidth> results;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      evaluate(Site<kWidth, Pixel>{p_, of_channel, of_pixel, results, pixel, channel, i, sums[i]},
               p_.scalars);
    }
    results.for_each([&]<class Which>(Which, auto& values) {
      if constexpr (Which::kRole == kStored) {
        const auto span = Span<Which, kWidth>::of([&](int i) { return values.at[i]; });
        span.store(p_, pixel, channel, policy_);
      }
    });
    return results;
  }

  template <int kWidth, class Pixel>
  __device__ void finish(Pixel pixel, int channel, const Sum (&sums)[kWidth]) const {
    finish(pixel, channel, sums, channel_terms<kWidth>(channel),
           pixel_terms<kWidth>(pixel, channel));
  }

  // One element, for kernels that know its `offset` in the result. `number` is pixel * channels +
  // channel, and costs nothing unless some other tensor needs it.
  __device__ void finish_element(i64 number, i64 offset, Sum sum) const {
    if constexpr (EPILOGUE_TENSORS == 1) {
      static_cast<Result*>(ResultPort::data(p_))[offset] = narrow<Result>(value(sum, Terms<1>()));
    } else {
      const int channel = divmod(number, p_.channel_count);
      finish<1>(number, channel, {sum});
    }
  }

  // If kIsChannelwise: the result for element `i` of a span, yet to be rounded.
  template <int kWidth>
  __device__ Wide<Result> value(Sum sum, const Terms<kWidth>& of_channel, int i = 0) const {
    return result_in(results_at(sum, of_channel, i), i);
  }
  // The same in two steps, for a kernel that needs the totals' terms too.
  template <int kWidth>
  __device__ Results<kWidth> results_at(Sum sum, const Terms<kWidth>& of_channel, int i = 0) const {
    Results<kWidth> results;
    evaluate(Site<kWidth, int>{p_, of_channel, of_channel, results, 0, 0, i, sum}, p_.scalars);
    return results;
  }
  template <int kWidth>
  __device__ static Wide<Result> result_in(const Results<kWidth>& results, int i = 0) {
    return static_cast<const Values<ResultPort, kWidth>&>(results).at[i];
  }

  // If kIsChannelwise: stores 16 bytes of rounded results.
  __device__ void store_vector(int pixel, int channel, uint4 vector) const {
    const PackedVector<u16, 8> bits{{vector.x, vector.y, vector.z, vector.w}};
    bits.store_if(
        (pixel >= 0) & (channel < p_.channels),
        static_cast<Result*>(ResultPort::data(p_)) + ResultPort::offset(p_, pixel, channel), 0,
        policy_);
  }

 private:
  static constexpr int kFirstCoordinate = Outputs::kCount + Inputs::kCount;

  // Element `i` of a span, as evaluate() sees it.
  template <int kWidth, class Pixel>
  struct Site {
    const EpilogueParameters& p;
    const Terms<kWidth>& of_channel;
    const Terms<kWidth>& of_pixel;
    Results<kWidth>& results;
    Pixel pixel;
    int channel, i;
    Sum accumulator;

    __device__ Sum sum() const { return accumulator; }
    template <int kSlot>
    __device__ auto input(Slot<kSlot>) const {
      using Which = PortAt<Inputs, Outputs::kCount + kSlot>;
      return static_cast<const Span<Which, kWidth>&>(Which::kVaries ? of_pixel : of_channel)[i];
    }
    template <int kSlot, class Value>
    __device__ void result(Slot<kSlot>, Value value) const {
      using Which = PortAt<Outputs, kSlot>;
      if constexpr (kSame<typename Which::Type, Bit>) value = value != 0;
      // On its way through fp32, an fp64 value near a tie could become one.
      if constexpr (sizeof(typename Which::Type) == 1 && kSame<Value, double>) value = rint(value);
      static_cast<Values<Which, kWidth>&>(results).at[i] = value;
    }
    template <int kAxis>
    __device__ i64 coordinate(Slot<kAxis>) const {
      return Port<kFirstCoordinate + kAxis, int, 1, glassdnn::cuda::kSpacedByAxes>::offset(
          p, pixel, channel + i);
    }
    __device__ i64 plane() const { return coordinate(Slot<COORDINATE_COUNT - 1>()); }
  };

  template <int kWidth, bool kVarying, class Pixel>
  __device__ Terms<kWidth> load(Pixel pixel, int channel) const {
    Terms<kWidth> terms;
    terms.for_each([&]<class Which>(Which, auto& span) {
      if constexpr (Which::kVaries == kVarying) span.load(p_, pixel, channel);
    });
    return terms;
  }

  const EpilogueParameters& p_;
  CachePolicy policy_;
};
