// Uses each of Eigen's operations that matlower/eigen.h takes, and prints the
// results. SIDE names this build, and OTHER the one that it may be linked with.
//
// A line has a name, a tolerance, and the elements.

// The header comes first on the command line, and must leave this its effect.
#define EIGEN_INITIALIZE_MATRICES_BY_ZERO
#define EIGEN_RUNTIME_NO_MALLOC

#include <Eigen/Dense>
#include <cstdio>
#include <limits>
#include <string>

#ifdef MATLOWER_EIGEN_VALUES_H_
namespace ours = matlower::eigen;
static_assert(ours::kDynamic == Eigen::Dynamic && ours::kColMajor == Eigen::ColMajor &&
                  ours::kRowMajor == Eigen::RowMajor && ours::kDontAlign == Eigen::DontAlign &&
                  ours::kDirectAccessBit == Eigen::DirectAccessBit && ours::kLower == Eigen::Lower &&
                  ours::kUpper == Eigen::Upper && ours::kUnitDiag == Eigen::UnitDiag &&
                  ours::kOnTheLeft == Eigen::OnTheLeft && ours::kOnTheRight == Eigen::OnTheRight &&
                  ours::kDefaultProduct == Eigen::DefaultProduct && ours::kSuccess == Eigen::Success &&
                  ours::kNumericalIssue == Eigen::NumericalIssue &&
                  ours::kPositiveSemiDef == Eigen::internal::PositiveSemiDef &&
                  ours::kZeroSign == Eigen::internal::ZeroSign,
              "a constant is not Eigen's");
#endif

using Eigen::Lower;
using Eigen::Upper;
template <int kRows, int kCols = kRows>
using Doubles = Eigen::Matrix<double, kRows, kCols>;
using Floats = Eigen::Matrix<float, 9, 9, Eigen::RowMajor>;

// One side makes these, and the other uses them.
struct Decompositions {
  Eigen::LLT<Doubles<6>> llt;
  Eigen::LDLT<Doubles<6>> ldlt;
  Eigen::PartialPivLU<Doubles<6>> lu;
  Eigen::HouseholderQR<Doubles<6>> qr;
  Eigen::SelfAdjointEigenSolver<Doubles<6>> spectrum;
  Eigen::JacobiSVD<Doubles<6>> svd;
  int last = 42;
};

