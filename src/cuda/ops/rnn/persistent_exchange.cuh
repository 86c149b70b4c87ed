// How values reach the members that multiply them, and partial sums the cells that need them.
//
// A round is one step's exchange. No member can be more than one round ahead of another, since it
// needs something from each in every round. Two buffers therefore suffice wherever members write
// to each other, and nobody has to say when one is free.
#pragma once

#include "cuda/device/pipeline.cuh"
#include "cuda/device/remote.cuh"
#include "cuda/ops/rnn/persistent_gemm.cuh"

constexpr int kVectorBytes = kShape.vector_bytes();
constexpr int kValues = kShape.values_per_unit();

// Where a thread's elements lie in a vector, counting in bytes from `base`.
class VectorPlaces {
 public:
  __device__ explicit VectorPlaces(u32 base)
      : read_(pinned(base + offset(Lane().first_k(0), Lane().vector_column()))) {
    const Seat seat;
    const int first = (kScatters ? 0 : seat.member * kValues * kUnits) + seat.unit;
#pragma unroll
    for (int i = 0; i < kValues; ++i) {
      written_[i] = pinned(base + offset(first + i * kUnits, seat.first_column));
    }
  }

  __device__ u32 of_value(int cell, int i) const {
    return written_[i] + cell * kColumnStride * kChunkBytes;
  }

  // Calls visit(words, offset, exists) for each of the lane's parts of a window. The offset counts
  // from first_read().
  template <class Visit>
  __device__ static void for_window(Window& window, int first_chunk, Visit visit) {
    constexpr bool kWholeChunks = kShape.k_warps() * kChunks * kChunkElements == kSizeK;
    const Lane lane;
#pragma unroll
    for (int i = 0; i < kWindowChunks * kColumnTiles; ++i) {
      const int chunk = first_chunk + i / kColumnTiles, column = i % kColumnTiles * kTileColumns;
      visit(window[i / kColumnTiles][i % kColumnTiles], (chunk * kColumns + column) * kChunkBytes,
            (kWholeChunks || lane.first_k(chunk) < kSizeK) &&
                lane.vector_column() < kColumns - column);
    }
  }
  __device__ u32 first_read() const { return read_; }

 private:
  __device__ static u32 offset(u32 k, u32 column) {
    return (k / kChunkElements * kColumns + column) * kChunkBytes +
           k % kChunkElements * sizeof(Element);
  }

  u32 read_, written_[kValues];
};

// `value` as the GEMM's operand type, with the next lane's if two fit in a word. All lanes call
// this.
__device__ inline u32 word_of(float value) {
  if constexpr (kWordElements == 2) {
    return narrow_pair<Element>(value, __shfl_down_sync(~0u, value, 1));
  } else {
    return TENSOR_CORES ? round_to_tf32(__float_as_uint(value)) : __float_as_uint(value);
  }
}

// The mbarriers that count the bytes of a cluster's remote stores, one for even and one for odd
// rounds.
class Arrivals {
 public:
  __device__ void initialize() const {
    if (threadIdx.x < 2) of(threadIdx.x).initialize(1);
    publish_barriers<kMembers>();
  }
  template <class Data>
  __device__ void store(u32 round, int member, u32 address, Data data) const {
    store_counted(address_in(member, address), data, address_in(member, of(round).address));
  }
  // Bytes may come before they are expected: the phase cannot end without this thread's arrival.
  __device__ void wait_for(int bytes, u32 round) const {
    if (threadIdx.x == kPersistentThreads - 1) of(round).arrive_expecting(bytes);
    of(round).wait(round / 2 % 2);
  }

 private:
  __device__ Barrier of(u32 round) const { return {first_ + round % 2 * Barrier::kBytes}; }

  static constexpr int kOffset = kShape.barriers_offset();
  const u32 first_ = pinned(shared_base() + kOffset);
};

// Vectors in shared memory. In a cluster that gathers, all members write to each.
class SharedVectors {
 public:
  __device__ explicit SharedVectors(char* /*mailbox*/) {}

  // All lanes of a warp call this.
  __device__ void send(u32 round, bool wanted, int cell, int i, float value) const {
    const u32 word = word_of(value), address = places_.of_value(cell, i) + buffer(round);
    if constexpr (kGathers) {
      // The lanes whose values make 16 bytes each take those to different members.
      constexpr int kLanes = 4 * kWordElements;
      const auto nth = [&](int n) { return __shfl_sync(~0u, word, n * kWordElements, kLanes); };
      const uint4 words{nth(0), nth(1), nth(2), nth(3)};
      if (!wanted) return;
#pragma unroll
      for (int first = 0; first < kMembers; first += kLanes) {
        const int member = first + threadIdx.x % kLanes;
        if (first + kLanes <= kMembers || member < kMembers)
          arrivals_.store(round, member, address & ~15u, words);
      }
    } else if (wanted && threadIdx.x % kWordElements == 0) {
      *shared_at<u32>(address) = word;
    }
  }
  __device__ void end_sending(u32 /*round*/) const {}

