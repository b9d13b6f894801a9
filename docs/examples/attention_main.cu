// Launches the attention kernel from plain C++, and checks it:
//
//   ptoas attention.pto --pto-arch=sm_90 -o attention.cu
//   nvcc -gencode=arch=compute_90a,code=sm_90a attention.cu attention_main.cu

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

extern "C" cudaError_t attention_launch(int blocks, __nv_bfloat16 *q,
                                        __nv_bfloat16 *k, __nv_bfloat16 *v,
                                        __nv_bfloat16 *o, float *ring,
                                        int64_t keys, cudaStream_t stream);

namespace {

constexpr int kQueries = 128, kKeys = 300, kHead = 128, kQueriesPerBlock = 64;
using Matrix = std::vector<__nv_bfloat16>;

void check(cudaError_t error) {
  if (error != cudaSuccess) {
    std::fprintf(stderr, "error: %s\n", cudaGetErrorString(error));
    std::exit(1);
  }
}

Matrix randomMatrix(int rows, std::mt19937 &engine) {
  std::normal_distribution<float> normal;
  Matrix matrix(rows * kHead);
  for (__nv_bfloat16 &element : matrix)
    element = __float2bfloat16(normal(engine));
  return matrix;
}

__nv_bfloat16 *upload(const Matrix &matrix) {
  __nv_bfloat16 *copy = nullptr;
  check(cudaMalloc(&copy, matrix.size() * 2));
  check(cudaMemcpy(copy, matrix.data(), matrix.size() * 2,
                   cudaMemcpyHostToDevice));
  return copy;
}

double relativeError(const Matrix &q, const Matrix &k, const Matrix &v,
                     const Matrix &o) {
  auto at = [](const Matrix &matrix, int row, int col) -> double {
    return __bfloat162float(matrix[row * kHead + col]);
  };
  double error = 0, norm = 0;
  for (int query = 0; query < kQueries; ++query) {
    std::vector<double> sums(kHead);
    double total = 0;
    for (int key = 0; key < kKeys; ++key) {
      double score = 0;
      for (int d = 0; d < kHead; ++d)
        score += at(q, query, d) * at(k, key, d);
      double weight = std::exp(score / std::sqrt(kHead));
      total += weight;
      for (int d = 0; d < kHead; ++d)
        sums[d] += weight * at(v, key, d);
    }
    for (int d = 0; d < kHead; ++d) {
      error += std::pow(at(o, query, d) - sums[d] / total, 2);
      norm += std::pow(sums[d] / total, 2);
    }
  }
  return std::sqrt(error / norm);
}

} // namespace

int main() {
  std::mt19937 engine(0);
  Matrix q = randomMatrix(kQueries, engine), o = randomMatrix(kQueries, engine);
  Matrix k = randomMatrix(kKeys, engine), v = randomMatrix(kKeys, engine);
  __nv_bfloat16 *result = upload(o);
  // Only a3 passes its FIFO through the ring.
  check(attention_launch(kQueries / kQueriesPerBlock, upload(q), upload(k),
                         upload(v), result, /*ring=*/nullptr, kKeys,
                         /*stream=*/nullptr));
  check(cudaMemcpy(o.data(), result, o.size() * 2, cudaMemcpyDeviceToHost));
  double error = relativeError(q, k, v, o);
  std::printf("relative error %.4f\n", error);
  return error < 0.01 ? 0 : 1;
}
