// A bundle's feedback from C++.
//   g++ -std=c++17 examples/feedback.cpp -lcurl -o feedback && ./feedback
#include <cmath>
#include <complex>
#include <iostream>
#include <stdexcept>
#include <string>

#include "ns3/semcsi.h"

constexpr int kSide = 8, kAntennas = kSide * kSide, kPilots = 43;

int main() try {
  semcsi::Service ue(semcsi::UeUrl()), gnb(semcsi::GnbUrl());

  // A plane wave from beam (p, q) = (3, 13). As for ns-3's elements, antenna = column + 8 * row.
  semcsi::Values pilots;  // [antenna][pilot]
  for (int antenna = 0; antenna < kAntennas; ++antenna)
    for (int pilot = 0; pilot < kPilots; ++pilot) {
      const double turns = (3 * (antenna % kSide) + 13 * (antenna / kSide)) / 16.0 - 0.1 * pilot;
      pilots.emplace_back(std::polar(1e-6, 2 * M_PI * turns));
    }

  const std::string feedback = ue.Post("/v1/encode?shape=64,43&layout=deepmimo", pilots);

  // The UE's reply goes to the gNB as it is.
  const int beam = semcsi::Integer(gnb.Post("/v1/beam", feedback), "beam");
  const semcsi::Values csi = gnb.Fetch("/v1/csi", feedback, pilots.size());

  std::complex<double> inner;
  double sent = 0, rebuilt = 0;
  for (size_t i = 0; i < csi.size(); ++i) {
    inner += std::conj(csi[i]) * pilots[i];
    sent += std::norm(pilots[i]);
    rebuilt += std::norm(csi[i]);
  }
  std::cout << "beam " << beam << "\n"
            << "match " << std::norm(inner) / (sent * rebuilt) << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
