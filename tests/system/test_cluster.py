"""`verify` and `tune` with `--scheduler`, on a Dask cluster that these tests start on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from commands import ADD, contents, cubebuild, verify, write_spec
from tiers import slow
from toolchains import needs

from cubebuild.cli.verify_display import Display
from cubebuild.runtime.base import DeviceInfo
from cubebuild.selection.lock import read_lock
from cubebuild.tune.job import Job
from cubebuild.verify.results import Testbed
from cubebuild.verify.workers.pool import Offer

distributed = pytest.importorskip("distributed")

from cubebuild.verify import job  # noqa: E402
from cubebuild.verify.workers import cluster  # noqa: E402

LOOPBACK = "127.0.0.1"
MANY = ADD.replace("[f32, i32]", "[f32, i32, u32, i16, u16, i8]")
WRONG = ADD.replace("kernel: add", "kernel: wrong").replace("left + right", "left - right")


class Lab:
    """Its workers run in an empty folder, so they see nothing of the project."""

    def __init__(self, scheduler, folder):
        self.address = scheduler.scheduler_address
        self.scheduler = scheduler
        self.folder = folder
        self.workers = []

    def start(self, *environments):
        options = f"--host {LOOPBACK} --dashboard-address {LOOPBACK}:0 --no-dashboard --no-nanny --nthreads 1"
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, *options.split()]
        for environment in environments:
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
            self.workers.append(subprocess.Popen(command, cwd=self.folder, env=environment, stderr=subprocess.DEVNULL))
        self.scheduler.wait_for_workers(len(environments), timeout=120)

    def lose_a_worker(self, owner, name, number, monkeypatch):
        """Kills the one that gets that call of the method. Gives the list of the kernel processes of all calls."""
        method, calls = getattr(owner, name), []

        async def watched(job, process, *given):
            calls.append(process)
            if len(calls) == number:
                holder = await process.call(60, parent_process)
                next(worker for worker in self.workers if worker.pid == holder).kill()
            return await method(job, process, *given)

        monkeypatch.setattr(owner, name, watched)
        return calls

    def kill(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()


@pytest.fixture
def lab(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    write_spec("specs", MANY, "add.yaml")
    listeners = {"host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, protocol="tcp://", **listeners) as scheduler:
        lab = Lab(scheduler, tmp_path / "elsewhere")
        yield lab
        lab.kill()


def after_results(count, action, monkeypatch):
    finished, seen = Display.finished, []

    def watched(display, result):
        finished(display, result)
        seen.append(result)
        if len(seen) == count:
            action()

    monkeypatch.setattr(Display, "finished", watched)


def parent_process(session):
    """Called in a kernel's process, whose parent is a worker of the lab."""
    return os.getppid()


def children(process):
    import psutil

    return psutil.Process(process.pid).children()


@slow
@needs("cpu")
def test_the_report_is_that_of_a_local_run_even_if_a_worker_is_killed(lab, monkeypatch):
    write_spec("specs", WRONG, "wrong.yaml")
    local = verify("-t", "sim,cpu", "-j", 1, "--dump", "dump")
    dumped = contents(Path("dump").rename("local"))
    assert {result["status"] for result in local.results} == {"pass", "fail"}
    lab.start({"CC": "/no/compiler"}, {})  # so `cpu` jobs must go to the second

    whole = verify("-t", "sim,cpu", "--scheduler", lab.address, "--dump", "dump")
    assert contents(Path("dump")) == dumped and "wrong_f32/random/n=13/cpu/z.got.npy" in dumped
    assert (whole.status, whole.results, whole.err) == (local.status, local.results, local.err)
    deadline = time.monotonic() + 20
    while any(map(children, lab.workers)):
        assert time.monotonic() < deadline, "a process was left on a worker"
        time.sleep(0.05)

    calls = lab.lose_a_worker(job.Job, "test", 3, monkeypatch)
    simulated = [result for result in local.results if result["target"] == "sim"]
    shutil.rmtree("dump")
    assert verify("-t", "sim", "--scheduler", lab.address, "--dump", "dump").results == simulated
    assert len(calls) == len(simulated) + 1

    monkeypatch.setattr(cluster, "REJOIN_SECONDS", 0.5)
    after_results(1, lab.kill, monkeypatch)
    orphaned = verify("-t", "sim", "-k", "add", "--scheduler", lab.address)
    assert [result["status"] for result in orphaned.results] == ["pass", *["fail"] * 5]
    assert (orphaned.status, "the cluster has lost every worker with the simulator" in orphaned.err) == (1, True)


@slow
@needs("cpu")
def test_workers_generate_unless_the_target_is_in_a_project_that_they_cannot_read(lab, monkeypatch):
    write_spec(".", "target: mine\nextends: cpu", "targets/mine/target.yaml")
    here, generate = [], job.generate
    monkeypatch.setattr(job, "generate", lambda *given: here.append(given[1].name) or generate(*given))
    local = verify("-t", "mine,cpu", "--set", "T=f32")
    assert (local.status, here) == (0, [])
    lab.start({})
    assert verify("-t", "mine,cpu", "--set", "T=f32", "--scheduler", lab.address).results == local.results
    assert here == ["mine"]


