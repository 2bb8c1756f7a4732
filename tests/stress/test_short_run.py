"""`make stress`, short and seeded. Nothing here depends on how fast the machine is."""

import re

from tools.stress import fuzz, limits, load, reader


def test_many_open_streams_stay_apart(check):
    assert check(load.streams, 200).startswith("200 streams")


def test_faults_and_departures_leave_nothing_behind(check):
    told = check(load.mixed, 150, seed=1, faults=load.FAULTS_WITHOUT_WAITING)
    assert [fault for fault in load.FAULTS_WITHOUT_WAITING if fault not in told] == []


def test_a_client_that_does_not_read_holds_the_backend_up(check):
    assert "the backend was held" in check(reader.slow_reader, ["messages"])


def test_input_beyond_a_limit_is_refused_under_a_memory_cap(check):
    cases = ["zstd body", "ten million levels", "messages", "endless line"]
    told = check(limits.beyond_each, ["messages"], only=cases)
    assert [case for case in cases if case not in told] == []


def test_fuzzed_requests_cause_no_crash(check):
    assert is_mixed(check(fuzz.requests, 250, seed=1), "refused with 400")


def test_fuzzed_replies_cause_no_crash(check):
    assert is_mixed(check(fuzz.replies, 250, seed=1), "refused with 502")


def is_mixed(told, refusal):
    """A fuzzer whose every case is refused at the door tests nothing behind it."""
    return all(int(re.search(rf"(\d+) {how}", told)[1]) >= 50 for how in ("served", refusal))
