"""Structs, lines and small matrices, from Python, PyTorch, C and JavaScript, and in the manifest."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from commands import cubebuild, verify, write_spec
from test_launchers import STRICT, run
from toolchains import dawn_folder, needs

from cubebuild import CubebuildError, load, record

ECHO = """
    kernel: echo
    structs:
      Light: {doc: A source., fields: {new: bool, colour: "line(f16, 3)"}}
      Scene: {align: 16, fields: {count: u8, lights: "Light[2]", turn: c32, small: e4m3, pair: f16x2}}
      Item: {fields: {value: f32, tag: "u16[3]"}}
    args:
      scene: Scene = Scene(3, Light(true, 1), 1j, -448, (1, 2))
      view: f32[2, 3]
      shift: line(f16, 2) = (0.1, -inf)
      turn: c32 = 2-3j
      items: inout Item[n]
      y: out f32[10 + scene.count]
    require: [scene.count < 5, "view[1, 0] >= 0"]
    launch: {cube_dim: 1, cubes: 1}
    body: |
      for i in range(n):
          items[i].value += view.flat[i % 6]
          items[i].tag[2] = u16(i)
      light = scene.lights[n % 2]
      y[0], y[1], y[2] = f32(light.new), f32(light.colour.z), scene.turn.imag
      y[3], y[4], y[5] = f32(scene.small), f32(scene.pair)[1], view[1, 2]
      y[6], y[7], y[8], y[9] = f32(shift.x), f32(shift.y), turn.real, turn.imag
      for i in range(10, len(y)):
          y[i] = 0
    tests:
      - sizes: {n: 1}
        inputs: {view: 2, items: 0}
        expect: {y: [1, 1, 1, -448, 2, 2, 0.0999755859375, -inf, 2, -3, 0, 0, 0], items: {value: 2, tag: 0}}