namespace {

std::string group;

__attribute__((noinline)) void Print(const char* name, double tolerance, const double* elements, long count) {
  std::printf("%s: %s\t%g\t", group.c_str(), name, tolerance);
  for (long i = 0; i < count; ++i) std::printf("%.17g ", elements[i]);
  std::puts("");
}

template <class X>
void Show(const char* name, const Eigen::EigenBase<X>& x) {
  using T = typename X::Scalar;
  const Eigen::Matrix<T, X::RowsAtCompileTime, X::ColsAtCompileTime> plain = x.derived();
  double elements[X::RowsAtCompileTime * X::ColsAtCompileTime];
  std::copy_n(plain.data(), plain.size(), elements);
  Print(name, 2000 * std::numeric_limits<T>::epsilon(), elements, plain.size());
}
void Show(const char* name, double x) { Print(name, 1e-11, &x, 1); }
void Show(const char* name, float x) { Show(name, Eigen::Matrix<float, 1, 1>(x)); }
void Show(const char* name, long x) { Show(name, static_cast<double>(x)); }
void Show(const char* name, int x) { Show(name, long{x}); }
#define SHOW(...) Show(#__VA_ARGS__, __VA_ARGS__)
// For an assignment, whose result is `x`.
#define AFTER(x, ...) __VA_ARGS__, Show(#__VA_ARGS__, x)

unsigned state;

__attribute__((noinline)) int Draw() {
  state = state * 1664525 + 1013904223;
  return static_cast<int>(state >> 16) % 2001 - 1000;
}

template <class M>
__attribute__((noinline)) M Random() {
  M m;
  for (int i = 0; i < m.size(); ++i) m.data()[i] = Draw() / 1000.0;
  return m;
}

// A sum of `rank` outer products of small integers, which is exact.
template <class M>
__attribute__((noinline)) M Gram(int rank) {
  M m = M::Zero();
  for (int k = 0; k < rank; ++k) {
    int v[M::RowsAtCompileTime];
    for (int& element : v) element = Draw() % 4;
    for (int i = 0; i < m.rows(); ++i)
      for (int j = 0; j < m.cols(); ++j) m(i, j) += v[i] * v[j];
  }
  return m;
}

template <class M>
M Definite() {
  return Gram<M>(3 * M::RowsAtCompileTime) + M::Identity();
}

Doubles<6> ThroughReferences(const Eigen::Ref<const Doubles<6>>& a, Eigen::Ref<Doubles<6>> b) {
  b = a * b;
  return b.transpose() * a;
}

void Products() {
  group = "products";
  using Square = Doubles<6>;
  const Square a = Random<Square>(), b = Random<Square>();
  const auto rows = Random<Eigen::Matrix<double, 6, 9, Eigen::RowMajor>>();
  auto large = Random<Doubles<12>>();
  auto x = Random<Doubles<12, 1>>();
  Square c;
  SHOW(c);
  SHOW(a * b);
  SHOW(a * rows * rows.transpose());
  SHOW(Square::Identity() - 2 * a * b / 3 + (-a) * (b * 0.5).transpose());
  SHOW(a.lazyProduct(b) + b.lazyProduct(a).transpose());
  SHOW(a.lazyProduct(b).coeff(1, 2));
  SHOW((a * b).trace());
  SHOW((a * b).norm());
  SHOW((a * b).array().square().matrix() * a);
  SHOW(a * b * x.head<6>().asDiagonal());
  SHOW(a.triangularView<Lower>() * (a * b));
  SHOW((x.transpose() * large * x).value());
  SHOW(a.cast<float>() * b.cast<float>());
  SHOW(large.row(3) * large);

  AFTER(c, c = a, c = c * c);
  AFTER(c, c = a - c * b);
  AFTER(c, c += c.transpose() * a);
  AFTER(c, c.noalias() -= a * b);
  AFTER(c, c *= b);
  AFTER(c, c.transpose() = a * c);
  AFTER(c, c.triangularView<Upper>() = a * b);
  AFTER(x, x = large * x);
  AFTER(x, x.transpose() = large.transpose() * x);
  AFTER(large, large.row(2) = x.transpose() * large);
  AFTER(large, large.block<6, 6>(2, 1) = large.block<6, 6>(0, 0) * large.block<6, 6>(3, 4));
  AFTER(large, large.block(1, 1, 6, 6).noalias() += a * b);
  AFTER(large, c = ThroughReferences(large.topLeftCorner<6, 6>(), large.block<6, 6>(4, 5)));
  SHOW(c);

  using Strided = Eigen::Map<Square, 0, Eigen::OuterStride<>>;
  for (const int stride : {0, 1, 6, 11, -7})
    SHOW(Strided(large.data() + 60, Eigen::OuterStride<>(stride)) * a);
  SHOW(Eigen::Map<Square, 0, Eigen::OuterStride<1>>(large.data()) * a);
  SHOW(Eigen::Map<Square, 0, Eigen::InnerStride<2>>(large.data()) * a);
  AFTER(large, Eigen::Map<Square>(large.data() + 1) = a * Eigen::Map<Square>(large.data()));

  Eigen::internal::set_is_malloc_allowed(true);
  Eigen::MatrixXd any = a * b;
  AFTER(Square(any), any = any.topLeftCorner<6, 6>() * a + b);
}

template <class M, int kUpLo>
__attribute__((noinline)) void Cholesky(M a, const M& b) {
  // The other triangle must be neither used nor changed.
  a.template triangularView<kUpLo == Lower ? Eigen::StrictlyUpper : Eigen::StrictlyLower>().setConstant(77);
  Eigen::LLT<M, kUpLo> llt(a);
  SHOW(llt.info());
  SHOW(llt.matrixLLT());
  if (llt.info() == Eigen::Success && llt.rcond() > 1e-4) {
    SHOW(llt.rcond());
    SHOW(llt.solve(b).transpose() * b);
    SHOW(llt.adjoint().solve(b.col(0)));
    SHOW(llt.matrixL().solve(b));
    SHOW(llt.matrixU().template solve<Eigen::OnTheRight>(b));
    M x = b;
    AFTER(x, x = llt.solve(x));
    AFTER(x, llt.solveInPlace(x));
  }
  Eigen::LDLT<M, kUpLo> ldlt;
  SHOW(ldlt.compute(a).info());
  SHOW(ldlt.isPositive() + 2 * ldlt.isNegative());
  SHOW(ldlt.transpositionsP().indices());
  SHOW(ldlt.matrixLDLT());
  SHOW(ldlt.solve(b));
  if (llt.info() == Eigen::Success && llt.rcond() > 1e-4) SHOW(ldlt.rcond());
}

template <class M>
__attribute__((noinline)) void Elimination(const M& a, const M& b, bool is_regular) {
  const Eigen::PartialPivLU<M> lu(a);
  SHOW(lu.permutationP().indices());
  SHOW(lu.matrixLU());
  SHOW(lu.determinant());
  SHOW(a.determinant());
  M x = a;
  x = x.inverse().eval();
  SHOW(int{x.allFinite()});
  if (!is_regular) return;
  SHOW(x);
  SHOW(b * (a + a).inverse());
  SHOW(lu.solve(b));
  AFTER(x, x = lu.transpose().solve(b));
}

template <class M>
__attribute__((noinline)) void Reflections(const M& a) {
  const Eigen::HouseholderQR<M> qr(a);
  SHOW(qr.matrixQR());
  SHOW(qr.hCoeffs());
  SHOW(qr.solve(a.col(0).reverse()));
  SHOW(qr.solve(a.cwiseAbs()));
}

template <class M>
__attribute__((noinline)) void Spectrum(M a) {
  a.template triangularView<Eigen::StrictlyUpper>().setConstant(77);
  Eigen::SelfAdjointEigenSolver<M> solver(a);
  SHOW(solver.info());
  if (solver.info() != Eigen::Success || !a.allFinite()) return;
  const auto& v = solver.eigenvectors();
  SHOW(v * solver.eigenvalues().asDiagonal() * v.transpose());
  SHOW(v * v.transpose());
  SHOW(solver.compute(a, Eigen::EigenvaluesOnly).eigenvalues());
}

template <class M>
__attribute__((noinline)) void Svd(const M& a) {
  constexpr int kSize = Eigen::JacobiSVD<M>::DiagSizeAtCompileTime;
  const Eigen::JacobiSVD<M> svd(a, Eigen::ComputeFullU | Eigen::ComputeFullV);
  SHOW(svd.info());
  if (svd.info() != Eigen::Success) return;
  const auto& u = svd.matrixU();
  const auto& v = svd.matrixV();
  SHOW(u.template leftCols<kSize>() * svd.singularValues().asDiagonal() * v.template leftCols<kSize>().transpose());
  SHOW(u * u.transpose());
  SHOW(v * v.transpose());
  SHOW(long{svd.rank()});
  SHOW(Eigen::JacobiSVD<M>(a).singularValues());
  const Eigen::JacobiSVD<M> right(a, Eigen::ComputeFullV);
  SHOW((a * right.matrixV()).colwise().norm());
}

template <class M, int kUpLo>
void Squares(const std::string& type) {
  const M b = Random<M>(), definite = Definite<M>();
  const M general = Random<M>() + 2 * M::Identity().rowwise().reverse();
  M tied = definite, indefinite = definite, unbounded = definite;
  tied.diagonal().setConstant(500).tail(2).array() += 1;
  indefinite(1, 2) = indefinite(2, 1) = 900;
  unbounded(2, 2) = unbounded(1, 0) = unbounded(0, 1) = std::numeric_limits<float>::quiet_NaN();
  const struct {
    const char* name;
    M matrix;
  } symmetric[] = {{"definite", definite},   {"tied", tied},        {"semidefinite", Gram<M>(1)},
                   {"indefinite", indefinite}, {"negative", -definite}, {"zero", M::Zero()},
                   {"identity", M::Identity()}};
  for (const auto& input : symmetric) {
    group = type + ", " + input.name;
    Cholesky<M, kUpLo>(input.matrix, b);
    Spectrum(input.matrix);
    Svd(input.matrix);
  }
  group = type + ", general";
  Elimination(general, b, true);
  Reflections(general);
  Svd(general);
  group = type + ", singular";
  M singular = general;
  singular.row(0) = singular.row(2);
  Elimination(singular, b, false);
  Elimination(M::Zero().eval(), b, false);
  Svd(singular);
  group = type + ", NaN";
  Spectrum(unbounded);
  Svd(unbounded);
}

void Others() {
  group = "three rows";
  Spectrum(Definite<Doubles<3>>());
  group = "tall";
  const auto tall = Random<Doubles<8, 3>>();
  Reflections(tall);
  Svd(tall);

  // Jacobi's method finds even the smallest of these to many digits.
  group = "graded";
  Doubles<6> graded = Random<Doubles<6>>() + 2 * Doubles<6>::Identity();
  for (int i = 0; i < 6; ++i) graded.col(i) *= std::pow(100.0, i);
  SHOW(Eigen::JacobiSVD<Doubles<6>>(graded).singularValues().array().log().matrix());

  group = "updates";
  Eigen::internal::set_is_malloc_allowed(true);
  const auto v = Random<Doubles<6, 1>>();
  Eigen::LLT<Doubles<6>> llt = Definite<Doubles<6>>().llt();
  Eigen::LLT<Doubles<6>>& updated = llt.rankUpdate(v);
  const Eigen::Solve<Eigen::LLT<Doubles<6>>, Doubles<6, 1>> solution = updated.solve(v);
  SHOW(solution);
  Eigen::LDLT<Doubles<6>> ldlt(Definite<Doubles<6>>());
  SHOW(ldlt.rankUpdate(v, 2).solve(v));
}

}  // namespace

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

