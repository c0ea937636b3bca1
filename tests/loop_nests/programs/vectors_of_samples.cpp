// A projection onto principal components and back, on std::vector and the standard algorithms.
#include <algorithm>
#include <numeric>
#include <vector>

#include "report.h"

class Projector {
 public:
  static constexpr int kSamples = 10, kFeatures = 40, kComponents = 12;

  Projector() : axes_(kComponents * kFeatures), scores_(kSamples * kComponents) {
    fill_f32(axes_.data(), axes_.size() * sizeof(float), -1, 1);
  }

  KERNEL void Smooth(const std::vector<float>& in, std::vector<float>& out) {
    for (int s = 0; s < kSamples; ++s) {
      const auto sample = in.begin() + s * kFeatures;
      for (int c = 0; c < kComponents; ++c)
        scores_[s * kComponents + c] = std::inner_product(sample, sample + kFeatures, &axes_[c * kFeatures], 0.0f);
    }
    std::fill_n(out.begin(), kSamples * kFeatures, 0.0f);
    for (int s = 0; s < kSamples; ++s)
      for (int c = 0; c < kComponents; ++c)
        for (int f = 0; f < kFeatures; ++f) out[s * kFeatures + f] += scores_[s * kComponents + c] * axes_[c * kFeatures + f];
  }

 private:
  std::vector<float> axes_, scores_;
};

static Projector projector;
static std::vector<float> in(Projector::kSamples * Projector::kFeatures), out(in.size());

static void run() { projector.Smooth(in, out); }

int main(int argc, char**) {
  fill_f32(in.data(), in.size() * sizeof(float), -1, 1);
  return report(argc, run, out.data(), out.size() * sizeof(float));
}