"""
LIGHTS = [{"new": False, "colour": [0, 0, 0]}, {"new": True, "colour": [1, 2, -1.5]}]
SCENE = {"count": 0, "lights": LIGHTS, "turn": 4 + 5j, "small": 2**-9, "pair": (1, 2)}
VIEW = [[1, 2, 3], [4, 5, 6]]
WANTED = [1, -1.5, 5, 2**-9, 2, 6, float(np.float16(0.1)), 7, 2, -3]


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return write_spec(tmp_path_factory.mktemp("echo"), ECHO)


@pytest.fixture(scope="module")
def echo(spec):
    return load(spec, "sim")


@pytest.fixture(scope="module")
def generated(spec):
    done = cubebuild("gen", spec, "-t", "cpu,opencl,wgsl", "--host", "c,js", "-o", spec.parent / "out", "-j", 1)
    assert done.status == 0, done.err
    return spec.parent / "out"


def test_each_form_of_a_struct(echo):
    @dataclass
    class Scene:
        pair: tuple
        count: int
        lights: list
        turn: complex
        small: float

    element = np.zeros((), echo.dtypes["Scene"])
    element["lights"][1], element["turn"], element["small"] = (True, (1, 2, -1.5)), 4 + 5j, 2**-9
    element["pair"] = np.float16([1, 2]).view(np.uint32)[0]
    for scene in (SCENE, Scene(**SCENE), element, element[()]):
        items, y = echo(scene, np.float64(VIEW), (0.1, 7), items=np.zeros(3, echo.dtypes["Item"]))
        assert y.tolist() == WANTED and items["value"].tolist() == [1, 2, 3]


def test_a_masked_array_of_structs(echo):
    items = np.ma.array(np.zeros(1, echo.dtypes["Item"]))
    echo(view=VIEW, items=items)
    items.mask["tag"][0, 1] = True
    with pytest.raises(CubebuildError, match="has masked elements"):
        echo(view=VIEW, items=items)


def test_the_index_type_must_count_a_field_of_every_struct(echo):
    items = np.broadcast_to(np.zeros(1, echo.dtypes["Item"]), 2**30)
    with pytest.raises(CubebuildError, match=r"`n \* 3 <= 2130706432`.*`index: i64`"):
        echo(view=VIEW, items=items)


def test_a_scalar_that_changes_in_place_is_read_again(echo):
    scene, view, shift, items = dict(SCENE), np.float32(VIEW), [1, 1], np.zeros(1, echo.dtypes["Item"])
    for number in range(4):
        view[1, 2] = shift[0] = number
        scene["count"] = number // 2
        _, y = echo(scene, view, shift, items=items)
        assert (y[5], y[6], len(y)) == (number, number, 10 + number // 2)


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"view": [1, 2, 3, 4, 5, 6]}, "`view` must have 2 items, not 6"),
        ({"view": [[1, 2, 3], [-4, 5, 6]]}, "view[1][0] >= 0"),
        ({"shift": 1.0}, "`shift` must be a tuple, a list or an array of 2"),
        ({"shift": (1, 1e6)}, "`shift[1]` is of type f16, which cannot hold"),
        ({"scene": SCENE | {"cuont": 1}}, "did you mean `count`?"),
        ({"scene": {"count": 1}}, "`scene` needs a value for `lights`"),
        ({"scene": (1, 2, 3, 4, 5)}, "`scene` is a `Scene`, so it must be a dict"),
        ({"items": np.zeros(2, [("value", "f4"), ("tag", "u2", 3)])}, 'must be `kernel.dtypes["Item"]`, which is'),
    ],
)
def test_a_wrong_argument(echo, changes, says):
    with pytest.raises(CubebuildError) as refusal:
        echo(**{"view": VIEW, "items": np.zeros(1, echo.dtypes["Item"])} | changes)
    assert says in str(refusal.value)


@pytest.mark.parametrize("target", ["sim", pytest.param("opencl", marks=needs("opencl"))])
def test_views_of_device_tensors_and_a_recorded_step(spec, target):
    echo = load(spec, target)
    items = echo.device.zeros(6, echo.dtypes["Item"])  # of 12 bytes each, so most start on no multiple of 16
    echo(view=VIEW, items=items[1:3])
    step = record(lambda last: echo(view=((0, last, 0), (0, 0, 0)), items=items[::-2]))
    step(10.0), step(20.0)
    assert items.numpy()["value"].tolist() == [0, 1, 2, 30, 0, 0]
    with pytest.raises(CubebuildError, match="a replay would not see it change"):
        record(lambda: echo(view=np.float32(VIEW), items=items))()
    with pytest.raises(CubebuildError, match="and the tensor is"):
        items[:2] = np.zeros(2, [("tag", "f4"), ("value", "u2", 3)])


@needs("cc")
def test_from_c(generated, tmp_path):
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "cpu/echo.h"

        int main(void) {
            const cubebuild_Scene scene = {
                .lights[1] = {true, {0x3C00, 0x4000, 0xBE00}}, .turn = {4, 5}, .small = 1, .pair = {0x3C00, 0x4000}};
            const float view[6] = {1, 2, 3, 4, 5, 6}, shift[2] = {0.1f, 7}, vast[2] = {0, 1e6f};
            alignas(16) cubebuild_Item items[3] = {{0}};
            alignas(16) float y[10];
            puts(cpu_echo(NULL, scene, view, vast, 2, -3, items, y, 3).message);
            puts(cpu_echo(NULL, scene, NULL, shift, 2, -3, items, y, 3).message);
            const int code = cpu_echo(NULL, scene, view, shift, 2, -3, items, y, 3).code;
            for (int i = 0; i < 10; i++) {
                printf("%.17g\\n", (double)y[i]);
            }
            printf("%g\\n%d\\n", (double)items[2].value, items[2].tag[2]);
            return code;
        }
    """)
    run("cc", "-std=c11", "-fsyntax-only", *STRICT, generated / "cpu/echo.host.c")
    run("cc", "-I", generated, "-o", tmp_path / "main", tmp_path / "main.c", *generated.glob("cpu/*.c"), "-lm")
    too_large, absent, *numbers = run(tmp_path / "main").splitlines()
    assert (too_large, absent) == ("echo: shift[1] is too large for f16", "echo: view is NULL")
    assert list(map(float, numbers)) == [*WANTED, 3, 2]


@needs("cc", "opencl-headers")
def test_two_headers_share_their_structs_in_cpp(generated):
    source = '#include "cpu/echo.h"\n#include "opencl/echo.h"\nstatic_assert(alignof(cubebuild_Scene) == 16, "");\n'
    run("c++", "-std=c++11", "-fsyntax-only", *STRICT, "-I", generated, "-x", "c++", "-", input=source)


@needs("dawn", "vulkan")
def test_from_javascript(generated):
    (generated / "main.mjs").write_text(f"""
        import {{ create, globals }} from {json.dumps((Path(dawn_folder()) / "index.js").as_uri())};
        import {{ echo, structs }} from "./wgsl/echo.mjs";
        const {{ STORAGE, COPY_SRC, COPY_DST, MAP_READ }} = globals.GPUBufferUsage, gpu = create(["backend=vulkan"]);
        const device = await (await gpu.requestAdapter()).requestDevice();
        const buffer = device.createBuffer({{ size: 512, usage: STORAGE | COPY_SRC }});
        const copy = device.createBuffer({{ size: 512, usage: MAP_READ | COPY_DST }});
        const scene = {json.dumps(SCENE | {"turn": [4, 5]})}, encoder = device.createCommandEncoder();
        const args = {{ scene, view: Float32Array.of(1, 2, 3, 4, 5, 6), shift: [0.1, 7], n: 3 }};
        echo(device, {{ ...args, y: buffer, items: {{ buffer, offset: 256 }} }}, encoder);
        encoder.copyBufferToBuffer(buffer, 0, copy, 0, 512);
        device.queue.submit([encoder.finish()]);
        await copy.mapAsync(globals.GPUMapMode.READ);
        const bytes = copy.getMappedRange(), last = new DataView(bytes, 256 + 2 * structs.Item.size);
        const {{ value, tag }} = structs.Item.fields, found = [...new Float32Array(bytes, 0, 10)];
        found.push(last.getFloat32(value.offset, true), last.getUint16(tag.offset + 4, true));
        try {{
            echo(device, {{ ...args, scene: undefined, view: [[1, 2, 3], [4, 5, 6]] }});
        }} catch (refusal) {{
            found.push(refusal.message);
        }}
        process.stdout.write(JSON.stringify(found), () => process.exit());
    """)
    *numbers, refusal = json.loads(run("node", generated / "main.mjs"))
    assert numbers == [*WANTED, 3, 2] and "view must be one list of 6 items" in refusal


