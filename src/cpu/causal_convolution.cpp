#include "problem/causal_convolution.h"

#include <algorithm>
#include <valarray>

#include "cpu/operations.h"

namespace glassdnn::cpu {
namespace {

using enum CausalConvolution::Operand;
using Signal = std::valarray<double>;

// The tensors' lines along their last axis, in one channel. `which` numbers the projections.
class Channel {
 public:
  Channel(const std::vector<View>& views, int64_t channel) : views_(&views), channel_(channel) {}

  Signal read(int operand, int64_t sample = 0, int which = 0) const {
    const View& view = (*views_)[operand];
    const Box box = line(view, sample, which);
    Signal signal(box.size());
    box.for_each([&](const Index& at) { signal[box.number_of(at)] = view[at]; });
    return signal;
  }

  void write(const Signal& signal, int operand, int64_t sample = 0, int which = 0) const {
    const View& view = (*views_)[operand];
    const Box box = line(view, sample, which);
    box.for_each([&](const Index& at) { view.store(at, signal[box.number_of(at)]); });
  }

  void add(const Signal& signal, int operand, int which = 0) const {
    write(read(operand, 0, which) + signal, operand, 0, which);
  }

 private:
  Box line(const View& view, int64_t sample, int which) const {
    const int rank = view.tensor().rank();
    return {view.tensor().dims().from(rank - 1).padded_to(rank, 1), {sample, channel_, which}};
  }

  const std::vector<View>* views_;
  int64_t channel_;
};

struct Filter {
  Signal taps;
  Signal gradient = Signal(taps.size());

  Signal forward(const Signal& x) const {
    Signal y(x.size());
    for_each_product(x.size(),
                     [&](size_t k, size_t from, size_t to) { y[to] += taps[k] * x[from]; });
    return y;
  }

  // Returns dx, and adds to `gradient`.
  Signal backward(const Signal& x, const Signal& dy) {
    Signal dx(x.size());
    for_each_product(x.size(), [&](size_t k, size_t from, size_t to) {
      dx[from] += taps[k] * dy[to];
      gradient[k] += x[from] * dy[to];
    });
    return dx;
  }

  // Tap k carries position `from` of x to position `to` of y.
  template <class Visit>
  void for_each_product(size_t length, Visit visit) const {
    for (size_t k = 0; k < taps.size(); ++k) {
      const size_t lag = taps.size() - 1 - k;
      for (size_t to = lag; to < length; ++to) visit(k, to - lag, to);
    }
  }
};

Signal sigmoid(const Signal& z) { return 1.0 / (1.0 + std::exp(-z)); }

void run_plain(const CausalConvolution& problem, const Channel& channel) {
  Filter filter{channel.read(kW)};
  const double bias = channel.read(kBias)[0];
  double dbias = 0;
  for (int64_t sample = 0; sample < problem.batch(); ++sample) {
    const Signal x = channel.read(kX, sample);
    Signal z = filter.forward(x) + bias;
    if (problem.is_forward()) {
      if (problem.silu) z *= sigmoid(z);
      channel.write(z, kY, sample);
      continue;
    }
    Signal dz = channel.read(kDy, sample);
    if (problem.silu) dz *= sigmoid(z) * (1.0 + z * sigmoid(-z));
    channel.write(filter.backward(x, dz), kDx, sample);
    dbias += dz.sum();
  }
  if (problem.is_forward()) return;
  channel.add(filter.gradient, kDw);
  channel.add({dbias}, kDbias);
}

void run_gated(const CausalConvolution& problem, const Channel& channel) {
  constexpr int kCount = CausalConvolution::kProjections;
  Filter mixer{channel.read(kW)};
  std::vector<Filter> projections;
  projections.reserve(kCount);
  for (int i = 0; i < kCount; ++i) projections.push_back({channel.read(kProjection, 0, i)});
  const double bias = channel.read(kBias)[0];
  double dbias = 0;
  for (int64_t sample = 0; sample < problem.batch(); ++sample) {
    std::array<Signal, kCount> x;
    std::array<Signal, kCount> p;
    for (int i = 0; i < kCount; ++i) {
      x[i] = channel.read(kX, sample, i);
      p[i] = projections[i].forward(x[i]);
    }
    const Signal v = p[1] * p[2];
    if (problem.is_forward()) {
      const Signal y = mixer.forward(v) + bias * v;
      channel.write(y, kY, sample);
      channel.write(p[0] * y, kGated, sample);
      continue;
    }
    const Signal dgated = channel.read(kDy, sample);
    const Signal dy = dgated * p[0];
    const Signal dv = mixer.backward(v, dy) + bias * dy;
    const std::array<Signal, kCount> dp{dgated * channel.read(kY, sample), dv * p[2], dv * p[1]};
    for (int i = 0; i < kCount; ++i) {
      channel.write(projections[i].backward(x[i], dp[i]), kDx, sample, i);
    }
    dbias += (dy * v).sum();
  }
  if (problem.is_forward()) return;
  channel.add(mixer.gradient, kDw);
  channel.add({dbias}, kDbias);
  for (int i = 0; i < kCount; ++i) channel.add(projections[i].gradient, kDprojection, i);
}

}  // namespace

void run(const CausalConvolution& problem, const Arguments& arguments) {
  std::vector<View> views;
  for (int operand = kX; operand <= kDprojection; ++operand) {
    views.emplace_back(problem.tensor(static_cast<CausalConvolution::Operand>(operand)),
                       arguments.operands[operand]);
  }
  const auto solve = problem.is_gated() ? run_gated : run_plain;
  const int64_t cost = problem.x.elements() / problem.channels() * problem.taps();
  parallel_for(problem.channels(), cost, [&](int64_t begin, int64_t end) {
    for (int64_t channel = begin; channel < end; ++channel) solve(problem, {views, channel});
  });
}

}  // namespace glassdnn::cpu
