// The main loop of GEMMs and convolutions on mma.sync: acc (kRows x kColumns) = A * B, in steps of
// kTileK.
#pragma once

#include "cuda/gemm/prologue/prologue.cuh"
#include "cuda/gemm/sm80/mma_tile.cuh"

// A slice is the K of one mma.sync.
constexpr int kSliceK = 2 * kVectorElements;
constexpr int kSlices = kTileK / kSliceK;
static_assert(kSlices % 2 == 0, "slices alternate between two sets of B's fragments");

enum Side { kLeft, kRight };

// One step's part of A (kLeft) or B (kRight). It keeps the order that it has in global memory.
template <Side kSide, bool kIsKMajor>
struct Operand {
  static constexpr int kExtent = kSide == kLeft ? kRows : kColumns;
  static constexpr int kBlocks = (kSide == kLeft ? kWarpRows : kWarpColumns) / 16;
  // ldmatrix can transpose 16-bit elements only.
  static constexpr bool kIsReadByElement = kIsTf32 && !kIsKMajor;
  using Tile =
      SwizzledTile<kIsKMajor ? kExtent : kTileK, kIsKMajor ? kTileK : kExtent, kIsReadByElement>;
  static constexpr int kCopies = Tile::kPasses * Tile::kPanels;

  // A warp's part of one slice. A block is one fragment of A, or two of B.
  using Fragments = u32[kBlocks][4];

  // Where this lane reads its first block, if the tile lies at `tile`.
  __device__ static u32 lane_address(u32 tile) {
    const int start = kSide == kLeft ? warp_row() : warp_column();
    if constexpr (kIsReadByElement) return tile + Tile::offset(lane() % 4, start + lane() / 4);
    const int across = start + across_to(lane() / 8), k = k_to(lane() / 8);
    return tile + (kIsKMajor ? Tile::offset(across + lane() % 8, k)
                             : Tile::offset(k + lane() % 8, across));
  }

  // `stage` is in bytes, and `address` is the lane's in stage 0.
  __device__ static void load(u32 (&quarters)[4], u32 address, u32 stage, int slice, int block) {
    const int across = kSide == kLeft ? rows_to(2 * block) : columns_to(2 * block);
    const int k = slice * kSliceK;
    if constexpr (kIsKMajor) {
      load_matrices(quarters, Tile::moved(address, across, k) + stage);
    } else if constexpr (!kIsReadByElement) {
      load_matrices<true>(quarters, Tile::moved(address, k, across) + stage);
    } else {
#pragma unroll
      for (int quarter = 0; quarter < 4; ++quarter) {
        quarters[quarter] = load_shared_word(
            Tile::moved(address, k + k_to(quarter), across + across_to(quarter)) + stage);
      }
    }
  }

  __device__ static void load(Fragments& fragments, u32 address, u32 stage, int slice) {
#pragma unroll
    for (int block = 0; block < kBlocks; ++block) {
      load(fragments[block], address, stage, slice, block);
    }
  }

  // A block's four registers are its quarters, in the order in which mma.sync takes them.
  __device__ static int k_to(int quarter) {
    return (kSide == kLeft ? quarter / 2 : quarter % 2) * kVectorElements;
  }
  __device__ static int across_to(int quarter) {
    return (kSide == kLeft ? quarter % 2 : quarter / 2) * 8;
  }
};

// A row or column past the end loads one that exists, and is not stored, so the main loop needs no
// test. They must not all take the last: L2 serves copies of one address in turn.
__device__ inline int existing(int index, int extent) {
  return index < extent ? index : index & (0x7fffffff >> __clz(extent));
}

// Where a vector of an operand comes from. One that is not valid is zero, and is never read.
struct VectorSource {
  const Vector128* address;
  bool valid;
};

// A pipeline of kStages steps in shared memory, and one slice's fragments in registers.
//
// The MMAs lag the fragment loads by one slice, so the tensor cores have work across the one
// barrier of each step. That barrier says that this step has landed, and that every warp has loaded
// the last fragments of the step before, whose stage is then refilled.
//
// `Reader` has the Operand types A and B, and says where this thread's vectors of them come from:
//   Step at(int step), then VectorSource a(Step, int pass, int panel), and b() likewise.
//   Prologue prologue(Step), for those vectors of A, if the kernel has one.
template <class Reader>
class Mainloop {
 public:
  __device__ Mainloop(const Reader& reader, Accumulators& acc) : reader_(reader), acc_(acc) {}

  // Adds `steps` steps, at least 1, to the accumulators. Shared memory is free after one more
  // barrier.
  __device__ void run(int steps) {
#pragma unroll 1
    for (int step = 0; step < kStages; ++step) {
      if (step < steps) {
        const Step copied = reader_.at(step);
#pragma unroll
        for (int part = 0; part < kParts; ++part) start_copies(copied, step * kStageBytes, part);
        finish_copies(step * kStageBytes);
      }
      commit_copies();
    }
    wait_for_copies<kStages - 1>();
    apply_prologue_to_stage();
    __syncthreads();
    A::load(a_, a_address_, stage_, 0);
    B::load(b_[0], b_address_, stage_, 0);
#pragma unroll
    for (int slice = 1; slice < kSlices; ++slice) multiply_before(slice);
#pragma unroll 1
    for (int next = kStages; next < steps; ++next) advance<true>(reader_.at(next));
#pragma unroll 1
    for (int left = min(steps, kStages) - 1; left > 0; --left) advance<false>({});
    multiply_before<false>(kSlices);
  }

