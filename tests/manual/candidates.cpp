// What the ns-3 module asks of semcsi.h, without ns-3. It reads a channel from standard input,
// prints each rank's bits, and writes its precoders to a file named by the rank.
#include <fstream>
#include <iostream>

#include "../../examples/ns3/semcsi.h"

int main(int, char** argv) try {
  const auto number = [&argv] { return std::stoul(*++argv); };
  const semcsi::Link link{number(), number(), number(), number(), number(), number(), number()};
  const semcsi::Scheme scheme{*++argv, number(), number(), number(), *++argv};
  semcsi::Values channel(link.rx * link.Ports() * link.tones);
  std::cin.read(reinterpret_cast<char*>(channel.data()), channel.size() * sizeof channel[0]);

  semcsi::Client client(semcsi::UeUrl(), semcsi::GnbUrl());
  for (size_t rank = 1; rank <= link.MaxRank(); ++rank) {
    const auto [bits, precoders] = client.Report(channel, link, scheme, rank);
    std::cout << bits << "\n";
    std::ofstream file(std::to_string(rank), std::ios::binary);
    file.write(reinterpret_cast<const char*>(precoders.data()), precoders.size() * sizeof precoders[0]);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
