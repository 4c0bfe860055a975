"""The command `serve` as a real process, with its worker processes and an alias that moves."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests

import gazeload
from final_models import register_ladder
from support import command, feature_table, records, running, wait_for

TABLE = feature_table()[:6]
BEARER = {"Authorization": "Bearer open sesame"}


class Server:
    def __init__(self, process, address):
        self.process = psutil.Process(process.pid)
        self.address = address

    def ask(self, headers=BEARER):
        body = {"dataframe_records": records(TABLE)}
        return requests.post(f"{self.address}/invocations", json=body, headers=headers, timeout=180)

    def get(self, path, **headers):
        return requests.get(self.address + path, headers=headers, timeout=60)

    def workers(self):
        return {child for child in self.process.children() if not has_ended(child)}


def has_ended(process):
    try:
        # Its first thread is a zombie a moment before the others are gone.
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def server(store):
    """One server for all tests here, as it takes three processes. The last test kills it."""
    register_ladder(store)
    gazeload.promote("ladder", 1, alias="live", store=store)
    words = command("serve", "ladder@live", "--port", 0, "--workers", 2, "--store", store)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAZELOAD_TOKEN", "open sesame")
        with running(words) as (process, address):
            yield Server(process, address)


def test_it_answers_on_loopback_only(server):
    assert server.get("/ping").status_code == 200
    assert {connection.laddr.ip for connection in server.process.net_connections()} == {"127.0.0.1"}
    assert server.get("/ping", Host="other.invalid").status_code == 400


def test_it_asks_for_its_token(server):
    assert server.ask(headers={}).status_code == 401
    assert server.ask(headers={"Authorization": "Bearer open"}).status_code == 401
    assert server.get("/model").status_code == 401
    assert server.get("/model", **BEARER).json()["model"] == "ladder"


def test_it_follows_the_alias_without_dropping_a_request(server, store):
    done = threading.Event()

    def keep_asking():
        answers = []
        while not done.wait(0.1):
            answers.append(server.ask().json())
        return answers

    with ThreadPoolExecutor(2) as threads:
        clients = [threads.submit(keep_asking) for _ in range(2)]
        try:
            # A worker keeps two versions, so it has forgotten the first when that comes back.
            for version in (2, 3, 1):
                gazeload.promote("ladder", version, alias="live", store=store)
                wait_for(lambda wanted=version: server.ask().json()["version"] == wanted)
        finally:
            done.set()

    answers = [answer for client in clients for answer in client.result()]
    assert {answer["version"] for answer in answers} == {1, 2, 3}
    expected = [list(result.model.predict(TABLE)["score"]) for result in register_ladder(store)]
    for answer in answers:
        scores = [row["score"] for row in answer["predictions"]]
        assert scores == pytest.approx(expected[answer["version"] - 1])


@pytest.mark.skipif(os.name == "nt", reason="Windows can't send Ctrl-C to one process")
def test_workers_leave_ctrl_c_to_the_server(server):
    workers = server.workers()
    for worker in workers:
        worker.send_signal(signal.SIGINT)
    assert [server.ask().status_code for _ in workers] == [200, 200]
    assert server.workers() == workers


def test_a_dead_worker_is_replaced_and_costs_at_most_its_own_request(server):
    idle_victim, survivor = server.workers()
    idle_victim.kill()
    wait_for(lambda: has_ended(idle_victim))

    with ThreadPoolExecutor(1) as threads:
        # The workers take turns, so one of these requests starts a new process, and waits for it.
        asking = threads.submit(lambda: [server.ask(), server.ask()])
        (busy_victim,) = wait_for(lambda: server.workers() - {survivor})
        busy_victim.kill()
    good, failed = sorted(asking.result(), key=lambda answer: answer.status_code)
    assert (good.status_code, failed.status_code) == (200, 500)
    assert "died" in failed.json()["message"]

    assert [server.ask().status_code for _ in range(2)] == [200, 200]
    assert len(server.workers()) == 2


def test_workers_end_when_the_server_is_killed(server):
    workers = server.workers()
    assert workers
    server.process.kill()
    wait_for(lambda: all(map(has_ended, workers)))
