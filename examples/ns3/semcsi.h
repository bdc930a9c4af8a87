// SPDX-License-Identifier: MIT
// The semcsi services from C++17. It needs libcurl (-lcurl), and nothing of ns-3.
#pragma once
#include <curl/curl.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <complex>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace semcsi {

using Values = std::vector<std::complex<float>>;  // an array in C order: the last axis runs fastest

constexpr size_t kMaxRank = 4;

inline std::string Variable(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value && *value ? value : fallback;
}

inline std::string UeUrl() { return Variable("SEMCSI_UE_URL", "http://127.0.0.1:8001"); }
inline std::string GnbUrl() { return Variable("SEMCSI_GNB_URL", "http://127.0.0.1:8002"); }

// One service, over a connection that stays open. It sends the key in SEMCSI_API_KEY, if any.
// Every failure is a std::runtime_error with the service's URL and its message.
class Service {
 public:
  explicit Service(const std::string& url) : url_(url.substr(0, url.find_last_not_of('/') + 1)) {}

  // Send an array, and get the JSON reply.
  std::string Post(const std::string& path, const Values& array) {
    const std::string_view bytes(reinterpret_cast<const char*>(array.data()), array.size() * sizeof array[0]);
    return Exchange(path, bytes, "Content-Type: application/octet-stream");
  }

  // Send JSON, and get the JSON reply.
  std::string Post(const std::string& path, const std::string& json) {
    return Exchange(path, json, "Accept: application/json");
  }

  // Send JSON, and get an array of `size` entries.
  Values Fetch(const std::string& path, const std::string& json, size_t size) {
    const std::string bytes = Exchange(path, json, "Accept: application/octet-stream");
    Values array(size);
    if (bytes.size() != size * sizeof array[0])
      Fail("it sent " + std::to_string(bytes.size()) + " bytes for " + std::to_string(size) + " entries");
    std::memcpy(array.data(), bytes.data(), bytes.size());
    return array;
  }

 private:
  static constexpr long kOk = 200, kOverloaded = 503, kTimeoutSeconds = 30;
  static constexpr int kRetries = 4;

  std::string Exchange(const std::string& path, std::string_view body, const char* header) {
    const auto headers = Headers(header);
    std::string reply;
    Set(CURLOPT_URL, (url_ + path).c_str());
    Set(CURLOPT_PROXY, "");  // ignore the proxy variables, as semcsi.Client does
    Set(CURLOPT_HTTPHEADER, headers.get());
    Set(CURLOPT_POSTFIELDS, body.data());
    Set(CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
    Set(CURLOPT_TIMEOUT, kTimeoutSeconds);
    Set(CURLOPT_WRITEDATA, &reply);
    Set(CURLOPT_WRITEFUNCTION, &Append);
    for (int retries = 0;; ++retries) {
      reply.clear();
      const CURLcode result = curl_easy_perform(curl_.get());
      if (result != CURLE_OK) Fail(curl_easy_strerror(result));
      long status = 0;
      curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
      if (status == kOk) return reply;
      // Many runs may share a service. One that is only busy says when to come back.
      curl_off_t seconds = 0;
      curl_easy_getinfo(curl_.get(), CURLINFO_RETRY_AFTER, &seconds);
      const bool busy = status == kOverloaded && seconds > 0 && seconds <= kTimeoutSeconds;
      if (!busy || retries == kRetries) Fail("status " + std::to_string(status) + ", " + reply);
      std::this_thread::sleep_for(std::chrono::seconds(seconds));
    }
  }

  static std::shared_ptr<curl_slist> Headers(const char* header) {
    curl_slist* headers = curl_slist_append(nullptr, header);
    headers = curl_slist_append(headers, "Expect:");  // or a large body costs a round trip more
    if (const std::string key = Variable("SEMCSI_API_KEY", ""); !key.empty())
      headers = curl_slist_append(headers, ("Authorization: Bearer " + key).c_str());
    return {headers, curl_slist_free_all};
  }

  static size_t Append(char* data, size_t, size_t size, void* reply) {
    static_cast<std::string*>(reply)->append(data, size);
    return size;
  }

  template <typename Value>
  void Set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  [[noreturn]] void Fail(const std::string& message) const {
    throw std::runtime_error("semcsi at " + url_ + ": " + message);
  }

  std::string url_;
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

// An integer field of the reply for one sample. Those of nested objects are passed over, since a
// report's `config` has a `bits` and a `rank` of its own.
inline int Integer(const std::string& json, const std::string& name) {
  const std::string key = '"' + name + "\":";
  int depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < json.size(); ++at) {
    if (!quoted && depth == 1 && json.compare(at, key.size(), key) == 0)
      return std::stoi(json.substr(at + key.size()));
    if (json[at] == '\\') ++at;  // an escaped quote does not end its string
    else if (json[at] == '"') quoted = !quoted;
    else if (!quoted && json[at] == '{') ++depth;
    else if (!quoted && json[at] == '}') --depth;
  }
  throw std::runtime_error("semcsi's reply has no " + name + ": " + json);
}

// The scheme and its settings. A zero is not sent, and so leaves the scheme's default.
struct Scheme {
  std::string name = "paths";
  size_t bits = 0;  // the budget, with the rank's bits
  size_t combination = 0;
  size_t precoders_per_cqi = 1;
  std::string settings;  // any other fields of ReportConfig, as "name=value&name=value"
};

// The UE's antennas, the gNB's ports in 3gpp order, and the band.
struct Link {
  size_t rx, columns, rows, polarisations, tones;
  size_t cqi_subband;  // tones in one CQI subband; the first starts at tone 0
  size_t rank_limit = kMaxRank;

