// Batch norm of tensors of any strides. Each group of the index is a channel. Sums are fp64,
// because a thread may have millions of terms.
//
// If the blocks along the grid's y axis SPLIT the channels, a kernel for each sum first leaves
// their shares of it in the workspace. Other macros: those of channel.cuh, and RECOMPUTES.
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/batch_norm/channel.cuh"

using Index = GroupedIndex<Op::kCount>;
using Members = Group<Op::kCount>;

constexpr bool kFindsMoments = PASS == kTraining || RECOMPUTES;

// The workspace holds one for each split of each channel.
struct Shares {
  Moments<double> moments;
  GradientSums<double> sums;
};
static_assert(sizeof(Shares) == kBatchNormShareBytes);

class ChannelWork {
 public:
  __device__ ChannelWork(const Op& op, const Members& members, Shares* shares)
      : op_(op), members_(members), shares_(shares) {
    if (!members.exists()) return;
    channel_ =
        Channel::load(op, members.origin.of[Op::kParameters], PASS == kBackward && !RECOMPUTES);
  }

  __device__ void leave_moments() const { leave(&Shares::moments, own_moments()); }
  __device__ void leave_sums() {
    find_statistics();
    leave(&Shares::sums, own_sums());
  }

  __device__ void forward() {
    const Moments<double> moments = find_statistics();
    if (PASS == kTraining && saves()) channel_.save(op_, moments);
    const ForwardTransform transform = channel_.forward();
    members_.for_each_member([&](auto at) {
      const Real z = HAS_Z ? read<Element>(op_.z, at.of[Op::kZ]) : 0;
      write<Element>(op_.y, at.of[Op::kY], transform(x(at), z), op_.blend);
    });
  }

  __device__ void backward() {
    find_statistics();
    const GradientSums<double> sums = SPLIT ? total(&Shares::sums) : own_sums();
    if (saves()) channel_.save(op_, sums);
    const BackwardTransform transform =
        channel_.backward(sums, double(members_.index.members.count));
    members_.for_each_member([&](auto at) {
      const Real dy = masked_dy(at);
      write<Element>(op_.dx, at.of[Op::kDx], transform(x(at), dy), op_.blend);
      if constexpr (HAS_Z) write<Element>(op_.dz, at.of[Op::kDz], dy);
    });
  }

 private:
  using Place = Offsets<Op::kCount>;

  __device__ bool saves() const { return members_.leads() && blockIdx.y == 0; }

  __device__ Real x(Place at) const { return read<Element>(op_.x, at.of[Op::kX]); }
  __device__ Real masked_dy(Place at) const {
    const Real dy = read<Element>(op_.dy, at.of[Op::kDy]);
    return !RELU || read<Element>(op_.y, at.of[Op::kY]) > 0 ? dy : 0;
  }

  __device__ Moments<double> find_statistics() {
    if constexpr (!kFindsMoments) return {};
    const Moments<double> moments = SPLIT ? total(&Shares::moments) : own_moments();
    channel_.adopt(op_, moments);
    return moments;
  }

  // These two are over this block's members.
  __device__ Moments<double> own_moments() const {
    double count = 0, shift = 0, sum = 0, square_sum = 0;
    members_.for_each_member([&](auto at) {
      const double value = x(at);
      if (count++ == 0) shift = value;
      sum += value - shift;
      square_sum += (value - shift) * (value - shift);
    });
    return members_.reduce(Moments<double>::of(count, shift, sum, square_sum));
  }
  __device__ GradientSums<double> own_sums() const {
    GradientSums<double> sums{};
    members_.for_each_member([&](auto at) {
      const double dy = masked_dy(at);
      sums.merge({dy, dy * (x(at) - channel_.mean)});
    });
    return members_.reduce(sums);
  }

  __device__ Shares& share(int split) const {
    return shares_[split * members_.index.groups.count + members_.number];
  }
  template <class Partial>
  __device__ void leave(Partial Shares::*field, Partial partial) const {
    if (members_.leads()) share(blockIdx.y).*field = partial;
  }
  // Every block merges in the same order, and so gets the same bits.
  template <class Partial>
  __device__ Partial total(Partial Shares::*field) const {
    const int lanes = members_.index.lanes, splits = members_.exists() ? gridDim.y : 0;
    Partial partial{};
    for (int split = threadIdx.x / lanes; split < splits; split += kWalkThreads / lanes) {
      partial.merge(share(split).*field);
    }
    return members_.reduce(partial);
  }

  const Op& op_;
  const Members& members_;
  Shares* shares_;
  Channel channel_{};
};

template <class Step>
__device__ void for_each_channel(const Op& op, const Index& index, Shares* shares, Step step) {
  wait_for_prior_kernels();
  for_each_group(index, [&](const Members& members) { step(ChannelWork(op, members, shares)); });
}

#if SPLIT
extern "C" __global__ void __launch_bounds__(kWalkThreads)
    leave_moments(const __grid_constant__ Op op, const __grid_constant__ Index index,
                  Shares* shares) {
  for_each_channel(op, index, shares, [](ChannelWork work) { work.leave_moments(); });
}

extern "C" __global__ void __launch_bounds__(kWalkThreads)
    leave_sums(const __grid_constant__ Op op, const __grid_constant__ Index index, Shares* shares) {
  for_each_channel(op, index, shares, [](ChannelWork work) { work.leave_sums(); });
}
#endif

extern "C" __global__ void __launch_bounds__(kWalkThreads)
    general_batch_norm(const __grid_constant__ Op op, const __grid_constant__ Index index,
                       Shares* shares) {
  for_each_channel(op, index, shares,
                   [](ChannelWork work) { PASS == kBackward ? work.backward() : work.forward(); });
}
