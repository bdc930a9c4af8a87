// An NR report from C++, with the rank and CQI that semcsi chooses.
//   g++ -std=c++17 examples/report.cpp -lcurl -o report && ./report
#include <cmath>
#include <complex>
#include <iostream>
#include <stdexcept>
#include <string>

#include "ns3/semcsi.h"

constexpr int kColumns = 8, kRows = 2, kPorts = 2 * kColumns * kRows, kRx = 2, kTones = 52;
constexpr int kSubband = 4, kSubbands = kTones / kSubband, kLayers = 4;  // `auto` gives room for 4

int main() try {
  semcsi::Service ue(semcsi::UeUrl()), gnb(semcsi::GnbUrl());

  // [rx][port][tone]: each UE antenna hears one plane wave from one polarisation.
  semcsi::Values channel;
  for (int rx = 0; rx < kRx; ++rx)
    for (int port = 0; port < kPorts; ++port)
      for (int tone = 0; tone < kTones; ++tone) {
        const int polarisation = port / (kColumns * kRows), column = port / kRows % kColumns;
        const double turns = (0.1 + 0.2 * rx) * column + 0.15 * (port % kRows) - 0.02 * tone;
        channel.emplace_back(std::polar(polarisation == rx ? 1e-6 : 0.0, 2 * M_PI * turns));
      }

  const std::string report = ue.Post(
      "/v1/report?shape=2,32,52&columns=8&rows=2&layout=3gpp&tones=52&subband=4"
      "&bits=128&rank=auto&noise_power=1e-12",
      channel);

  // The UE's reply goes to the gNB as it is. The precoders are [subband][port][layer].
  const semcsi::Values w = gnb.Fetch("/v1/precoders", report, kSubbands * kPorts * kLayers);

  double received = 0;
  for (int tone = 0; tone < kTones; ++tone)
    for (int rx = 0; rx < kRx; ++rx)
      for (int layer = 0; layer < kLayers; ++layer) {
        std::complex<double> gain;
        for (int port = 0; port < kPorts; ++port)
          gain += channel[(rx * kPorts + port) * kTones + tone] * w[(tone / kSubband * kPorts + port) * kLayers + layer];
        received += std::norm(gain) / kTones;
      }
  std::cout << "rank " << semcsi::Integer(report, "rank") << "\n"
            << "cqi " << semcsi::Integer(report, "cqi") << "\n"
            << "gain " << 10 * std::log10(received / 1e-12) << " dB\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
