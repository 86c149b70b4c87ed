#pragma once

// Part `index` of `parts` nearly equal parts of [0, whole).
struct Range {
  int first, count;

  __device__ static Range part(int whole, int index, int parts) {
    const int each = whole / parts, longer = whole % parts;
    return {index * each + min(index, longer), each + (index < longer)};
  }
};
