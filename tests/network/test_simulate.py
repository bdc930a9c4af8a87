"""`simulate` as a whole, on one site."""

import csv
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import semcsi
from semcsi.evaluation.results import Scores
from semcsi.network.scheduler import Scheduler
from semcsi.network.settings import Network, Reporting
from semcsi.network.simulation import simulate
from semcsi.network.summary import summarise
from support import ROOT, refused, run_json

SMALL = Network(sites=1, users=3, columns=4, prbs=24, warmup_ms=5, duration_ms=10)
TYPE_I = Reporting(scheme="type1", period_ms=10, predict=False)


class Blind:
    """Sends 10 bits that say nothing."""

    def __init__(self, port=0):
        self.port = port

    def encode(self, channel, config):
        return ["0" * 10] * len(channel)

    def decode(self, payloads, config):
        layers = np.eye(config.ports)[:, self.port : self.port + config.layers]
        return np.tile(layers, (len(payloads), config.subbands, 1, 1))


class Counting(ThreadPoolExecutor):
    """Notes each drop and how many reportings it is asked for, and fails at one."""

    def __init__(self, failing=None):
        super().__init__(1)
        self.asked, self.failing = [], failing

    def submit(self, work, network, reportings, seed, drop, services):
        self.asked.append((drop, len(reportings)))
        if drop == self.failing:
            return super().submit(divmod, 1, 0)
        return super().submit(work, network, reportings, seed, drop, services)


@pytest.fixture(scope="module")
def alone():
    return simulate([TYPE_I], SMALL, drops=2)


def test_better_reports_carry_more_and_a_tenth_of_the_blocks_are_lost():
    network = SMALL.replace(users=6, warmup_ms=40, duration_ms=40)
    schemes = "ideal", "paths", Blind()
    result = simulate([TYPE_I.replace(scheme=each) for each in schemes], network, drops=2)
    ideal, paths, blind = result.rows
    for measure in ("mean_mbps", "edge_mbps"):
        assert ideal[measure]["value"] > paths[measure]["value"] > 1.5 * blind[measure]["value"]
    assert 0.04 < ideal["bler"] < 0.13  # on one site, many users are past the highest MCS
    assert 0.07 < paths["bler"] < 0.13
    assert ideal["layers"] > 2 * blind["layers"]
    # 100 reports a second: its bits and one for the rank, then 4 + 2 for each of six subbands.
    assert (blind["pmi_bps"], blind["overhead_bps"]) == (1100, 2700)
    assert "overhead_bps" not in ideal


def test_reports_are_periodic_late_and_some_are_lost(monkeypatch):
    arrivals, slots = [], []
    learn, schedule = Scheduler.learn, Scheduler.schedule

    def learning(self, users, *known):
        arrivals.extend((len(slots), user) for user in users)
        learn(self, users, *known)

    monkeypatch.setattr(Scheduler, "learn", learning)
    monkeypatch.setattr(Scheduler, "schedule", lambda *given: slots.append(0) or schedule(*given))
    network = SMALL.replace(delay_ms=7, loss=0.3, warmup_ms=0, duration_ms=60)
    row = simulate([TYPE_I.replace(scheme=Blind())], network, drops=2).rows[0]
    later = [(slot % 60, user) for slot, user in arrivals if slot % 60]
    assert all((slot - 7) % 10 == 5 * (user % 2) for slot, user in later)
    assert 0.55 < len(later) / (2 * 9 * 6) < 0.85
    assert row["overhead_bps"] == 2700  # a lost report was sent all the same


def test_a_row_depends_on_neither_the_other_rows_nor_the_executor(alone):
    with ThreadPoolExecutor(2) as pool:
        both = simulate([TYPE_I.replace(scheme=Blind()), TYPE_I], SMALL, drops=2, executor=pool)
    assert both.rows[1] == alone.rows[0]
    assert simulate([TYPE_I], SMALL, drops=2, seed=1).rows != alone.rows


def test_the_services_give_the_same(alone, client):
    assert simulate([TYPE_I], SMALL, drops=2, services=client).rows == alone.rows


def test_dask_gives_the_same(alone):
    distributed = pytest.importorskip("distributed")
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(processes=False, **local) as cluster:
        assert (
            simulate([TYPE_I], SMALL, drops=2, executor=cluster.get_executor()).rows == alone.rows
        )


