// Transposes a matrix through shared memory. One line makes it slower than it need be.
#include <cstdio>

constexpr int SIDE = 8192;
constexpr int TILE = 32;
constexpr int ROWS = 8;  // of a tile, moved at once

__global__ void transpose(float* out, const float* in) {
  __shared__ float tile[TILE][TILE];
  int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
  for (int row = 0; row < TILE; row += ROWS)
    tile[threadIdx.y + row][threadIdx.x] = in[(y + row) * SIDE + x];
  __syncthreads();
  x = blockIdx.y * TILE + threadIdx.x, y = blockIdx.x * TILE + threadIdx.y;
  for (int row = 0; row < TILE; row += ROWS)
    out[(y + row) * SIDE + x] = tile[threadIdx.x][threadIdx.y + row];
}

int main() {
  float *in, *out;
  size_t bytes = sizeof(float) * SIDE * SIDE;
  if (cudaMalloc(&in, bytes) || cudaMalloc(&out, bytes)) {
    puts("no GPU: skipped");
    return 0;
  }
  cudaMemset(in, 0, bytes);
  for (int step = 0; step < 2000; step++)
    transpose<<<dim3(SIDE / TILE, SIDE / TILE), dim3(TILE, ROWS)>>>(out, in);
  cudaError_t status = cudaDeviceSynchronize();
  puts(cudaGetErrorString(status));
  return status != cudaSuccess;
}