  __device__ void await(u32 round) const {
    if constexpr (kGathers) {
      arrivals_.wait_for(kSizeK * kColumns * sizeof(Element), round);
    } else {
      __syncthreads();
    }
  }

  __device__ void request(u32 round, Window& window, int first_chunk) const {
    const char* first = shared_at<char>(places_.first_read() + buffer(round));
    places_.for_window(window, first_chunk, [&](uint4& words, int offset, bool exists) {
      words = exists ? *reinterpret_cast<const uint4*>(first + offset) : uint4{};
    });
  }
  // This keeps the compiler from putting each load off until just before its use.
  __device__ void confirm(u32, Window&, int) const { __syncwarp(); }

 private:
  static constexpr bool kGathers = kRoute == ExchangeRoute::kCluster && !kScatters;
  static constexpr int kOffset = kShape.vectors_offset();

  __device__ static u32 buffer(u32 round) { return round % 2 * kVectorBytes; }

  const VectorPlaces places_{shared_base() + kOffset};
  const Arrivals arrivals_;
};

// Vectors in the slots of a team's mailbox. Each word is kEmpty until it is written, so a round
// costs one store and one load, with no flag and no fence between them.
//
// In round r a sender empties its words of round r - 2, which all have read. Senders fence every
// kFenceRounds rounds. Within two such periods the sender has fenced after emptying, a receiving
// block has seen one of its later words, and that block has fenced. Only then does the slot come
// round again.
class MailedVectors {
 public:
  // A NaN in every type. A value with these bits is sent as another NaN.
  static constexpr u32 kEmpty = ~0u;

  __device__ explicit MailedVectors(char* mailbox) : mailbox_(pinned(mailbox)) {}

  __device__ void send(u32 round, bool wanted, int cell, int i, float value) const {
    wanted &= threadIdx.x % kWordElements == 0;
    post_if(wanted, at(round, places_.of_value(cell, i)), min(word_of(value), kEmpty - 1));
  }
  __device__ void end_sending(u32 round) const {
#pragma unroll
    for (int i = 0; i < kCells * kValues; ++i) {
      post_if(Seat().has(i / kValues) && threadIdx.x % kWordElements == 0,
              at(round - 2, places_.of_value(i / kValues, i % kValues)), kEmpty);
    }
    if (round % kFenceRounds == 0) fence_device();
  }

  __device__ void await(u32 /*round*/) const {}

  __device__ void request(u32 round, Window& window, int first_chunk) const {
    const char* first = at(round, places_.first_read());
    places_.for_window(window, first_chunk, [&](uint4& words, int offset, bool exists) {
      words = {};
      poll_if(exists, words, first + offset);
    });
  }
  __device__ void confirm(u32 round, Window& window, int first_chunk) const {
    const char* first = at(round, places_.first_read());
    const auto is_missing = [](const uint4& words) {
      return max(max(words.x, words.y), max(words.z, words.w)) == kEmpty;
    };
    while (true) {
      bool late = false;
      places_.for_window(window, first_chunk,
                         [&](uint4& words, int, bool) { late |= is_missing(words); });
      if (!__any_sync(~0u, late)) return;
      places_.for_window(window, first_chunk, [&](uint4& words, int offset, bool) {
        poll_if(is_missing(words), words, first + offset);
      });
    }
  }

 private:
  static constexpr int kSlots = kShape.mailbox_slots();
  static constexpr int kFenceRounds = (kSlots - 1) / 2;
  static_assert((kSlots & (kSlots - 1)) == 0, "round - 2 may wrap around");

  __device__ char* at(u32 round, u32 offset) const {
    return mailbox_ + (round % kSlots * kVectorBytes + offset);
  }

  char* const mailbox_;
  const VectorPlaces places_{0};
};

// Partial sums, in the shared memory of the member that owns their rows.
class PartialSums {
 public:
  static constexpr int kPerUnit = kShape.sums_per_unit();
  struct alignas(kPerUnit == 4 ? 16 : 4) OfUnit {
    float at[kPerUnit];
  };

