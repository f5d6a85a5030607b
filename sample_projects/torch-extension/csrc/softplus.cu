#include <cuda_runtime.h>

__global__ void softplus(const float *in, float *out, long count) {
  long stride = static_cast<long>(gridDim.x) * blockDim.x;
  for (long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += stride) {
    float x = in[i];
    out[i] = fmaxf(x, 0.0f) + log1pf(expf(-fabsf(x)));
  }
}

// Returns the launch's error message, or null.
const char *launch_softplus(const float *in, float *out, long count, void *stream) {
  softplus<<<1024, 256, 0, static_cast<cudaStream_t>(stream)>>>(in, out, count);
  cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