void JOIN(Factorize, SIDE)(Decompositions& all, const Doubles<6>& a) {
  all.llt.compute(a);
  all.ldlt.compute(a);
  all.lu.compute(a);
  all.qr.compute(a);
  all.spectrum.compute(a);
  all.svd = decltype(all.svd)(a, Eigen::ComputeFullU | Eigen::ComputeFullV);
}
__attribute__((weak)) void JOIN(Factorize, OTHER)(Decompositions& all, const Doubles<6>& a);

static void UseTheOtherSide() {
  group = "shared";
  Decompositions all;
  const Doubles<6> b = Random<Doubles<6>>();
  (JOIN(Factorize, OTHER) ? JOIN(Factorize, OTHER) : JOIN(Factorize, SIDE))(all, Definite<Doubles<6>>());
  SHOW(long{sizeof all.llt});
  SHOW(long{sizeof all});
  SHOW(all.last);
  SHOW(all.llt.solve(b) * all.llt.rcond());
  SHOW(all.ldlt.solve(b) * all.ldlt.rcond());
  SHOW(all.lu.solve(b) * all.lu.rcond());
  SHOW(all.qr.solve(b));
  SHOW(all.spectrum.operatorSqrt());
  SHOW(all.svd.solve(b));
}

// The first object file's `main` counts.
__attribute__((weak)) int main() {
  Eigen::internal::set_is_malloc_allowed(false);
  Squares<Doubles<6>, Lower>("doubles");
  Squares<Floats, Upper>("row-major floats");
  Others();
  Products();
  UseTheOtherSide();
}