  size_t Ports() const { return columns * rows * polarisations; }
  size_t MaxRank() const { return std::min({rx, Ports(), rank_limit, kMaxRank}); }

  // The rank indicator's width, ceil(log2(ranks)), from TS 38.212 §6.3.1.1.2.
  size_t RankBits() const { return static_cast<size_t>(std::ceil(std::log2(MaxRank()))); }
};

// What the UE would report if it chose one rank.
struct Candidate {
  size_t bits;       // the PMI's and the rank's, but not the CQI's
  Values precoders;  // [tone][port][layer], with a total power of 1 on each tone
};

// Reports for a simulator whose own link adaptation chooses the rank.
class Client {
 public:
  Client(const std::string& ue_url, const std::string& gnb_url) : ue_(ue_url), gnb_(gnb_url) {}

  // `channel` is [rx][port][tone], whitened so that noise and interference have a power of 1 on
  // each UE antenna. A tone that was not measured is zero.
  Candidate Report(const Values& channel, const Link& link, const Scheme& scheme, size_t rank) {
    if (!scheme.precoders_per_cqi || link.cqi_subband % scheme.precoders_per_cqi)
      throw std::runtime_error("a subband of " + std::to_string(link.cqi_subband) + " tones cannot have " +
                               std::to_string(scheme.precoders_per_cqi) + " precoders");
    if (scheme.bits && scheme.bits <= link.RankBits())
      throw std::runtime_error("the rank alone takes all " + std::to_string(scheme.bits) + " bits");
    const size_t subband = link.cqi_subband / scheme.precoders_per_cqi;
    const std::string report = ue_.Post("/v1/report?" + Query(link, scheme, subband, rank), channel);

    const size_t entries = link.Ports() * rank, subbands = (link.tones + subband - 1) / subband;
    const Values by_subband = gnb_.Fetch("/v1/precoders", report, subbands * entries);
    // Where a higher rank is allowed, eType II's count of coefficients takes a bit more than in a
    // report that is fixed at rank 1 (TS 38.212 Table 6.3.2.1.2-8).
    const bool wider_count = scheme.name == "etype2" && rank == 1 && link.MaxRank() > 1;
    Candidate candidate{Integer(report, "bits") + link.RankBits() + wider_count, Values(link.tones * entries)};
    for (size_t tone = 0; tone < link.tones; ++tone)
      std::copy_n(&by_subband[tone / subband * entries], entries, &candidate.precoders[tone * entries]);
    return candidate;
  }

 private:
  static std::string Query(const Link& link, const Scheme& scheme, size_t subband, size_t rank) {
    using std::to_string;
    std::string query = "shape=" + to_string(link.rx) + "," + to_string(link.Ports()) + "," + to_string(link.tones);
    const auto add = [&query](const std::string& name, size_t value) { query += "&" + name + "=" + to_string(value); };
    query += "&layout=3gpp&scheme=" + scheme.name;
    add("noise_power", 1);
    add("columns", link.columns);
    add("rows", link.rows);
    add("polarisations", link.polarisations);
    add("tones", link.tones);
    add("subband", subband);
    add("first_subband", link.cqi_subband);  // stated, so that `settings` cannot move the subbands
    add("precoders_per_cqi", scheme.precoders_per_cqi);
    add("rank", rank);
    if (scheme.bits) add("bits", scheme.bits - link.RankBits());
    if (scheme.combination) add("combination", scheme.combination);
    return scheme.settings.empty() ? query : query + "&" + scheme.settings;
  }

  Service ue_, gnb_;
};

}  // namespace semcsi