@needs("cc")
def test_the_manifest_and_a_layout_that_has_changed_since(spec, generated, tmp_path):
    signature = json.loads((generated / "manifest.json").read_text())["files"][0]["signature"]
    defaults = {each["name"]: each["default"] for each in signature["arguments"]}
    assert (defaults["view"], defaults["shift"], defaults["turn"]) == (None, [0.1, "-inf"], {"real": 2, "imag": -3})
    assert defaults["scene"]["lights"][1] == {"new": True, "colour": [1, 1, 1]}
    assert [(each["name"], each["bytes"]) for each in signature["structs"]] == [
        ("Light", 8),
        ("Scene", 48),
        ("Item", 12),
    ]
    assert verify(spec, "-t", "cpu", "--from", generated).status == 0
    done = verify(write_spec(tmp_path, ECHO.replace("u16[3]", "u16[4]")), "-t", "cpu", "--from", generated)
    assert done.status == 1 and "does not match the spec's signature (structs)" in done.out + done.err


@needs("torch")
def test_an_operator_takes_nested_lists(spec, tmp_path):
    import torch

    from cubebuild.torch import op

    text = """
        kernel: turned
        args: {x: "in f32[n, 2]", view: "f32[2, 2]", copies: "line(i32, 2) = 1", y: "out f32[copies.y, n, 2]"}
        compute: y = x @ view
    """
    turned, x = op(write_spec(tmp_path, text), target="sim"), torch.tensor([[1.0, 2]])
    assert turned(x, [[0, 1], [-1, 0]]).tolist() == [[[-2, 1]]]
    assert turned(x.to("meta"), [[0, 1], [-1, 0]], [1, 3]).shape == (3, 1, 2)
    with pytest.raises(CubebuildError, match="PyTorch has no Item"):
        op(spec)


@pytest.mark.parametrize("target", ["sim", pytest.param("cpu", marks=needs("cc"))])
def test_nbody_keeps_a_pair_on_its_orbit(target):
    nbody = load("nbody", target)
    bodies = np.array([((1, 0, 0), 4, (0, 1, 0)), ((-1, 0, 0), 4, (0, -1, 0))], nbody.dtypes["Body"])
    for _ in range(20):
        bodies = nbody(bodies, dt=0.01, softening=1e-3)
    np.testing.assert_allclose(bodies["position"][0], [math.cos(0.2), math.sin(0.2), 0], atol=2e-3)


def test_a_derived_kernel_reads_and_writes_fields(tmp_path):
    text = """
        kernel: derived
        structs:
          Item: {fields: {at: "line(f32, 3)", weight: f16, cell: u8}}
          Frame: {fields: {axes: "f32[3, 3]", cells: i32}}
        args: {frame: Frame, p: "inout Item[n] strided", totals: "out f32[frame.cells]", sums: "out Item[]"}
        require: frame.cells > 0
        compute: |
          totals = scatter_add(zeros(frame.cells), p.cell % frame.cells, p.weight)
          sums = Item(sum(p.at, axis=0), 0, n)
          p.at = p[::-1].at @ frame.axes
        tests: [{sizes: {n: 7}, inputs: {frame.cells: 3}}]
    """
    done = verify(write_spec(tmp_path, text), "-t", "sim", "--set", "strategy=core,cube")
    assert (done.status, len(done.results)) == (0, 2), done.err


@needs("cc")
def test_a_struct_that_only_a_temporary_has(tmp_path):
    spec = """
        kernel: k
        structs: {Head: {fields: {count: i32}}}
        args: {y: "out i32[1]"}
        temporaries: {head: "Head[1] zeroed"}
        launch: {cube_dim: 1, cubes: 1}
        body: y[0] = head[0].count
    """
    assert cubebuild("gen", write_spec(tmp_path, spec), "-t", "cpu", "--host", "c", "-o", tmp_path).status == 0
    run("cc", "-std=c11", "-fsyntax-only", *STRICT, tmp_path / "cpu/k.host.c")
