// Both libraries take matrices in column order, so they are asked for transpose(out) = b x transpose(a).

#include "tools/loadgen/blas.hpp"

#include <fmt/format.h>

#include "tools/loadgen/locations.hpp"

namespace gpuwatt::loadgen {
namespace {

using BlasHandle = void*;

constexpr float kAlpha = 1;
constexpr float kBeta = 0;

Status check_blas(int status, std::string_view call) {
  if (status == 0) return {};
  return Error{Fault::driver, fmt::format("{} failed with status {}", call, status)};
}

/// Makes a handle, and gives it one setting.
Result<BlasHandle> open_handle(Binder& bind, const char* create_name, const char* set_name, int setting) {
  int (*create)(BlasHandle*) = nullptr;
  int (*set)(BlasHandle, int) = nullptr;
  bind(create_name, create);
  bind(set_name, set);
  BlasHandle handle = nullptr;
  auto status = bind.status();
  if (status) status = check_blas(create(&handle), create_name);
  if (status) status = check_blas(set(handle, setting), set_name);
  if (!status) return status.error();
  return handle;
}

Result<Blas> bind_rocblas(const SharedLibrary& library) {
  // From rocblas-types.h.
  constexpr int kNone = 111;
  constexpr int kTranspose = 112;
  constexpr int kFloat = 151;
  constexpr int kBfloat16 = 168;
  constexpr int kStandardAlgorithm = 0;
  constexpr int kAtomicsNotAllowed = 0;  // They are allowed before ROCm 7, and make the order of the sums vary.

  int (*gemm)(BlasHandle, int transpose_a, int transpose_b, int m, int n, int k, const float* alpha, DeviceAddress a,
              int a_type, int lda, DeviceAddress b, int b_type, int ldb, const float* beta, DeviceAddress c, int c_type,
              int ldc, DeviceAddress d, int d_type, int ldd, int sum_type, int algorithm, int solution,
              unsigned flags) = nullptr;
  Binder bind(library);
  bind("rocblas_gemm_ex", gemm);
  const auto handle = open_handle(bind, "rocblas_create_handle", "rocblas_set_atomics_mode", kAtomicsNotAllowed);
  if (!handle) return handle.error();
  const auto queue = [gemm, handle = *handle](const Product& p) {
    return check_blas(gemm(handle, kTranspose, kNone, p.columns, p.rows, p.depth, &kAlpha, p.b, kBfloat16, p.depth, p.a,
                           kBfloat16, p.depth, &kBeta, p.out, kBfloat16, p.columns, p.out, kBfloat16, p.columns, kFloat,
                           kStandardAlgorithm, 0, 0),
                      "rocblas_gemm_ex");
  };
  return Blas{"rocblas", library.path(), queue};
}

/// The call, its types and its workspace are those of PyTorch's matmul, so that cuBLAS picks the same kernel.
Result<Blas> bind_cublas(const SharedLibrary& library, const Runtime& runtime) {
  constexpr std::size_t kWorkspaceBytes = std::size_t{32} << 20;
  // From cublas_api.h and library_types.h.
  constexpr int kNone = 0;
  constexpr int kTranspose = 1;
  constexpr int kBfloat16 = 14;
  constexpr int kComputeFloat = 68;
  constexpr int kDefaultTensorAlgorithm = 99;
  constexpr int kNoReducedPrecisionSums = 16;  // Partial sums in bfloat16 would fail the comparison with the CPU.

  int (*gemm)(BlasHandle, int transpose_a, int transpose_b, int m, int n, int k, const float* alpha, DeviceAddress a,
              int a_type, int lda, DeviceAddress b, int b_type, int ldb, const float* beta, DeviceAddress c, int c_type,
              int ldc, int sum_type, int algorithm) = nullptr;
  int (*set_workspace)(BlasHandle, DeviceAddress, std::size_t bytes) = nullptr;
  Binder bind(library);
  bind("cublasGemmEx", gemm);
  bind("cublasSetWorkspace_v2", set_workspace);
  const auto handle = open_handle(bind, "cublasCreate_v2", "cublasSetMathMode", kNoReducedPrecisionSums);
  if (!handle) return handle.error();
  DeviceAddress workspace = 0;
  auto status = runtime.check(runtime.calls.allocate(&workspace, kWorkspaceBytes), "allocate cuBLAS's workspace");
  if (status) status = check_blas(set_workspace(*handle, workspace, kWorkspaceBytes), "cublasSetWorkspace_v2");
  if (!status) return status.error();
  const auto queue = [gemm, handle = *handle](const Product& p) {
    return check_blas(
        gemm(handle, kTranspose, kNone, p.columns, p.rows, p.depth, &kAlpha, p.b, kBfloat16, p.depth, p.a, kBfloat16,
             p.depth, &kBeta, p.out, kBfloat16, p.columns, kComputeFloat, kDefaultTensorAlgorithm),
        "cublasGemmEx");
  };
  return Blas{"cublas", library.path(), queue};
}

}  // namespace

Result<Blas> Blas::open(const Runtime& runtime) {
  const bool hip = runtime.name == "HIP";
  // LD_LIBRARY_PATH could otherwise pair a wheel's cuBLAS with the cuBLASLt of another release.
  if (!hip && !runtime.blas_candidates.empty()) preload_beside(runtime.blas_candidates.front(), "libcublasLt.so");
  const auto library = SharedLibrary::open(runtime.blas_candidates);
  if (library) return hip ? bind_rocblas(*library) : bind_cublas(*library, runtime);
  if (library.error().fault != Fault::not_found) return library.error();
  return Error{Fault::not_found,
               fmt::format("found no {}; name a Python environment that has PyTorch with --python",
                           hip ? "librocblas that belongs with " + runtime.path : "libcublas for this driver")};
}

}  // namespace gpuwatt::loadgen
