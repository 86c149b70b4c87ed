#include "problem/halves.h"

#include <algorithm>
#include <numeric>

#include "base/math.h"

namespace glassdnn {
namespace {

struct Range {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
};

// Narrows a slab's tensors on one axis.
class Cutter {
 public:
  Cutter(Slab& slab, int axis) : offsets_(&slab.offsets), axis_(axis) {}

  // A tensor that is absent, or broadcast on the axis, stays as it is.
  void narrow(int operand, Tensor& tensor, Range range) const {
    if (!tensor.present() || tensor.dim(axis_) == 1) return;
    const int64_t offset = range.begin * tensor.stride(axis_) * size_of(tensor.type());
    Dims dims = tensor.dims();
    dims[axis_] = range.size();
    tensor = {tensor.type(), dims, tensor.strides(), std::gcd<int64_t>(tensor.alignment(), offset)};
    (*offsets_)[operand] += offset;
  }

  void narrow_all(int first_operand, std::vector<Tensor>& tensors, Range range) const {
    for (Tensor& tensor : tensors) narrow(first_operand++, tensor, range);
  }

 private:
  std::map<int, int64_t>* offsets_;
  int axis_;
};

using Pass = Convolution::Pass;

// The positions of x that the windows at `of_y` cover, with those in the padding.
Range covered_by(const Convolution& problem, int axis, Range of_y) {
  if (axis == 0) return of_y;
  const int64_t stride = problem.stride[axis - 2], pad = problem.pad[axis - 2];
  return {of_y.begin * stride - pad, (of_y.end - 1) * stride - pad + problem.reach(axis - 2)};
}

Slab convolution_slab(Slab slab, int axis, Range of_x, Range of_y) {
  auto& problem = std::get<Convolution>(slab.problem);
  if (axis != 0) {
    const Range covered = covered_by(problem, axis, of_y);
    problem.pad[axis - 2] = of_x.begin - covered.begin;
    problem.pad_end[axis - 2] = std::max<int64_t>(covered.end - of_x.end, 0);
  }
  const bool is_to_x = problem.pass == Pass::kDataGradient;
  const Range of_result = is_to_x ? of_x : of_y, of_factor = is_to_x ? of_y : of_x;
  const Cutter cutter(slab, axis);
  cutter.narrow(Convolution::kX, problem.x, of_x);
  cutter.narrow(Convolution::kY, problem.y, of_y);
  cutter.narrow(Convolution::kAddend, problem.addend, of_result);
  cutter.narrow_all(Fusion::kFirstInput, problem.inputs, of_result);
  cutter.narrow_all(Fusion::kFirstSideOutput, problem.side_outputs, of_result);
  cutter.narrow_all(Fusion::kFirstPrologueInput, problem.prologue_inputs, of_factor);
  return slab;
}

// `cut` is the first position of y in the second half.
std::vector<Slab> cut_at(const Slab& whole, const Convolution& problem, int axis, int64_t cut) {
  const int64_t x_end = problem.x.dim(axis);
  std::array of_y{Range{0, cut}, Range{cut, problem.y.dim(axis)}};
  std::array of_x{covered_by(problem, axis, of_y[0]), covered_by(problem, axis, of_y[1])};
  of_x[0].begin = 0;
  if (problem.pass == Pass::kDataGradient && axis != 0) {
    // Here the halves of x must not overlap, so y gets the halo.
    of_x[0].end = of_x[1].begin;
    of_x[1].end = x_end;
    const int64_t halo = (problem.reach(axis - 2) - 1) / problem.stride[axis - 2];
    of_y[1].begin = std::max<int64_t>(cut - halo, 0);
  }
  // A half would lie wholly in the padding.
  if (of_x[0].end <= 0 || of_x[1].begin < 0 || of_x[1].begin >= x_end) return {};
  for (Range& range : of_x) range.end = std::min(range.end, x_end);
  return {convolution_slab(whole, axis, of_x[0], of_y[0]),
          convolution_slab(whole, axis, of_x[1], of_y[1])};
}

std::vector<Slab> halves_of(const Slab& whole, const Convolution& problem) {
  if (problem.has_totals(problem.result()) || problem.expression.uses_coordinates() ||
      problem.prologue.uses_coordinates() ||
      (problem.pass == Pass::kFilterGradient && problem.has_epilogue())) {
    return {};
  }
  if (problem.y.dim(0) > 1) return cut_at(whole, problem, 0, problem.y.dim(0) / 2);
  for (int axis = 2; axis < problem.y.rank(); ++axis) {
    int64_t cut = problem.y.dim(axis) / 2;
    if (cut < ceil_div(problem.reach(axis - 2), problem.stride[axis - 2])) continue;
    // A channels-first y then keeps its alignment.
    if (axis == problem.y.rank() - 1 && cut > kFullAlignment) cut -= cut % kFullAlignment;
    if (auto halves = cut_at(whole, problem, axis, cut); !halves.empty()) return halves;
  }
  return {};
}

constexpr int kSamples = 0, kHeads = 1, kQueries = 2;

Slab attention_slab(Slab slab, int axis, Range range) {
  using enum Attention::Operand;
  auto& problem = std::get<Attention>(slab.problem);
  const int64_t extent = problem.q.dim(axis);
  // The arrays have entries for samples or for heads.
  for (int operand = kBlockMask + 1; operand < kFirstOffsets + Attention::kRaggedOperands;
       ++operand) {
    Tensor array = problem.array(operand);
    Cutter(slab, axis).narrow(operand, array, range);
  }
  for (int index = 0; index <= kBlockMask; ++index) {
    const auto operand = static_cast<Attention::Operand>(index);
    Tensor& tensor = problem.tensor(operand);
    if (!tensor.present() || (axis == kQueries && (operand == kK || operand == kV))) continue;
    // Several query heads may share one head of the keys.
    const int64_t group = extent / tensor.dim(axis);
    Range own{range.begin / group, range.end / group};
    // Its offsets move instead.
    if (axis == kSamples && problem.is_ragged(operand)) own = {0, own.size()};
    Cutter(slab, axis).narrow(operand, tensor, own);
  }
  return slab;
}

// The multiple at which the axis may be cut, or 0.
int64_t unit_of(const Attention& problem, int axis) {
  // A drawn mask depends on the numbers of the sample, the head and the query.
  if (problem.draws_mask() || problem.is_paged()) return 0;
  if (problem.dbias.present() && problem.dbias.dim(axis) == 1) return 0;
  if (axis == kSamples) return 1;
  if (axis == kHeads) {
    const auto group = [&](const Tensor& keys) {
      // One head that all share can serve both halves, unless it has a gradient.
      return keys.dim(1) == 1 && !problem.is_backward() ? 1 : problem.heads() / keys.dim(1);
    };
    return std::lcm(group(problem.k), group(problem.v));
  }
  const bool numbers_queries = problem.has_band() || problem.has_query_lengths ||
                               problem.has_slopes || problem.block_mask.present();
  return problem.is_backward() || numbers_queries ? 0 : 1;
}

std::vector<Slab> halves_of(const Slab& whole, const Attention& problem) {
  for (const int axis : {kSamples, kHeads, kQueries}) {
    const int64_t extent = problem.q.dim(axis), unit = unit_of(problem, axis);
    if (unit == 0 || extent < 2 * unit) continue;
    const int64_t cut = extent / unit / 2 * unit;
    return {attention_slab(whole, axis, {0, cut}), attention_slab(whole, axis, {cut, extent})};
  }
  return {};
}

}  // namespace

std::vector<Slab> halves_of(const Slab& whole) {
  if (const auto* problem = kind_if<Convolution>(whole.problem)) return halves_of(whole, *problem);
  if (const auto* problem = kind_if<Attention>(whole.problem)) return halves_of(whole, *problem);
  return {};
}

}  // namespace glassdnn
