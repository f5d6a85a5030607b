// Double precision where single would do.
#include <type_traits>

#include "case.cuh"

using Real = std::conditional_t<FIXED, float, double>;

__global__ void double_literals(float* data) {
  float x = data[THREAD];
  for (int k = 0; k < 100; k++) {
    x = x * Real(0.999) + Real(0.001);  // cause: fp64
  }
  data[THREAD] = x;
}
CASE(double_literals) {
  float* data = zeros<float>(4 * MEGA);
  measure([=] { double_literals<<<4 * MEGA / 256, 256>>>(data); });
}

__global__ void double_recurrence(float* data, Real x) {
  Real a = data[THREAD], b = a + 1;
#pragma unroll 32
  for (int k = 0; k < 512; k++) {
    a = a * x + 1, b = b * x + 2;  // cause: fp64
  }
  data[THREAD] = a + b;
}
CASE(double_recurrence) {
  float* data = zeros<float>(4 * MEGA);
  measure([=] { double_recurrence<<<4 * MEGA / 256, 256>>>(data, 0.5); });
}

__global__ void double_library_calls(float* data) {
  Real x = data[THREAD];
  for (int k = 0; k < 16; k++) {
    x = exp(-x) + sqrt(x + 2) / (x + 3);  // cause: fp64
  }
  data[THREAD] = x;
}
CASE(double_library_calls) {
  float* data = zeros<float>(4 * MEGA);
  measure([=] { double_library_calls<<<4 * MEGA / 256, 256>>>(data); });
}
