"""Checks the logic of scripts/compare on made-up times and a stand-in worker, so that no peer is needed."""

import contextlib
import math
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from bench.peers.compare import chart, record, report
from bench.peers.compare.inflection_rows import flops_per_example
from bench.peers.compare.kernel_rows import dropout
from bench.peers.compare.measure import Bench
from bench.peers.compare.result import Result, Timing
from bench.peers.compare.row import Limit, Row, Side, Store, difference
from bench.peers.compare.sweeps import sweep_rows

RUN = {"cpu": "A CPU", "threads": 2, "rounds": 3, "ceilings": [{"flops": 2e11, "bytes": 3e10}]}
RUN |= {"versions": {"wick": "1 <beta>"}, "notes": []}
ROW = Row("model/toy", "Toy & co", "toy", lambda store: {"inputs": store.save({"x": store.normal((4,))})}, [], 2)

# Its options say how long it claims to take, and after how many timings it goes wrong.
STAND_IN = """
import json, sys
from safetensors.numpy import load_file, save_file
for line in sys.stdin:
    message = json.loads(line)
    if message["command"] == "prepare":
        options, timings = message["options"], 0
        if options.get("crash"):
            sys.exit("out of luck")
    timings += message["command"] == "time"
    if message["command"] == "results":
        save_file({"y": load_file(options["inputs"])["x"] + (timings > options.get("good", 99))}, message["path"])
    answer = {"version": "1", "seconds": options.get("takes", 1)}
    print(json.dumps({"flops": 1, "bytes": 1} if message["command"] == "facts" else answer), flush=True)
"""


def result(ours, *peers, row=ROW):
    def timing(program, number, seconds):
        return Timing(Side(program, f"{program}, {number}"), seconds, {"resident": 1e8 * (number + 1)})

    theirs = [timing("pytorch", number, seconds) for number, seconds in enumerate(peers, 1)]
    return Result(row, timing("wick", 0, ours), theirs, [(0.5, 0.1)] * len(ours))


def measure(folder, *peers):
    worker = folder / "worker"
    worker.write_text(f"#!{sys.executable}{STAND_IN}")
    worker.chmod(0o755)
    with contextlib.closing(Bench(worker, Store(folder, np.random.default_rng(0)), 1, 4)) as bench:
        return bench.measure(replace(ROW, peers=[Side("wick", f"peer {i}", peer) for i, peer in enumerate(peers)]))


def test_ratios_are_taken_within_a_round_against_the_best_setting():
    measured = result([1, 2, 4], [9, 9, 9], [3, 2, 8])
    assert (measured.ratios, measured.ratio, measured.peer.side.label) == ([3, 1, 2], 2, "pytorch, 2")
    assert measured.share == (0.25, "FMA")


def test_memory_is_held_against_the_leanest_setting():
    def with_limit(most):
        return result([1], [9], [3], row=replace(ROW, limits=[Limit("resident", most)]))

    assert with_limit(0.5).is_met
    assert not with_limit(0.4).is_met


def test_a_hopeless_setting_is_dropped_after_two_rounds(tmp_path):
    measured = measure(tmp_path, {"takes": 9}, {"takes": 3})
    assert [len(peer.seconds) for peer in measured.peers] == [2, 4]
    assert measured.ratio == 3


@pytest.mark.parametrize(
    ("peer", "failure"),
    [({"good": 0}, "before timing, wick and peer 1"), ({"good": 2}, "after timing"), ({"crash": 1}, "out of luck")],
)
def test_a_side_that_goes_wrong_fails_its_row(tmp_path, peer, failure):
    measured = measure(tmp_path, {}, peer)
    assert failure in measured.failure
    assert not measured.is_met


def test_results_that_cannot_be_compared_do_not_agree():
    one = {"y": np.array([1.0, 4.0])}
    assert difference(one, {"y": np.array([2.0, 4.0])}, {}) == 0.25
    for other in ({}, {"z": one["y"]}, {"y": np.ones(1)}, {"y": np.array([1, math.nan])}):
        assert math.isnan(difference(other, one, {}))


def test_dropout_that_drops_nothing_is_caught():
    x = np.ones(10000)
    good = {"0": np.where(np.arange(x.size) % 10 == 0, 0, x / 0.9)}
    check = dropout(x.shape, 10).difference
    assert check(good, good, {"x": x}) == 0
    assert math.isnan(check({"0": x / 0.9}, good, {"x": x}))


def test_lost_and_failed_rows_stay_in_the_table_and_the_chart():
    results = [result([2], [1]), Result(replace(ROW, title="Broken"), failure="no luck")]
    table = report.markdown(results, RUN)
    assert "0.50 (0.50 to 0.50) | 2, **short**" in table
    assert "| Broken | **failed** |" in table
    picture = ElementTree.fromstring(chart.svg(results, RUN))
    assert {"Toy & co", "0.50x", "Broken", "failed"} <= {element.text for element in picture}
    assert [element.get("class") for element in picture if element.tag.endswith("rect")] == ["page", "slower"]


def test_a_record_gives_the_same_docs_again():
    row = replace(ROW, amount=(64, "tokens"), winograd=True, limits=[Limit("resident", 5e7, relative=False)])
    results = [result([1, 2, 4], [9, 9], [3, 2, 8], row=row), Result(ROW, failure="no luck")]
    again = record.loads(record.dumps(results, RUN))
    assert report.markdown(*again) == report.markdown(results, RUN)
    assert chart.svg(*again) == chart.svg(results, RUN)
    with pytest.raises(ValueError, match="no record of scripts/compare"):
        record.loads("{}")


def test_only_the_text_between_the_markers_is_replaced():
    page = f"above\n{report.BEGIN}\nold\n{report.END}\nbelow"
    assert report.replace_between_markers(page, "new") == page.replace("old", "new")
    with pytest.raises(ValueError, match="lacks the lines"):
        report.replace_between_markers(report.BEGIN, "new")


def test_the_seed_alone_chooses_the_sweeps():
    first, again, other = ([row.name for row in sweep_rows(seed)] for seed in (0, 0, 1))
    assert first == again != other
    assert len(set(first)) == 100 + 2 * 30 + 20


def test_a_training_set_of_another_format_is_refused(tmp_path):
    (data := tmp_path / "words.tsv").write_text("lemma\tform\n")
    with pytest.raises(ValueError, match="separated by tabs"):
        flops_per_example(data)