@slow
@needs("cpu")
def test_tune_times_on_the_cluster_and_outlives_the_worker_that_it_began_on(lab, monkeypatch):
    spec = write_spec(".", ADD.replace("[f32, i32]", "f32").replace("dim: 8", "dim: U") + "    tune: {U: [8, 16, 32]}")
    lab.start({}, {})
    monkeypatch.setenv("CC", "/no/compiler")  # so that nothing can be timed here
    calls = lab.lose_a_worker(Job, "run", 2, monkeypatch)
    done = cubebuild("tune", spec, "-t", "cpu", "--size", "n=100", "--scheduler", lab.address)
    assert (done.status, "3/3" in done.out, "stopped" in done.out) == (0, True, False), done
    assert [winner.target for winner, _ in read_lock(spec)] == ["cpu"]
    assert (len(calls), len(set(calls))) == (4, 2)


def test_a_worker_with_another_cubebuild_is_refused(lab, monkeypatch):
    async def other_digest(*_, workers, **__):
        return dict.fromkeys(workers, b"another")

    async def one_worker(*_):
        return {"tcp://worker": 1}

    monkeypatch.setattr(distributed.Client, "run", other_digest)
    monkeypatch.setattr(distributed.Client, "nthreads", one_worker)
    done = cubebuild("verify", "-t", "sim", "--scheduler", lab.address)
    assert (done.status, "tcp://worker has another cubebuild" in done.err) == (2, True)


def test_no_scheduler_and_no_worker_are_status_3(lab, monkeypatch):
    monkeypatch.setattr(cluster, "REJOIN_SECONDS", 0)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    done = cubebuild("verify", "-t", "sim", "--scheduler", lab.address)
    assert (done.status, "no worker of the cluster" in done.err) == (3, True)
    with socket.socket() as deaf:
        deaf.bind((LOOPBACK, 0))
        done = cubebuild("verify", "-t", "sim", "--scheduler", f"tcp://{LOOPBACK}:{deaf.getsockname()[1]}")
    assert (done.status, "cannot reach a Dask scheduler" in done.err) == (3, True)


def test_a_lab_runs_each_distinct_device_with_the_best_evidence():
    def offer(name, evidence, *choices):
        device = DeviceInfo("cuda:0", name, "13.0", evidence == "device", evidence)
        return Offer([Testbed("cuda", device)], [device], choices)

    none, emulator = Offer([Testbed("cuda", why_not="no driver")]), offer("host", "emulated")
    testbeds = cluster._best(
        [none, offer("B", "device"), emulator, offer("A", "device"), offer("B", "device")]
    ).testbeds
    assert [testbed.heading(testbeds) for testbed in testbeds] == ["cuda (A)", "cuda (B)"]
    assert cluster._best([offer("A", "device"), offer("host", "emulated", "host")]).testbeds == emulator.testbeds
    assert cluster._best([none, none]).testbeds == none.testbeds


@needs("cpu")
def test_conditions_travel_with_generated_files_and_a_reference_runs_here(lab):
    conformance = Path(__file__).parents[1] / "conformance"
    for folder in ("ensure", "references"):
        shutil.copytree(conformance / folder, Path("checked", folder))
    assert cubebuild("gen", "checked", "-t", "cpu", "-o", "out").status == 0
    lab.start({})
    done = verify("checked", "-t", "cpu", "--from", "out", "--run-python", "--scheduler", lab.address)
    statuses = {result["kernel"]: result["status"] for result in done.results}
    assert statuses == {"append": "pass", "hash_insert": "pass", "append_drops_one": "fail", "spmv": "pass"}


@slow
@needs("opencl")
def test_a_users_own_file_and_its_header_reach_a_worker(lab):
    write_spec(
        ".", '#include "lib/sum.h"\nkernel void add(global int *x, global int *y, global int *z) { SUM; }', "k.cl"
    )
    write_spec("lib", "#define I get_global_id(0)\n#define SUM z[I] = x[I] + y[I]\n", "sum.h")
    text = """
        kernel: add
        args: {x: "in i32[8]", y: "in i32[8]", z: "out i32[8]"}
        compute: z = x + y
        launch: {cube_dim: 8, cubes: 1}
        sources: {opencl: {file: ../k.cl, params: [x, y, z]}}
        tests: [{name: random}]
    """
    write_spec("specs", text, "add.yaml")
    lab.start({})
    assert verify("--scheduler", lab.address).status == 0
    write_spec("lib", "// a comment\nwrong words;\n", "sum.h")
    (result,) = verify("--scheduler", lab.address).results
    assert "lib/sum.h:2:" in result["message"]
    assert "cubebuild-files" not in result["message"]
