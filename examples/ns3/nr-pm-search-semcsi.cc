// SPDX-License-Identifier: MIT
// semcsi's reports in 5G-LENA v4.0. Compile this file into your program, link with -lcurl, and set
// the helper's PmSearchMethod to ns3::NrPmSearchSemcsi. docs/simulators.md has the attributes.
#include <map>
#include <numeric>

#include "ns3/core-module.h"
#include "ns3/nr-pm-search-full.h"
#include "semcsi.h"

namespace ns3 {

NS_LOG_COMPONENT_DEFINE("NrPmSearchSemcsi");

// Takes each rank's precoders from the services. The base class then rates them with the AMC, and
// chooses the rank, MCS and CQI just as it does for its own codebook.
class NrPmSearchSemcsi : public NrPmSearchFull {
 public:
  using ReportCallback = void (*)(uint32_t bits, uint8_t rank);

  static TypeId GetTypeId() {
    using Self = NrPmSearchSemcsi;
    static TypeId id =
        TypeId("ns3::NrPmSearchSemcsi")
            .SetParent<NrPmSearchFull>()
            .AddConstructor<Self>()
            .AddAttribute("Scheme", "paths, etype2, type1, or a scheme that both services were given",
                          StringValue("paths"), MakeStringAccessor(&Self::scheme_), MakeStringChecker())
            .AddAttribute("Bits", "A report's budget with the rank's bits, for a scheme that takes one",
                          UintegerValue(128), MakeUintegerAccessor(&Self::bits_), MakeUintegerChecker<uint32_t>())
            .AddAttribute("Combination", "eType II's paramCombination, from 1 to 8", UintegerValue(0),
                          MakeUintegerAccessor(&Self::combination_), MakeUintegerChecker<uint32_t>())
            .AddAttribute("PrecodersPerCqi", "The standard's R: precoders in each SubbandSize RBs",
                          UintegerValue(1), MakeUintegerAccessor(&Self::precoders_per_cqi_),
                          MakeUintegerChecker<uint32_t>(1, 2))
            .AddAttribute("Settings", "Other fields of the configuration, as name=value&name=value",
                          StringValue(""), MakeStringAccessor(&Self::settings_), MakeStringChecker())
            .AddAttribute("UeUrl", "The UE service", StringValue(semcsi::UeUrl()),
                          MakeStringAccessor(&Self::ue_url_), MakeStringChecker())
            .AddAttribute("GnbUrl", "The gNB service", StringValue(semcsi::GnbUrl()),
                          MakeStringAccessor(&Self::gnb_url_), MakeStringChecker())
            .AddTraceSource("Report", "The gNB gets new precoders: the bits of the PMI and rank, and the rank",
                            MakeTraceSourceAccessor(&Self::report_trace_), "ns3::NrPmSearchSemcsi::ReportCallback");
    return id;
  }

  // The codebooks are in the services, so only the ranks are set up here.
  void InitCodebooks() override {
    link_.rx = m_nRxPorts;
    link_.columns = m_nGnbHPorts;
    link_.rows = m_nGnbVPorts;
    link_.polarisations = m_isGnbDualPol ? 2 : 1;
    link_.rank_limit = m_rankLimit;
    m_ranks.resize(link_.MaxRank());
    std::iota(m_ranks.begin(), m_ranks.end(), 1);
    m_rankParams.resize(link_.MaxRank() + 1);  // indexed by the rank
  }

  PmCqiInfo CreateCqiFeedbackMimo(const NrMimoSignal& signal, PmiUpdate update) override {
    // A report has no subband part that could be sent alone, so either kind of update makes a whole one.
    const bool renew = update.updateWb || update.updateSb || reported_rank_ == 0;
    if (renew) RenewPrecoders(signal.m_covMat.CalcIntfNormChannel(signal.m_chanMat));
    const PmCqiInfo feedback = NrPmSearchFull::CreateCqiFeedbackMimo(signal, PmiUpdate(false, false));

    // Between updates the AMC may turn to another rank, whose precoders the gNB has yet to be told.
    if (renew || feedback.m_rank != reported_rank_) {
      reported_rank_ = feedback.m_rank;
      NS_LOG_INFO("bits " << report_bits_[reported_rank_] << " rank " << +reported_rank_);
      report_trace_(report_bits_[reported_rank_], reported_rank_);
    }
    return feedback;
  }

  // The precoders that are kept here already have a page for each RB.
  NrIntfNormChanMat SubbandUpsampling(const NrIntfNormChanMat& precoders, size_t) const override { return precoders; }

 private:
  void RenewPrecoders(const NrIntfNormChanMat& whitened) try {
    link_.tones = whitened.GetNumPages();
    link_.cqi_subband = m_subbandSize;
    semcsi::Values channel;
    for (size_t rx = 0; rx < link_.rx; ++rx)
      for (size_t port = 0; port < link_.Ports(); ++port)
        for (size_t rb = 0; rb < link_.tones; ++rb) channel.emplace_back(whitened(rx, port, rb));

    const semcsi::Scheme scheme{scheme_, bits_, combination_, precoders_per_cqi_, settings_};
    for (const uint8_t rank : m_ranks) {
      const semcsi::Candidate candidate = SharedClient().Report(channel, link_, scheme, rank);
      report_bits_[rank] = candidate.bits;
      m_rankParams[rank].precParams = Create<PrecMatParams>();
      m_rankParams[rank].precParams->sbPrecMat = AsMatrices(candidate.precoders, rank);
    }
  } catch (const std::exception& error) {
    NS_FATAL_ERROR(error.what());
  }

  // From [RB][port][layer] to a page of ports × layers for each RB.
  ComplexMatrixArray AsMatrices(const semcsi::Values& precoders, size_t rank) const {
    ComplexMatrixArray matrices(link_.Ports(), rank, link_.tones);
    auto entry = precoders.begin();
    for (size_t rb = 0; rb < link_.tones; ++rb)
      for (size_t port = 0; port < link_.Ports(); ++port)
        for (size_t layer = 0; layer < rank; ++layer) matrices(port, layer, rb) = *entry++;
    return matrices;
  }

  // All UEs share the two connections, or a large network would run out of sockets.
  semcsi::Client& SharedClient() const {
    static std::map<std::pair<std::string, std::string>, semcsi::Client> clients;
    return clients.try_emplace({ue_url_, gnb_url_}, ue_url_, gnb_url_).first->second;
  }

  std::string scheme_, settings_, ue_url_, gnb_url_;
  uint32_t bits_{}, combination_{}, precoders_per_cqi_{};
  semcsi::Link link_{};
  std::map<uint8_t, uint32_t> report_bits_;  // by rank
  uint8_t reported_rank_ = 0;                // 0 until the first report
  TracedCallback<uint32_t, uint8_t> report_trace_;
};

NS_OBJECT_ENSURE_REGISTERED(NrPmSearchSemcsi);

}  // namespace ns3
