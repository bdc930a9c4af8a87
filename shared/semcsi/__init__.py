"""Semantic CSI feedback: a channel to a few numbers or bits, and those to beams or precoders."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from semcsi.errors import InputError, SemcsiError

if TYPE_CHECKING:
    from semcsi.api.client import Client
    from semcsi.data.mimo import MimoChannels
    from semcsi.evaluation.schemes.compare import compare
    from semcsi.evaluation.schemes.conditions import Conditions
    from semcsi.evaluation.schemes.timeline import Timeline
    from semcsi.feedback.decoder import Decoder
    from semcsi.feedback.encoder import Encoder
    from semcsi.feedback.message import Feedback
    from semcsi.network.settings import Network, Reporting
    from semcsi.network.simulation import simulate
    from semcsi.radio.sionna_arrays import layout_of
    from semcsi.radio.subbands import eigenmodes
    from semcsi.reports.calibration import calibrate
    from semcsi.reports.config import ReportConfig
    from semcsi.reports.cqi import CQI_TABLE, CQI_TABLES
    from semcsi.reports.gnb import csi, precoders
    from semcsi.reports.indices import indices
    from semcsi.reports.message import Report
    from semcsi.reports.ue import predict, report

__all__ = [
    "CQI_TABLE",
    "CQI_TABLES",
    "Client",
    "Conditions",
    "Decoder",
    "Encoder",
    "Feedback",
    "InputError",
    "MimoChannels",
    "Network",
    "Report",
    "ReportConfig",
    "Reporting",
    "SemcsiError",
    "Timeline",
    "calibrate",
    "compare",
    "csi",
    "eigenmodes",
    "indices",
    "layout_of",
    "precoders",
    "predict",
    "report",
    "simulate",
]

# Loaded on first use: a service has no need of libcurl, nor a client of ONNX Runtime.
_HOMES = {
    "CQI_TABLE": "reports.cqi",
    "CQI_TABLES": "reports.cqi",
    "Client": "api.client",
    "Conditions": "evaluation.schemes.conditions",
    "Decoder": "feedback.decoder",
    "Encoder": "feedback.encoder",
    "Feedback": "feedback.message",
    "MimoChannels": "data.mimo",
    "Network": "network.settings",
    "Report": "reports.message",
    "ReportConfig": "reports.config",
    "Reporting": "network.settings",
    "Timeline": "evaluation.schemes.timeline",
    "calibrate": "reports.calibration",
    "compare": "evaluation.schemes.compare",
    "csi": "reports.gnb",
    "eigenmodes": "radio.subbands",
    "indices": "reports.indices",
    "layout_of": "radio.sionna_arrays",
    "precoders": "reports.gnb",
    "predict": "reports.ue",
    "report": "reports.ue",
    "simulate": "network.simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'semcsi' has no attribute {name!r}")
    return getattr(import_module(f"semcsi.{_HOMES[name]}"), name)
