// Shared by host and device code.
//
// Every Hopper attention kernel holds some rows of the score matrix, and streams its columns past
// them. Each side has a "qk" operand, of q's size, and a "v" operand, of v's:
//
//   role                 held     streamed   qk result   v result
//   kOutput              q        k, v                   o
//   kQueryGradient       q, do    k, v       dq
//   kKeyValueGradients   k, v     q, do      dk          dv
//   kKeyGradient         k, v     q, do      dk
//   kValueGradient       k        q, do                  dv
//   kAllGradients        k, v     q, do      dk          dv, and a share of dq
//
// Each result accumulates a tile of weights times the streamed operand of its size.
#pragma once

#include "cuda/device/tensor_map.h"
#include "cuda/ops/attention/common/parameters.h"

namespace glassdnn::cuda::attention::sweep {

enum Role : unsigned char {
  kOutput,
  kQueryGradient,
  kKeyValueGradients,
  kKeyGradient,
  kValueGradient,
  kAllGradients
};

constexpr int kWarpRows = 16;
constexpr int kWarpgroupRows = 64;
constexpr int kPanelElements = 64;  // Shared memory holds each operand in panels of this width.

// kAllGradients only: its stages for the gradients of scores, and for squares of dq in fp32.
constexpr int kGradientStages = 2;
constexpr int kSquareStages = 3;
constexpr int kSumSquareBytes = kWarpgroupRows * kPanelElements * 4;

// What the gradients of scores need to know of two queries. A reference is the log-sum-exp, in the
// unit of hopper_scores.cuh, or infinity where all probabilities are 0.
struct alignas(16) TermPair {
  struct alignas(8) Pair {
    float at[2];  // NOLINT(modernize-avoid-c-arrays)
  };
  Pair references, deltas;
};

// What a kernel is compiled for, apart from types and options.
struct Tiling {
  Role role;
  int qk_size, v_size;  // Multiples of 32.
  int bias_bytes;       // Of an element, or 0.
  int warpgroups;       // Consumers. One more is the producer.
  int columns;          // Of a streamed tile.
  bool holds_in_registers;
  int held_stages, qk_stages, v_stages;

  GLASSDNN_SHARED constexpr bool holds_keys() const { return role >= kKeyValueGradients; }
  // Such a role also holds a v operand, to compute the gradient of the scores.
  GLASSDNN_SHARED constexpr bool has_qk_result() const {
    return role != kOutput && role != kValueGradient;
  }
  GLASSDNN_SHARED constexpr bool has_v_result() const {
    return role != kQueryGradient && role != kKeyGradient;
  }
  GLASSDNN_SHARED constexpr int block_rows() const { return warpgroups * kWarpgroupRows; }
  // kOutput only: how many exponentials a thread computes while its previous GEMM runs. Four
  // warpgroups keep the tensor cores busy without that overlap.
  GLASSDNN_SHARED constexpr int early_powers() const { return warpgroups == 4 ? 0 : 16; }

  GLASSDNN_SHARED constexpr int qk_panels() const {
    return (qk_size + kPanelElements - 1) / kPanelElements;
  }

  GLASSDNN_SHARED static constexpr int tile_bytes(int positions, int size) {
    return positions * ((size + kPanelElements - 1) / kPanelElements) * kPanelElements * 2;
  }
  // Of one warpgroup.
  GLASSDNN_SHARED constexpr int held_stage_bytes() const {
    return tile_bytes(kWarpgroupRows, qk_size) +
           (has_qk_result() ? tile_bytes(kWarpgroupRows, v_size) : 0);
  }
  // Streamed queries come with their row terms, at the end of a stage that is released after the
  // scores have been used.
  GLASSDNN_SHARED constexpr int row_term_room() const { return holds_keys() ? 1024 : 0; }
  GLASSDNN_SHARED constexpr int qk_stage_bytes() const {
    return tile_bytes(columns, qk_size) + (has_v_result() ? 0 : row_term_room());
  }
  GLASSDNN_SHARED constexpr int v_stage_bytes() const {
    return tile_bytes(columns, v_size) + (has_v_result() ? row_term_room() : 0);
  }
  GLASSDNN_SHARED constexpr int gradient_stage_bytes() const {
    return tile_bytes(block_rows(), columns);
  }
  // Of one warp: see hopper_bias.cuh.
  GLASSDNN_SHARED constexpr int bias_lines() const { return holds_keys() ? columns : kWarpRows; }
  GLASSDNN_SHARED constexpr int bias_line_bytes() const {
    return (holds_keys() ? kWarpRows : columns) * bias_bytes + 16;
  }
  GLASSDNN_SHARED constexpr int all_bias_bytes() const {
    return bias_bytes == 0 ? 0 : block_rows() / kWarpRows * bias_lines() * bias_line_bytes();
  }
  GLASSDNN_SHARED constexpr int data_bytes() const {
    return all_bias_bytes() + warpgroups * held_stages * held_stage_bytes() +
           qk_stages * qk_stage_bytes() + v_stages * v_stage_bytes() +
           (role == kAllGradients
                ? kGradientStages * gradient_stage_bytes() + kSquareStages * kSumSquareBytes
                : 0);
  }
};

// TMA reads a tensor as size x positions x heads x batch x 1.
//
// Where lengths vary, it must also zero-fill past each sample's length. The map is then shifted: it
// has kShiftedPositions positions, and a sample is read from the last ones, so that it ends at the
// map's bound. The fifth axis subtracts that shift from the address, through a 64-bit overflow. The
// fourth adds the offset of the sample's end, in units of kShiftElements. (A map whose base lay
// before its tensor would fault.)
constexpr int kShiftedPositions = 1 << 30;
constexpr int kShiftElements = 8;

// The order of the work tiles. A plane is one held head of one sample, and a section is planes that
// share L2. A section runs the longest tile of each plane first, and the shortest last.
struct Schedule {
  int work_tiles;
  int work_tile_rows;  // In the forward pass, this may leave some warpgroups idle.
  Divisor section_planes;
  Divisor tiles;      // Of a plane.
  int absent_planes;  // How many planes the first section lacks.
  Divisor heads;      // Held ones.
};

struct Parameters {
  TensorMap q, k, v;
  TensorMap o, d_o;  // Backward only.
  bool maps_are_shifted;
  AttentionParameters attention;

  Schedule schedule;
  // If not null, blocks take their work tiles from this atomic counter, which starts at 0.
  int* tile_counter;
  int* next_tile_counter;  // If not null, the next kernel's counter, which this one clears.

  // These arrays cover batch x heads x padded_queries. The first backward kernel writes all the
  // terms. kAllGradients has the others: the sums of dq, and a flag for each square.
  int padded_queries;
  TermPair* row_terms;
  void* squares;
  int* flags;
};

}  // namespace glassdnn::cuda::attention::sweep
