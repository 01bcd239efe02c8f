// A librocblas for hip_on_cpu, which behaves as ROCm 6's source and its users' reports say:
//   It aborts at the first product if rocblas/library, beside it, has no kernel file for the card.
//   A new handle allows atomics, with which the same product gives different bits from call to call.
//   On gfx1200 and gfx1201 it hands products to hipBLASLt without that setting. Here they vary from the fourth on.
// ROCBLAS_ON_CPU_FAULT adds "hang", "wrong" (results), "atomics" (whatever the handle says), or from the fourth product
// on "late-hang" or "late-crash".
// It also has cuBLAS's names for the same product, without faults.

#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>

#include "tools/loadgen/kernel_interface.hpp"

namespace {

namespace kernel = gpuwatt::loadgen::kernel;

enum Status { kSuccess = 0, kInvalidHandle = 1, kNotImplemented = 2, kInvalidSize = 4, kInvalidValue = 11 };
enum Operation { kNone = 111, kTranspose = 112 };
enum Datatype { kFloat = 151, kBfloat16 = 168 };
enum Cublas { kCublasInvalidValue = 7, kCublasNotSupported = 15, kCudaBfloat16 = 14, kCublasCompute32F = 68 };

struct Handle {
  void* workspace = nullptr;
  bool atomics_allowed = true;
  int products = 0;
};

bool has_fault(const std::string& name) {
  const char* const fault = std::getenv("ROCBLAS_ON_CPU_FAULT");
  return fault != nullptr && fault == name;
}

std::string card_architecture() {
  const char* const given = std::getenv("HIP_ON_CPU_DEVICES");
  const std::string devices = given != nullptr ? given : "gfx1201";
  return devices.substr(devices.rfind('=') + 1);
}

void require_kernel_file() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&require_kernel_file), &self);
  const auto folder = std::filesystem::path(self.dli_fname).parent_path() / "rocblas/library";
  const auto architecture = card_architecture();
  if (exists(folder / ("TensileLibrary_lazy_" + architecture + ".dat"))) return;
  std::cerr << "\nrocBLAS error: Cannot read " << (folder / "TensileLibrary.dat").string()
            << ": No such file or directory for GPU arch : " << architecture
            << "\n List of available TensileLibrary Files : \n";
  for (const auto& file : std::filesystem::directory_iterator(folder)) std::cerr << file.path() << "\n";
  std::abort();
}

void act_out_faults(const Handle& handle) {
  const bool late = handle.products > 3;
  while (has_fault("hang") || (late && has_fault("late-hang"))) pause();
  if (late && has_fault("late-crash")) std::raise(SIGSEGV);
}

/// A matrix in column order, as an operation makes it look.
struct Operand {
  const unsigned short* values;
  long stride;
  Operation operation;

  float at(int row, int column) const {
    return kernel::low_value(values[operation == kNone ? row + column * stride : column + row * stride]);
  }
  bool holds(int rows, int columns) const { return stride >= (operation == kNone ? rows : columns); }
};

float dot_product(const Operand& a, int row, const Operand& b, int column, int terms) {
  float sum = 0;
  for (int i = 0; i < terms; ++i) sum += a.at(row, i) * b.at(i, column);
  return sum;
}

void multiply(int m, int n, int k, float alpha, const Operand& a, const Operand& b, float beta, const Operand& c,
              unsigned short* d, long ldd) {
  for (int j = 0; j < n; ++j) {
    for (int i = 0; i < m; ++i) {
      d[i + j * ldd] = kernel::to_bfloat16(alpha * dot_product(a, i, b, j, k) + (beta == 0 ? 0 : beta * c.at(i, j)));
    }
  }
}

}  // namespace

extern "C" {

Status rocblas_create_handle(Handle** handle) {
  static Handle only;  // A process makes one and never destroys it, which must not count as a leak.
  only = {};
  *handle = &only;
  return kSuccess;
}

Status rocblas_set_atomics_mode(Handle* handle, int mode) {
  handle->atomics_allowed = mode == 1;
  return kSuccess;
}

/// D = alpha op(A) op(B) + beta C
Status rocblas_gemm_ex(Handle* handle, Operation trans_a, Operation trans_b, int m, int n, int k, const float* alpha,
                       const unsigned short* a, Datatype a_type, int lda, const unsigned short* b, Datatype b_type,
                       int ldb, const float* beta, const unsigned short* c, Datatype c_type, int ldc, unsigned short* d,
                       Datatype d_type, int ldd, Datatype compute_type, int algo, int /*solution_index*/,
                       unsigned /*flags*/) {
  if (handle == nullptr) return kInvalidHandle;
  const Operand left{a, lda, trans_a};
  const Operand right{b, ldb, trans_b};
  const Operand added{c, ldc, kNone};
  const auto known = [](Operation operation) { return operation == kNone || operation == kTranspose; };
  if (!known(trans_a) || !known(trans_b) || algo != 0) return kInvalidValue;
  if (!left.holds(m, k) || !right.holds(k, n) || ldc < m || ldd < m) return kInvalidSize;
  for (const auto type : {a_type, b_type, c_type, d_type}) {
    if (type != kBfloat16 || compute_type != kFloat) return kNotImplemented;
  }
  if (++handle->products == 1) require_kernel_file();
  act_out_faults(*handle);

  multiply(m, n, has_fault("wrong") ? k / 2 : k, *alpha, left, right, *beta, added, d, ldd);
  const bool by_hipblaslt = card_architecture().starts_with("gfx120") && handle->products > 3;
  if (handle->atomics_allowed || by_hipblaslt || has_fault("atomics")) d[handle->products % m] ^= 1;
  return kSuccess;
}

int cublasCreate_v2(Handle** handle) {
  return rocblas_create_handle(handle);
}

int cublasSetMathMode(Handle* /*handle*/, int mode) {
  return (mode & ~16) <= 3 ? 0 : kCublasInvalidValue;
}

int cublasSetWorkspace_v2(Handle* handle, void* workspace, std::size_t /*bytes*/) {
  handle->workspace = workspace;
  return workspace != nullptr ? 0 : kCublasInvalidValue;
}

/// C = alpha op(A) op(B) + beta C
int cublasGemmEx(Handle* /*handle*/, int trans_a, int trans_b, int m, int n, int k, const float* alpha,
                 const unsigned short* a, int a_type, int lda, const unsigned short* b, int b_type, int ldb,
                 const float* beta, unsigned short* c, int c_type, int ldc, int compute_type, int algo) {
  const Operand left{a, lda, trans_a == 0 ? kNone : kTranspose};
  const Operand right{b, ldb, trans_b == 0 ? kNone : kTranspose};
  if (trans_a > 2 || trans_b > 2 || !left.holds(m, k) || !right.holds(k, n) || ldc < m) return kCublasInvalidValue;
  for (const int type : {a_type, b_type, c_type}) {
    if (type != kCudaBfloat16 || compute_type != kCublasCompute32F || algo > 115) return kCublasNotSupported;
  }
  multiply(m, n, k, *alpha, left, right, *beta, {c, ldc, kNone}, c, ldc);
  return 0;
}

}  // extern "C"