 private:
  using A = typename Reader::A;
  using B = typename Reader::B;
  using Step = typename Reader::Step;
  static constexpr u32 kStageBytes = kConfig.stage_bytes();
  static_assert(kStageBytes == A::Tile::kBytes + B::Tile::kBytes);
  // Asynchronous copies are spread over a step's slices. Turing's all start before the first, and
  // wait in registers until after the last.
  static constexpr bool kCopiesAreAsync = __CUDA_ARCH__ >= 800;
  static constexpr int kParts = kCopiesAreAsync ? kSlices : 1;

  // Moves to the next stage, and if kRefills, copies step `next` into the one that it leaves.
  template <bool kRefills>
  __device__ void advance(const Step& next) {
    const u32 freed = stage_;
    stage_ = stage_ == (kStages - 1) * kStageBytes ? 0 : stage_ + kStageBytes;
    wait_for_copies<kStages - 2>();
    apply_prologue_to_stage();
    __syncthreads();
    if (kRefills && !kCopiesAreAsync) start_copies(next, freed, 0);
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) {
      multiply_before(slice);
      // After the fragment loads, which may not pass a copy that is waiting for its address.
      if (kRefills && kCopiesAreAsync) start_copies(next, freed, slice);
    }
    if (kRefills) finish_copies(freed);
    commit_copies();
  }

  __device__ static u32 a_tile(u32 stage) { return shared_address(shared_memory) + stage; }
  __device__ static u32 b_tile(u32 stage) { return a_tile(stage) + A::Tile::kBytes; }

  // Calls visit(copy, pass, panel) for one of the kParts parts of this thread's copies.
  template <class Which, class Visitor>
  __device__ static void for_each_copy(int part, Visitor visit) {
#pragma unroll
    for (int copy = 0; copy < Which::kCopies; ++copy) {
      if (copy * kParts / Which::kCopies != part) continue;
      visit(copy, copy / Which::Tile::kPanels, copy % Which::Tile::kPanels);
    }
  }

  __device__ static void start_copy(u32 destination, VectorSource source, Vector128& held) {
    if constexpr (kCopiesAreAsync) {
      copy_async(destination, source.address, source.valid);
    } else {
      held = source.valid ? *source.address : Vector128{};
    }
  }

  __device__ void start_copies(const Step& step, u32 stage, int part) {
    for_each_copy<A>(part, [&](int copy, int pass, int panel) {
      start_copy(a_tile(stage) + A::Tile::own_offset(pass, panel), reader_.a(step, pass, panel),
                 held_a_[copy]);
    });
    for_each_copy<B>(part, [&](int copy, int pass, int panel) {
      start_copy(b_tile(stage) + B::Tile::own_offset(pass, panel), reader_.b(step, pass, panel),
                 held_b_[copy]);
    });
  }

  __device__ void finish_copies(u32 stage) {
    if constexpr (!kCopiesAreAsync) {
      for_each_copy<A>(0, [&](int copy, int pass, int panel) {
        store_shared(a_tile(stage) + A::Tile::own_offset(pass, panel), held_a_[copy]);
      });
      for_each_copy<B>(0, [&](int copy, int pass, int panel) {
        store_shared(b_tile(stage) + B::Tile::own_offset(pass, panel), held_b_[copy]);
      });
    }
  }

  // A thread rewrites the vectors that it copied itself, so the step's one barrier is enough. Those
  // that are not valid stay zero.
  __device__ void apply_prologue_to_stage() {
    if constexpr (kHasPrologue) {
      static_assert(A::Tile::kPanels == 1, "a thread's vectors must share their channels");
      const Step step = reader_.at(landed_steps_++);
      const Prologue prologue = reader_.prologue(step);
#pragma unroll
      for (int pass = 0; pass < A::Tile::kPasses; ++pass) {
        const u32 own = a_tile(stage_) + A::Tile::own_offset(pass, 0);
        store_shared_vector_if(reader_.a(step, pass, 0).valid, own,
                               prologue(load_shared_vector(own)));
      }
    }
  }

  // Multiplies the slice before `slice`. If kLoads, it loads `slice` meanwhile: B into the other
  // set of registers, and each block of A over the one that has just been used.
  template <bool kLoads = true>
  __device__ void multiply_before(int slice) {
    constexpr int kFragments = kWarpColumns / 8;
    auto& b = b_[(slice + 1) % 2];
    if constexpr (kLoads) B::load(b_[slice % 2], b_address_, stage_, slice);
#pragma unroll
    for (int block = 0; block < B::kBlocks; ++block) round_inputs(b[block]);
#pragma unroll
    for (int row = 0; row < A::kBlocks; ++row) {
      round_inputs(a_[row]);
#pragma unroll
      for (int index = 0; index < kFragments; ++index) {
        // Back and forth, so that each instruction can reuse an operand of the one before.
        const int column = row % 2 == 0 ? index : kFragments - 1 - index;
        const u32* pair = &b[column / 2][column % 2 * 2];
        multiply_add<Element>(acc_[row][column], a_[row], pair[0], pair[1]);
      }
      if constexpr (kLoads) A::load(a_[row], a_address_, stage_, slice, row);
    }
  }

  __device__ static void round_inputs(u32 (&quarters)[4]) {
    if constexpr (kIsTf32) {
#pragma unroll
      for (u32& bits : quarters) bits = round_to_tf32(bits);
    }
  }

  const Reader& reader_;
  Accumulators& acc_;
  const u32 a_address_ = pinned(A::lane_address(a_tile(0)));
  const u32 b_address_ = pinned(B::lane_address(b_tile(0)));
  u32 stage_ = 0;  // In bytes.
  int landed_steps_ = 0;
  typename A::Fragments a_;
  typename B::Fragments b_[2];
  Vector128 held_a_[A::kCopies], held_b_[B::kCopies];
};