def test_a_stopped_run_goes_on_and_takes_nothing_stale(tmp_path):
    def asked(*schemes, network=SMALL):
        with Counting() as pool:
            reportings = [TYPE_I.replace(scheme=each) for each in schemes]
            rows = simulate(reportings, network, drops=2, folder=tmp_path, executor=pool).rows
        return pool.asked, rows

    blind = TYPE_I.replace(scheme=Blind())
    with Counting(failing=1) as pool, pytest.raises(ZeroDivisionError):
        simulate([blind], SMALL, drops=2, folder=tmp_path, executor=pool)
    rows = simulate([blind], SMALL, drops=2).rows
    assert asked(Blind()) == ([(1, 1)], rows)
    assert asked(Blind()) == ([], rows)
    damaged = next(tmp_path.glob("0-*"))
    damaged.write_bytes(damaged.read_bytes()[:500])
    assert asked(Blind()) == ([(0, 1)], rows)
    assert asked(Blind(), Blind(port=1))[0] == [(0, 1), (1, 1)]
    assert asked(Blind(), network=SMALL.replace(loss=0.2))[0] == [(0, 1), (1, 1)]


def test_shares_and_gains_are_paired():
    """Each doubling of the overhead adds a tenth of the drop's own level, whatever that is."""
    level = np.random.default_rng(0).uniform(5, 20, 6).repeat(SMALL.total_users)

    def scores(scheme, overhead, factor):
        made = Scores({"method": scheme, "scheme": scheme, "setting": "", "period_ms": 20})
        constant = {"overhead_bps": overhead, "pmi_bps": overhead - 500, "failed_blocks": 1}
        constant |= {"blocks": 10, "rank": 1, "layers": 1}
        made.add((name, np.full(len(level), value)) for name, value in constant.items())
        made.add([("throughput_mbps", factor * level)])
        return made

    curve = [scores("paths", 16000, 1.3), scores("paths", 1000, 0.9)]
    rows, matches = summarise([*curve, scores("etype2", 8000, 1)], SMALL, 6, 0)
    assert rows[2]["mean_mbps"]["low"] < 0.9 * level.mean()
    assert len(matches) == 2
    for match in matches:
        assert list(match["share"].values()) == pytest.approx([25] * 3)
        assert list(match["gain"].values()) == pytest.approx([20] * 3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Network(sites=19, users=20), "the limit is 630"),
        (lambda: Network(max_rank=4, receivers=2), "receivers is only 2"),
        (lambda: Network(speed=3), "unknown field 'speed'"),
        (lambda: Reporting(period_ms=12), "multiple of 5"),
        (lambda: Reporting(subband=2, cqi_subband=8), "1 or 2 subbands"),
        (lambda: simulate(["paths"]), "a list of Reporting"),
        (lambda: simulate([TYPE_I], drops=1), "at least 2"),
        (lambda: simulate([TYPE_I, TYPE_I]), "twice"),
        (lambda: simulate([Reporting(period_ms=20)], SMALL), "not every user reports"),
        (lambda: simulate([Reporting(layout="3gpp")]), "the simulator sets layout"),
        (lambda: simulate([Reporting(bitz=3)]), "unknown field 'bitz'"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(semcsi.InputError, match=cause):
        call()


def test_the_command_runs_a_users_scheme_in_other_processes(tmp_path):
    small = [
        word
        for name, value in SMALL.model_dump(exclude_defaults=True).items()
        for word in (f"--{name.replace('_', '-')}", value)
    ]
    own = f"{ROOT / 'examples/best_beams.py'}:BestBeams"
    options = "--quick", "--scheme", own, "--period-ms", 10, "--workers", 2, "--out", tmp_path
    report = run_json("simulate", *small, *options)
    methods = ["BestBeams", "paths", "paths", "eType II", "ideal"]
    assert [row["method"] for row in report["rows"]] == methods
    assert {match["method"] for match in report["matches"]} == {"BestBeams", "paths"}
    with (tmp_path / "users.csv").open() as stream:
        users = [float(line["throughput_mbps"]) for line in csv.DictReader(stream)]
    means = [row["mean_mbps"]["value"] for row in report["rows"]]
    assert np.reshape(users, (5, -1)).mean(axis=1) == pytest.approx(means, rel=1e-4)
    for name in ("results.csv", "table.tex", "overhead-edge_mbps.pdf", "cdf-throughput.pdf"):
        assert (tmp_path / name).stat().st_size
    assert "add --scheme etype2" in refused("simulate", "--scheme", "paths", "--combination", 3)


def test_the_help_states_the_real_defaults():
    from semcsi_console.commands.simulate import NETWORK_OPTIONS

    assert NETWORK_OPTIONS.keys() == Network.model_fields.keys()
    for name, (kind, text) in NETWORK_OPTIONS.items():
        stated = text.rpartition("[default: ")[2].removesuffix("]")
        assert kind(stated) == getattr(Network(), name)