  __device__ PartialSums() {
    constexpr int kOffset = kShape.sums_offset(), kWarpsAlongK = kShape.k_warps();
    const Lane lane;
    const Seat seat;
    const u32 base = shared_base() + kOffset;
    const int part = (kScatters ? seat.member * kWarpsAlongK : 0) + lane.k_warp;
    written_ = pinned(base + offset(part, lane.sum_column(), kScatters ? 0 : lane.row(0)));
#pragma unroll
    for (int cell = 0; cell < kCells; ++cell) {
      const int column = seat.has(cell) ? seat.column(cell) : 0;
      read_[cell] = pinned(base + offset(0, column, seat.unit * kPerUnit));
    }
  }

  // Takes what Gemm::multiply() gives.
  __device__ void send(u32 round, int tile, int column, float2 sums) const {
    constexpr bool kWholeTiles = kShape.row_warps * kTiles * kTileRows == kRows;
    const Lane lane;
    const u32 row = lane.row(tile);
    if (lane.sum_column() >= kColumns - column || (!kWholeTiles && row >= kRows)) return;
    if constexpr (kScatters) {
      const u32 address = written_ + buffer(round) + offset(0, column, row % kUnits);
      arrivals_.store(round, row / kUnits, address, sums);
    } else {
      shared_at<float2>(written_)[offset(0, column, tile * kTileRows) / sizeof(float2)] = sums;
    }
  }

  __device__ void await(u32 round) const {
    if constexpr (kScatters) {
      arrivals_.wait_for(kParts * kColumns * kUnits * sizeof(float), round);
    } else {
      __syncthreads();
    }
  }

  // Adds the parts up as a tree, which is quicker than a chain and as fixed in its order.
  template <int kFirst = 0, int kCount = kShape.parts()>
  __device__ OfUnit total(u32 round, int cell) const {
    if constexpr (kCount == 1) {
      const char* first = shared_at<char>(read_[cell] + buffer(round));
      return *reinterpret_cast<const OfUnit*>(first + offset(kFirst, 0, 0));
    } else {
      OfUnit sums = total<kFirst, kCount / 2>(round, cell);
      const OfUnit rest = total<kFirst + kCount / 2, kCount - kCount / 2>(round, cell);
#pragma unroll
      for (int i = 0; i < kPerUnit; ++i) sums.at[i] += rest.at[i];
      return sums;
    }
  }

 private:
  static constexpr int kBytes = kShape.sum_bytes();
  static constexpr int kParts = kShape.parts(), kPitch = kShape.sum_pitch();

  __device__ static u32 buffer(u32 round) { return kScatters ? round % 2 * kBytes : 0; }
  __device__ static u32 offset(u32 part, u32 column, u32 row) {
    return ((part * kColumns + column) * kPitch + row) * sizeof(float);
  }

  u32 written_, read_[kCells];
  const Arrivals arrivals_;
};

// Turns the values of all of a team's cells into each cell's sums.
class Exchange {
 public:
  __device__ Exchange(const PersistentParameters& p, Job job)
      : gemm_(static_cast<const uint4*>(p.fragments) +
              (job.stage * kMembers + Seat().member) * kFragments * kPersistentThreads),
        vectors_(static_cast<char*>(p.mailboxes) +
                 i64(job.stage * p.teams + job.team) * kMailboxBytes) {
    if constexpr (kRoute == ExchangeRoute::kCluster) Arrivals().initialize();
  }
  // A block stays until its stores have reached the others.
  __device__ ~Exchange() {
    if constexpr (kRoute == ExchangeRoute::kCluster) meet_cluster();
  }

  // Warps with cells call this. If `wanted`, it sends value(cell, i) for each of a cell's values.
  template <class Value>
  __device__ void send_if(bool wanted, u32 round, Value value) const {
#pragma unroll
    for (int i = 0; i < kCells * kValues; ++i) {
      const int cell = i / kValues;
      vectors_.send(round, wanted && Seat().has(cell), cell, i % kValues, value(cell, i % kValues));
    }
    vectors_.end_sending(round);
  }

  // All threads call this. It calls meanwhile() while data is on its way to other members.
  template <class Meanwhile>
  __device__ void multiply(u32 round, Meanwhile meanwhile) const {
    if constexpr (!kScatters) meanwhile();
    vectors_.await(round);
    gemm_.multiply(vectors_, round, [&](int tile, int column, float2 pair) {
      sums_.send(round, tile, column, pair);
    });
    if constexpr (kScatters) meanwhile();
    sums_.await(round);
  }

  __device__ PartialSums::OfUnit sums(u32 round, int cell) const {
    return sums_.total(round, cell);
  }

 private:
  static constexpr int kMailboxBytes = kShape.mailbox_bytes();

  const Gemm gemm_;
#if ROUTE == 2  // ExchangeRoute::kMailbox
  const MailedVectors vectors_;
#else
  const SharedVectors vectors_;
#endif
  const PartialSums sums_;
};
