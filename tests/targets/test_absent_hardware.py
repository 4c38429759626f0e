"""What the OpenCL and Vulkan runners do for GPUs and for Macs, against a CPU's driver that is made to look like one."""

from types import SimpleNamespace

import numpy as np
import pytest
from handmade import ENTRY, GUARD, run_guarded, scale
from toolchains import needs

from cubebuild.runtime import discover
from cubebuild.runtime.errors import DeviceLimit

ARRAYS = [np.ones(3, np.float32), np.zeros(0, np.float32), np.ones(3, np.float32)]


@needs("opencl")
@pytest.mark.parametrize(("platform", "seconds"), [("Other", 48e-9), ("Apple", 2e-6)])
def test_opencl_times_its_launches_alone_and_in_seconds(platform, seconds, monkeypatch):
    from cubebuild.runtime.devices import opencl

    device, starts = discover("opencl")[0], iter([1_000, 90_000])
    module = device.compile(scale("opencl", entries=(ENTRY, ENTRY)))
    monkeypatch.setattr(opencl, "_mach_tick", lambda: 125 / 3)
    stand_in = SimpleNamespace(native=SimpleNamespace(platform=SimpleNamespace(name=platform)))
    monkeypatch.setattr(device, "tick", opencl.OpenCLDevice.tick.func(stand_in))

    def enqueue(*arguments):
        return SimpleNamespace(profile=SimpleNamespace(start=(start := next(starts)), end=start + 24))

    monkeypatch.setattr(opencl.cl, "enqueue_nd_range_kernel", enqueue)
    monkeypatch.setattr(opencl.cl, "wait_for_events", lambda events: None)
    assert run_guarded(module, ARRAYS, {"n": 3, "a": 1.0})[1] == pytest.approx(seconds, rel=1e-9)


@needs("vulkan")
@pytest.mark.parametrize("is_offered", [True, False])
def test_moltenvk_is_asked_for_and_told_that_it_is_a_subset(is_offered, monkeypatch):
    import vulkan as vk

    from cubebuild.runtime.devices import vulkan, vulkan_queue

    class Asked(Exception):
        pass

    def offer(call, name):
        monkeypatch.setattr(vk, call, lambda *_: [SimpleNamespace(extensionName=name)] * is_offered)

    def refuse(request):
        names = [vk.ffi.string(request.ppEnabledExtensionNames[n]) for n in range(request.enabledExtensionCount)]
        raise Asked(request.flags, names)

    offer("vkEnumerateInstanceExtensionProperties", "VK_KHR_portability_enumeration")
    offer("vkEnumerateDeviceExtensionProperties", "VK_KHR_portability_subset")
    monkeypatch.setattr(vk, "vkCreateInstance", lambda request, _: refuse(request))
    monkeypatch.setattr(vk, "vkCreateDevice", lambda physical, request, _: refuse(request))
    with pytest.raises(Asked) as instance:
        vulkan.discover()
    with pytest.raises(Asked) as device:
        vulkan_queue.Queue(None, 0, None)
    assert instance.value.args == (is_offered, [b"VK_KHR_portability_enumeration"] * is_offered)
    assert device.value.args == (0, [b"VK_KHR_portability_subset"] * is_offered)


@needs("vulkan")
def test_a_fixed_plane_width_limits_the_planes_in_a_cube(monkeypatch):
    device = discover("vulkan")[0]
    monkeypatch.setattr(device, "fixes_plane_dim", True)
    monkeypatch.setattr(device, "_most_planes", 2)
    entry = ENTRY._replace(cube_dim=(2 * device.info.plane_dim + 1, 1, 1))
    with pytest.raises(DeviceLimit, match="at most 2 planes in a cube, and this needs 3"):
        device.compile(scale("vulkan", entries=(entry,), features=("planes",)))


@needs("vulkan")
def test_results_are_read_from_cached_memory(monkeypatch):
    from cubebuild.runtime.devices import vulkan_queue

    local, host, cached = 0b0001, 0b0110, 0b1000
    of_a_gpu = [local, host, host | cached, local | host]
    assert vulkan_queue.memory_type(of_a_gpu, 0b1111, on_host=True) == 2
    assert vulkan_queue.memory_type(of_a_gpu, 0b1011, on_host=True) == 1

    device, copies, copy = discover("vulkan")[0], [], vulkan_queue.VulkanBuffer._copy_to
    monkeypatch.setattr(device.queue, "memory_types", [flags & ~cached for flags in device.queue.memory_types])
    monkeypatch.setattr(vulkan_queue.VulkanBuffer, "_copy_to", lambda *pair: copies.append(copy(*pair)))
    (*_, storage), _ = run_guarded(device.compile(scale("vulkan")), ARRAYS, {"n": 3, "a": 1.0})
    assert storage[GUARD:-GUARD].view(np.float32).tolist() == [2, 2, 2]
    assert len(copies) >= len(ARRAYS)
