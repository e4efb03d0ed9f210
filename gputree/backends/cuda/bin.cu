// Float cells to one-byte codes, in both layouts.
#include "bins.cuh"
#include "float_block.cuh"

constexpr int kThreads = 512;
constexpr int kGroup = 16;  // features per block: the doubles that shared memory serves at once
constexpr int kGroupWords = kGroup / kFeaturesPerWord;
constexpr int kTileRows = 256;
constexpr int kRowsPerThread = kTileRows * kGroup / kThreads;

// Block (g, b) takes group g of the features, in every gridDim.y-th tile of rows.
// `edges` is (features, kBins), ascending, and the last of a feature lies below no value.
extern "C" __global__ void __launch_bounds__(kThreads)
    bin(BLOCK_PARAMETERS, int64 n_features, const double* edges, uint8* by_row, int64 row_bytes,
        uint8* by_column, int64 column_bytes, int64 first_row) {
  // Features lie side by side, so that searches in different features never share a bank.
  __shared__ double group_edges[kBins][kGroup];
  __shared__ uint8 codes[kGroup][kTileRows + 4];
  const FloatBlock block = BLOCK;
  const int64 first_feature = int64(blockIdx.x) * kGroup;
  const int own = threadIdx.x % kGroup, own_rows = threadIdx.x / kGroup * kRowsPerThread;
  const int64 feature = min(first_feature + own, n_features - 1);
  const bool is_padding = first_feature + own >= n_features;
  for (int edge = threadIdx.x / kGroup; edge < kBins; edge += kThreads / kGroup)
    group_edges[edge][own] = edges[feature * kBins + edge];

  for (int64 tile = int64(blockIdx.y) * kTileRows; tile < n_rows; tile += gridDim.y * kTileRows) {
    const int tile_rows = min(int64(kTileRows), n_rows - tile);
    double value[kRowsPerThread];
#pragma unroll
    for (int r = 0; r < kRowsPerThread; ++r)
      value[r] = block.at(tile + min(own_rows + r, tile_rows - 1), feature);
    __syncthreads();
#pragma unroll
    for (int r = 0; r < kRowsPerThread; ++r) {
      int below = 0;
#pragma unroll
      for (int step = kBins / 2; step; step /= 2)
        if (group_edges[below + step - 1][own] < value[r]) below += step;
      codes[own][own_rows + r] = is_padding ? 0 : isnan(value[r]) ? kMissingBin : below;
    }
    __syncthreads();

    const int64 out_row = first_row + tile;
    for (int i = threadIdx.x; i < kGroup * kTileRows; i += kThreads) {
      const int member = i / kTileRows, row = i % kTileRows;
      if (row < tile_rows && first_feature + member < n_features)
        by_column[(first_feature + member) * column_bytes + out_row + row] = codes[member][row];
    }
    for (int i = threadIdx.x; i < kGroupWords * kTileRows; i += kThreads) {
      const int member = i % kGroupWords * kFeaturesPerWord, row = i / kGroupWords;
      if (row >= tile_rows || first_feature + member >= n_features) continue;
      uint8* word = by_row + (out_row + row) * row_bytes + first_feature + member;
      *reinterpret_cast<uchar4*>(word) = make_uchar4(
          codes[member][row], codes[member + 1][row], codes[member + 2][row],
          codes[member + 3][row]);
    }
  }
}
