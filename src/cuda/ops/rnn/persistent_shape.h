// How a persistent kernel divides a sweep. Shared by host and device code.
#pragma once

#include "cuda/ops/rnn/sweep.h"

namespace glassdnn::cuda::rnn {

constexpr int kPersistentWarps = 8;
constexpr int kPersistentThreads = 32 * kPersistentWarps;

// How the members of a team reach each other.
enum class ExchangeRoute : unsigned char {
  kNone,     // There is one member.
  kCluster,  // They write to each other's shared memory.
  kMailbox,  // They write to the workspace, and poll it in L2.
};

// A team of `members` blocks runs `columns` sequences. Each member owns `units` hidden units, and
// at each step multiplies a matrix of rows() x size_k() weights by a vector for each sequence:
//
//               a row is                     the vector is
//   forward     a gate of an own unit        h of all units
//   backward    an own unit                  the gates' gradients of all units
//   scattering  any unit                     the gates' gradients of the own units
//
// The first two gather the vector from all members. A cluster's backward pass scatters instead: it
// sends each row's partial sum to the row's owner, which is a half or a quarter of the bytes.
//
// A launch has stages, each with teams for the whole batch. They are a layer's directions, unless
// the shape `overlaps`. Then they form a pipeline, a few steps apart: the even ones are layers, and
// each odd one is a relay, which multiplies by the input weights between its two neighbours.
struct PersistentShape {
  static constexpr int kTileRows = 16;
  // K is cut into chunks. A vector is stored as [chunk][column][kChunkBytes].
  static constexpr int kChunkBytes = 64;
  // A fragment is a tile by half a chunk of weights: 16 bytes in each lane.
  static constexpr int kFragmentBytes = 16 * kPersistentThreads;

  int gates, element_bytes;
  bool backward, tensor_cores, overlaps;
  ExchangeRoute route;
  int members;
  int units;  // A multiple of 8.
  int columns;
  int row_warps;  // The warps form a grid of row_warps x k_warps().
  int held;       // Fragments in registers. The others are in shared memory.

  constexpr bool scatters() const { return backward && route == ExchangeRoute::kCluster; }
  constexpr int values_per_unit() const { return backward ? gates : 1; }
  constexpr int sums_per_unit() const { return backward ? 1 : gates; }
  constexpr int rows() const { return (scatters() ? members : 1) * units * sums_per_unit(); }
  constexpr int size_k() const { return (scatters() ? 1 : members) * units * values_per_unit(); }

  // One warp's share of the GEMM.
  constexpr int k_warps() const { return kPersistentWarps / row_warps; }
  constexpr int tiles() const { return pieces(rows(), kTileRows * row_warps); }
  constexpr int chunks() const { return pieces(size_k() * element_bytes, kChunkBytes * k_warps()); }
  constexpr int fragments() const { return 2 * tiles() * chunks(); }
  constexpr int tile_columns() const { return tensor_cores ? 8 : 1; }
  constexpr int column_tiles() const { return pieces(columns, tile_columns()); }

  // A warp holds a window of the vector at a time. If that is all of its share, it finishes a few
  // tiles at a time, which takes fewer registers and spreads out the stores.
  constexpr int window_chunks() const { return largest_divisor(chunks(), 8 / column_tiles()); }
  constexpr int windows() const { return chunks() / window_chunks(); }
  constexpr int open_tiles() const {
    return windows() > 1 ? tiles() : largest_divisor(tiles(), 4 / column_tiles());
  }

  // A thread runs the cells of one unit in every column_stride()-th column.
  constexpr int column_stride() const { return kPersistentThreads / units; }
  constexpr int cells() const { return pieces(columns, column_stride()); }

  // Partial sums are stored as [part][column][sum_pitch()]. The padding avoids bank conflicts.
  constexpr int parts() const { return (scatters() ? members : 1) * k_warps(); }
  constexpr int sum_pitch() const { return (scatters() ? units : rows()) + 4; }
  constexpr int sum_bytes() const { return pieces(parts() * columns * sum_pitch(), 4) * 16; }
  constexpr int vector_bytes() const { return k_warps() * chunks() * columns * kChunkBytes; }

  // Shared memory holds weights, vectors, partial sums, two barriers and the job's index.
  constexpr int vectors_offset() const { return (fragments() - held) * kFragmentBytes; }
  constexpr int sums_offset() const {
    return vectors_offset() + (route == ExchangeRoute::kMailbox ? 0 : 2 * vector_bytes());
  }
  constexpr int barriers_offset() const {
    return sums_offset() + (scatters() ? 2 : 1) * sum_bytes();
  }
  constexpr int job_offset() const { return barriers_offset() + 16; }
  constexpr int shared_bytes() const { return job_offset() + 4; }

  // A mailbox is a ring buffer of vectors. A longer one needs fewer fences.
  constexpr int mailbox_slots() const { return vector_bytes() <= 32768 ? 32 : 16; }
  constexpr int mailbox_bytes() const {
    return route == ExchangeRoute::kMailbox ? mailbox_slots() * vector_bytes() : 0;
  }

  static constexpr int pieces(int whole, int piece) { return (whole + piece - 1) / piece; }
  static constexpr int largest_divisor(int number, int limit) {
    while (limit > 1 && number % limit != 0) --limit;
    return limit > 1 ? limit : 1;
  }
};

// The grid is teams * members x stages.
struct PersistentParameters {
  static constexpr int kMostSweeps = 6;

  Sweep sweeps[kMostSweeps];  // NOLINT(modernize-avoid-c-arrays): layers in the order of the pass.
  Sequences sequences;
  Clip clip;
  void* fragments;  // [stage][member][fragment][thread], 16 bytes each.
  void* mailboxes;  // [stage][team]
  // If layers overlap: the jobs taken, and right after that the rounds that each warp has stored,
  // as [stage][team][member][warp].
  unsigned* counts;
  int handover_period;  // In rounds, a power of two.
  int teams;
  bool saves;  // Whether a forward pass keeps the cells' saved values.
};

}  // namespace glassdnn::cuda::rnn
