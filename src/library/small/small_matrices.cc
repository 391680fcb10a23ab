#include "library/small/small_matrices.h"

#include <algorithm>
#include <bit>

#include "base/cost_model.h"
#include "library/phase.h"
#include "library/simd/kernels.h"

namespace keel::library {
namespace {

constexpr int64_t kLargestOrder = 32;
constexpr int64_t kMostRightHandSides = 64;
// A lone matrix leaves the other lanes idle.
constexpr int64_t kLargestLoneOrder = 8;
constexpr int64_t kWidestVectorBytes = 64;

// Some matrices of a batch, and room for them as [rows, columns, lanes].
template <typename T>
class Lanes {
 public:
  Lanes(const KernelCall& call, int64_t count, Range range)
      : call_(call), count_(count), range_(range), free_(reinterpret_cast<T*>(call.scratch)) {}

  static int64_t size() { return simd::ActiveFloatKernels<T>().lanes; }
  T* Room(int64_t elements) { return std::exchange(free_, free_ + (elements * size())); }

  T* Load(int buffer, const SmallMatrices& shape) {
    const int64_t elements = shape.rows * shape.columns;
    T* block = Room(elements);
    // Subnormals left in idle lanes would be slow.
    if (range_.size() < size()) std::fill_n(block, elements * size(), T{1});
    const T* all = Buffer<T>(call_, buffer);
    if (shape.is_batch_last) {
      simd::ActiveFloatKernels<T>().copy_lanes(all + range_.begin, count_, elements, range_.size(),
                                               block, size());
    } else {
      Transpose()(all + (range_.begin * elements), elements, range_.size(), elements, block,
                  size());
    }
    return block;
  }

  void Store(const T* block, int buffer, const SmallMatrices& shape) const {
    const int64_t elements = shape.rows * shape.columns;
    T* all = Buffer<T>(call_, buffer);
    if (shape.is_batch_last) {
      simd::ActiveFloatKernels<T>().copy_lanes(block, size(), elements, range_.size(),
                                               all + range_.begin, count_);
    } else {
      Transpose()(block, size(), elements, range_.size(), all + (range_.begin * elements),
                  elements);
    }
  }

  void StoreAsIntegers(const T* block, int buffer, const SmallMatrices& shape) const {
    const int64_t matrix_stride = shape.is_batch_last ? 1 : shape.rows;
    const int64_t row_stride = shape.is_batch_last ? count_ : 1;
    int32_t* first = Buffer<int32_t>(call_, buffer) + (range_.begin * matrix_stride);
    for (int64_t row = 0; row < shape.rows; ++row) {
      for (int64_t lane = 0; lane < range_.size(); ++lane)
        first[(lane * matrix_stride) + (row * row_stride)] =
            static_cast<int32_t>(block[(row * size()) + lane]);
    }
  }

 private:
  static simd::TransposeFunction Transpose() {
    return simd::ActiveKernels().transpose[std::countr_zero(sizeof(T))];
  }

  const KernelCall& call_;
  int64_t count_;
  Range range_;
  T* free_;
};

// `run(lanes)` takes room for `elements`, and does about `steps` multiply-adds for each matrix.
template <typename Function>
Routine ForEachVector(SmallBatch batch, int64_t elements, int64_t steps, Function run) {
  const int64_t widest = kWidestVectorBytes / ir::ByteWidth(batch.element);
  const double nanoseconds =
      static_cast<double>((4 * elements) + steps + 100) * cost::kMultiplyVector;
  const Cut vectors = Cut::AmongCores(CeilDiv(batch.count, widest), 2 * nanoseconds);
  const Cut matrices = {batch.count, vectors.step * widest};
  const auto run_chunk = [=]<typename T>(T /*tag*/, const KernelCall& call, Range range) {
    for (int64_t first = range.begin; first < range.end; first += Lanes<T>::size()) {
      Lanes<T> lanes(call, batch.count, range.From(first, Lanes<T>::size()));
      run(lanes);
    }
  };
  return {{MakePhase(
      {.chunks = matrices.count(),
       .scratch_bytes = elements * kWidestVectorBytes,
       .nanoseconds = ToNanoseconds(nanoseconds * static_cast<double>(vectors.total))},
      [=](const KernelCall& call, int64_t chunk) {
        batch.element == ir::ElementType::kF32 ? run_chunk(float{}, call, matrices[chunk])
                                               : run_chunk(double{}, call, matrices[chunk]);
      })}};
}

}  // namespace

bool IsSmall(int64_t count, int64_t order, int64_t right_hand_sides) {
  return order <= std::min(kLargestOrder, kLargestLoneOrder * std::min(count, kLargestOrder)) &&
         right_hand_sides <=
             std::min(kMostRightHandSides, kLargestLoneOrder * std::min(count, kLargestOrder));
}

Routine SmallCholesky(SmallBatch batch, SmallMatrices a, SmallMatrices factor) {
  const int64_t n = a.rows;
  return ForEachVector(batch, (n * n) + 1, n * n * n / 6, [=]<typename T>(Lanes<T>& lanes) {
    T* matrix = lanes.Load(0, a);
    T* status = lanes.Room(1);
    simd::ActiveFloatKernels<T>().factor_cholesky(matrix, n, status);
    lanes.Store(matrix, 1, factor);
    lanes.StoreAsIntegers(status, 2, {});
  });
}

Routine SmallLu(SmallBatch batch, SmallMatrices a, SmallMatrices factors, SmallMatrices pivots) {
  const int64_t n = a.rows;
  return ForEachVector(batch, (n * n) + n + 1, 2 * n * n * n, [=]<typename T>(Lanes<T>& lanes) {
    T* matrix = lanes.Load(0, a);
    T* rows = lanes.Room(n);
    T* status = lanes.Room(1);
    simd::ActiveFloatKernels<T>().factor_lu(matrix, n, rows, status);
    lanes.Store(matrix, 1, factors);
    lanes.StoreAsIntegers(rows, 2, pivots);
    lanes.StoreAsIntegers(status, 3, {});
  });
}

// Every system is a forward substitution from the left, on matrices that are seen transposed or
// back to front.
Routine SmallSolve(SmallBatch batch, SmallMatrices a, SmallMatrices b, SmallMatrices x,
                   TriangularSystem system) {
  const int64_t n = a.rows;
  const int64_t sides = b.rows * b.columns / n;
  const bool flips = system.transposed == system.left_side;
  const int64_t sign = system.lower != flips ? 1 : -1;
  const simd::LaneStrides in_a = {sign * (flips ? 1 : n), sign * (flips ? n : 1)};
  const simd::LaneStrides in_b = {sign * (system.left_side ? sides : 1), system.left_side ? 1 : n};
  const int64_t a_origin = sign > 0 ? 0 : (n * n) - 1;
  const int64_t b_origin = sign > 0 ? 0 : -in_b.row * (n - 1);
  return ForEachVector(
      batch, n * (n + sides), n * (n + 30) * sides / 2, [=]<typename T>(Lanes<T>& lanes) {
        const T* matrix = lanes.Load(0, a);
        T* unknowns = lanes.Load(1, b);
        simd::ActiveFloatKernels<T>().substitute(matrix + (a_origin * lanes.size()), in_a,
                                                 unknowns + (b_origin * lanes.size()), in_b, n,
                                                 sides, system.unit_diagonal);
        lanes.Store(unknowns, 2, x);
      });
}

}  // namespace keel::library
