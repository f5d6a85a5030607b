// What every case shares. A line that ends in "cause: LIMITER" is the answer for its kernel;
// where the cause is the launch, the mark is on the kernel's first line.
#pragma once
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <functional>
#include <vector>

constexpr int MEGA = 1 << 20;

bool add_case(const char* name, void (*run)());
// Prints the median time of `launch`, then runs it once more for the profiler.
void measure(const std::function<void()>& launch);
// Device memory that lives until the case ends.
void* device_copy(const void* host, size_t bytes);

#define CASE(kernel)                                           \
  static void run_##kernel();                                  \
  static bool has_##kernel = add_case(#kernel, run_##kernel); \
  static void run_##kernel()

template <class T>
T* zeros(size_t count) {
  return static_cast<T*>(device_copy(nullptr, count * sizeof(T)));
}

template <class T, class Value>
T* filled(size_t count, Value value) {
  std::vector<T> host(count);
  for (size_t i = 0; i < count; i++) host[i] = value(i);
  return static_cast<T*>(device_copy(host.data(), count * sizeof(T)));
}

// One-to-one on the numbers below any power of two, once masked.
inline unsigned shuffled(unsigned i) { return i * 2654435761u + 12345u; }

inline unsigned hashed(unsigned i) {
  i = (i ^ (i >> 16)) * 0x45d9f3bu;
  i = (i ^ (i >> 16)) * 0x45d9f3bu;
  return i ^ (i >> 16);
}

#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS (gridDim.x * blockDim.x)
