"""The examples, built and opened as their README says."""

import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from commands import cubebuild
from tiers import slow
from toolchains import ROOT, needs


@pytest.fixture
def examples(tmp_path):
    """A space in the path tries the quoting of the CMake function and of the depfile."""
    return shutil.copytree(ROOT / "examples", tmp_path / "my examples", ignore=shutil.ignore_patterns("generated"))


def run(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def configure(source, build, *options):
    run("cmake", "-S", source, "-B", build, "-G", "Ninja", f"-Dcubebuild_DIR={ROOT / 'cmake'}", *options)


@slow
@needs("cmake", "cc", "glslang", "opencl", "opencl-headers", "vulkan", "vulkan-headers")
def test_the_cmake_project_runs_and_follows_its_spec(examples, tmp_path):
    build, spec = tmp_path / "build", examples / "specs/normalise.yaml"
    configure(examples / "cmake", build, "-DWITH_VULKAN=ON")
    run("cmake", "--build", build, "-j", 1)
    assert run(build / "on_cpu") == run(build / "on_opencl") == run(build / "on_vulkan") == "2 4 4 8\n"
    assert "no work to do" in run("cmake", "--build", build)

    spec.write_text(spec.read_text().replace("(length / sqrt", "(-length / sqrt").replace("[1, 4]", "[1, 2]"))
    run("cmake", "--build", build, "-j", 1, "--target", "on_cpu", "on_vulkan")
    assert run(build / "on_cpu") == run(build / "on_vulkan") == "-2 -4 -4 -8\n"


@slow
@needs("cmake", "cc", "nvcc")
def test_checked_in_files_for_cuda_and_the_cpu_link_into_one_program(examples, tmp_path):
    project = examples / "cmake"
    assert cubebuild("gen", examples / "specs", "-t", "cpu,cuda", "--host", "c", "-o", project / "kept").status == 0
    (project / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.21)
        project(both LANGUAGES C CXX CUDA)
        find_package(cubebuild REQUIRED)
        cubebuild_add_library(cpu_kernels TARGET cpu GENERATED kept THREADS)
        cubebuild_add_library(cuda_kernels TARGET cuda GENERATED kept)
        add_executable(on_cuda on_cuda.c)
        target_link_libraries(on_cuda PRIVATE cuda_kernels)
        add_executable(on_cpu on_cpu.cpp)
        target_link_libraries(on_cpu PRIVATE -Wl,--whole-archive cuda_kernels cpu_kernels -Wl,--no-whole-archive)
    """)
    configure(project, tmp_path / "build")
    run("cmake", "--build", tmp_path / "build", "-j", 1)
    assert run(tmp_path / "build/on_cpu") == "2 4 4 8\n"


@needs("cmake", "clang", "objc")
def test_the_metal_library_builds_against_the_mock_headers(examples, tmp_path):
    """Only a Mac has the frameworks to link a program with."""
    runtime = run("cc", "-print-file-name=include").strip()
    options = f"-fobjc-runtime=gcc -I{ROOT / 'tests/support/launchers'} -idirafter {runtime}"
    objc = (f"-DCMAKE_OBJC_COMPILER={shutil.which('clang-19')}", f"-DCMAKE_OBJC_FLAGS={options}")
    configure(examples / "cmake", tmp_path / "build", "-DWITH_METAL=ON", "-DWITH_OPENCL=OFF", *objc)
    run("cmake", "--build", tmp_path / "build", "-j", 1, "--target", "metal_kernels")
    defined = run("nm", "--defined-only", tmp_path / "build/libmetal_kernels.a").split()
    assert {"metal_normalise", "cubebuild_metal_encode"} <= set(defined)


@slow
@needs("chromium")
def test_the_page_computes_in_a_browser(examples):
    from playwright.sync_api import expect, sync_playwright

    web = examples / "web"
    assert cubebuild("gen", examples / "specs", "-t", "wgsl", "--host", "js", "-o", web / "generated").status == 0
    software = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]
    handler = partial(SimpleHTTPRequestHandler, directory=web)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=software).new_page()
            page.goto(f"http://127.0.0.1:{server.server_port}")
            expect(page.get_by_label("Result")).to_have_text("2 4 4 8", timeout=60_000)
            page.get_by_label("Vector").fill("2, -3, 6")
            page.get_by_label("Length").fill("14")
            expect(page.get_by_label("Result")).to_have_text("4 -6 12", timeout=60_000)
        finally:
            server.shutdown()
