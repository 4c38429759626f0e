"""Vulkan GLSL: glslang makes the SPIR-V, and the driver gets it unchanged.

Going through wgpu would translate it again, which loses the result of a compare-and-swap and the sign of a conversion.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property

from cubebuild.codegen.artifact import Artifact
from cubebuild.ir.sources import OwnSource
from cubebuild.runtime import Dropped
from cubebuild.runtime.base import STORED_GRID, Device, DeviceInfo, LaunchLimits
from cubebuild.runtime.devices.mesa import INSTALL_DRIVER, no_desktop_complaints
from cubebuild.runtime.devices.probes import shipped_probe
from cubebuild.runtime.devices.shaders import (
    Dispatch,
    OwnShader,
    Pipeline,
    Recorder,
    ShaderDevice,
    ShaderQueue,
    generated_bindings,
    recorders_of,
)
from cubebuild.runtime.errors import CompileError, DeviceLimit, LaunchError, Unavailable
from cubebuild.runtime.memory import EMPTY_TENSOR_BYTES, Bytes, Memory, aligned_bytes, extent, narrowed
from cubebuild.runtime.own.bindings import Binding, Shader
from cubebuild.runtime.own.interface import OwnKernel
from cubebuild.runtime.own.vulkan import SpirvFile, assembly
from cubebuild.runtime.queues import WORD, Allocation, Wait, Window
from cubebuild.runtime.toolchains import spirv
from cubebuild.support.integers import round_up

try:
    import vulkan as vk
except OSError as problem:
    raise Unavailable("there is no Vulkan loader", INSTALL_DRIVER) from problem

from cubebuild.runtime.devices.vulkan_features import Features
from cubebuild.runtime.devices.vulkan_queue import Handle, Queue, VulkanBuffer, order_memory, owner_for, reporting

_OLDEST, _NEWEST = vk.VK_MAKE_VERSION(1, 1, 0), vk.VK_MAKE_VERSION(1, 3, 0)
_GPUS = (
    vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
    vk.VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
    vk.VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU,
)
_DEVICE_FEATURES = {
    "f64": "shaderFloat64",
    "i64": "shaderInt64",
    "atomics64": "shaderBufferInt64Atomics",
    "shared_atomics64": "shaderSharedInt64Atomics",
}
_PLANE_CAPABILITIES = tuple(f"GroupNonUniform{each}" for each in ("Vote", "Arithmetic", "Ballot", "Shuffle"))
_STORAGE, _UNIFORM = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
_STAGE, _BIND_POINT = vk.VK_SHADER_STAGE_COMPUTE_BIT, vk.VK_PIPELINE_BIND_POINT_COMPUTE


def discover() -> list[Device | Dropped]:
    spirv.find_tools()
    try:
        with no_desktop_complaints():
            listed = vk.vkEnumeratePhysicalDevices(vk.vkCreateInstance(_instance_request(), None))
    except vk.VkError as problem:
        raise Unavailable(f"Vulkan finds no driver ({type(problem).__name__})", INSTALL_DRIVER) from problem
    if not listed:
        raise Unavailable("Vulkan finds no device", INSTALL_DRIVER)
    about = {physical: vk.vkGetPhysicalDeviceProperties(physical) for physical in listed}
    usable, dropped = [], []
    for physical in sorted(listed, key=lambda each: (*_GPUS, about[each].deviceType).index(about[each].deviceType)):
        if about[physical].apiVersion < _OLDEST:
            dropped.append(Dropped(about[physical].deviceName, "it lacks Vulkan 1.1", INSTALL_DRIVER))
        elif not _compute_families(physical):
            dropped.append(Dropped(about[physical].deviceName, "it has no queue for compute shaders", INSTALL_DRIVER))
        else:
            usable.append(physical)
    return [*(_VulkanDevice(f"vulkan:{index}", physical) for index, physical in enumerate(usable)), *dropped]


def _instance_request() -> Handle:
    """The loader hides a driver that is built on another API, as MoltenVK is on Metal, unless it is asked for."""
    extension = vk.VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME
    is_offered = any(each.extensionName == extension for each in vk.vkEnumerateInstanceExtensionProperties(None))
    return vk.VkInstanceCreateInfo(
        flags=vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if is_offered else 0,
        pApplicationInfo=vk.VkApplicationInfo(apiVersion=_NEWEST),
        ppEnabledExtensionNames=[extension] if is_offered else None,
    )


def _compute_families(physical: Handle) -> list[int]:
    families = vk.vkGetPhysicalDeviceQueueFamilyProperties(physical)
    return [index for index, family in enumerate(families) if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT]


class _VulkanDevice(ShaderDevice):
    plane_probe, loop_probe = shipped_probe("vulkan/plane_probe.comp"), shipped_probe("vulkan/loop_probe.comp")
    half_probe = shipped_probe("vulkan/half_probe.comp")

    def __init__(self, id: str, physical: Handle) -> None:
        self._physical, self._about = physical, vk.vkGetPhysicalDeviceProperties(physical)
        version, most = self._about.apiVersion, self._about.limits
        sides, cubes = list(most.maxComputeWorkGroupSize), list(most.maxComputeWorkGroupCount)
        self.limits = LaunchLimits(most.maxComputeWorkGroupInvocations, sides, cubes, most.maxComputeSharedMemorySize)
        self._minor: int = vk.VK_VERSION_MINOR(min(version, _NEWEST))
        driver, self._planes = vk.VkPhysicalDeviceDriverProperties(), vk.VkPhysicalDeviceSubgroupProperties()
        sizes = vk.VkPhysicalDeviceSubgroupSizeControlProperties()
        for part in (self._planes, *((driver, sizes) if version >= _NEWEST else ())):
            query = vk.VkPhysicalDeviceProperties2(pNext=part)
            vk.vkGetPhysicalDeviceProperties2(physical, vk.ffi.addressof(query))
        # Asking for a width limits the planes in a cube, so it is done only where there is a choice.
        has_choice = sizes.minSubgroupSize != sizes.maxSubgroupSize
        self.fixes_plane_dim = has_choice and bool(sizes.requiredSubgroupSizeStages & _STAGE)
        self._most_planes: int = sizes.maxComputeWorkgroupSubgroups
        release = vk.ffi.string(driver.driverInfo).decode(errors="replace")
        title = f"Vulkan {vk.VK_VERSION_MAJOR(version)}.{vk.VK_VERSION_MINOR(version)} {release}".strip()
        is_gpu = self._about.deviceType in _GPUS
        name, width = self._about.deviceName, self._planes.subgroupSize
        architecture = "vulkan_f16" if self.features.has_narrow_types else ""
        super().__init__(DeviceInfo(id, name, title, is_gpu, "device", width, architecture=architecture))

    @cached_property
    def features(self) -> Features:
        return Features(self._physical, self._minor, self._planes.supportedOperations)

    @cached_property
    def queue(self) -> Queue:
        family = _compute_families(self._physical)[0]
        with reporting(Unavailable):
            return Queue(self._physical, family, self.features.request, self.features.extensions)

    def shaders_of(self, artifact: Artifact) -> Sequence[Shader]:
        bindings = generated_bindings(artifact, range(len(artifact.layout.buffers)))
        return [
            Shader(
                spirv.compile_spirv(artifact.source, launch),
                "main",
                bindings,
                entry.cube_dim,
                "planes" in artifact.features,
            )
            for launch, entry in enumerate(artifact.entries)
        ]

    def compile_own(self, source: OwnSource) -> OwnKernel:
        file = SpirvFile(source, f"1.{min(self._minor, 2)}")
        if (needed := spirv.vulkan_for(file.code)) > self._minor:
            raise DeviceLimit(f"{source.file.path} needs Vulkan 1.{needed}, which {self.info.name} lacks")
        if lacked := [name for name in file.capabilities if not self.features.has(name)]:
            raise DeviceLimit(
                f"{source.file.path} needs the capability `{lacked[0]}`, which cannot be had on {self.info.name}"
            )
        return OwnShader(self, file.reflect(source.entry))

    def with_last_loop(self, shader: Shader) -> Shader:
        return assembly.with_last_loop(shader)

    def pipeline(self, shader: Shader) -> Pipeline:
        most, tensors = self._about.limits, [each for each in shader.bindings if each.kind != "uniform"]
        self.check_limit("tensors", len(tensors), most.maxPerStageDescriptorStorageBuffers)
        self.check_limit(
            "uniform blocks", len(shader.bindings) - len(tensors), most.maxPerStageDescriptorUniformBuffers
        )
        self.check_limit("descriptor sets", len(shader.groups), most.maxBoundDescriptorSets)
        self.check_limit("bytes of push constants", shader.push_bytes, most.maxPushConstantsSize)
        if shader.uses_planes and self.fixes_plane_dim:
            planes = -(-math.prod(shader.cube_dim) // self._planes.subgroupSize)
            self.check_limit("planes in a cube", planes, self._most_planes)
        with reporting(CompileError):
            return _VulkanPipeline(self, shader)

    def submit(self, dispatches: Sequence[Dispatch]) -> float:
        recorders = recorders_of(dispatches)  # they must outlive the wait
        return self.enqueue(recorders)()

    def enqueue(self, recorders: Sequence[Recorder]) -> Callable[[], float]:
        def record(commands: Handle) -> None:
            for each in recorders:
                each(commands)

        with reporting(LaunchError):
            return self.queue.enqueue(record)

    def open_queue(self) -> ShaderQueue:
        return _TensorQueue(self, self._about.limits)

    def upload(self, storage: Bytes, offset: int, size: int) -> Memory:
        self.check_limit("bytes in a tensor", size, self._about.limits.maxStorageBufferRange)
        with reporting(LaunchError):
            return _Uploaded(self.queue, storage, offset, size)

    def moved(self, memory: Memory, offset: int) -> Memory:
        [own] = narrowed([memory], _VulkanMemory)
        return _VulkanMemory(own.buffer, offset, own.size)

    def read_grid(self, memory: Memory) -> bytes:
        [own], grid = narrowed([memory], _VulkanMemory), aligned_bytes(STORED_GRID.size)
        with reporting(LaunchError):
            own.buffer.read_into(grid, own.offset)
        return grid.tobytes()

    def plane_defect(self, units: int) -> str:
        return super().plane_defect(units) if self._has_planes else "it lacks some of the subgroup operations"

    @property
    def _has_planes(self) -> bool:
        return all(map(self.features.has, _PLANE_CAPABILITIES))

    def check_needs(self, artifact: Artifact) -> None:
        super().check_needs(artifact)
        if artifact.architecture == "vulkan_f16" and not self.features.has_narrow_types:
            raise DeviceLimit(f"{self.info.name} lacks some of what `vulkan_f16` uses; leave out --arch")
        for feature in artifact.features:
            if feature in _DEVICE_FEATURES and _DEVICE_FEATURES[feature] not in self.features.enabled:
                raise DeviceLimit(f"{self.info.name} does not support {feature}")


class _VulkanMemory(Memory):
    """Buffers and bindings are whole words, so a kernel may see up to three bytes more than its tensor."""

    def __init__(self, buffer: VulkanBuffer, offset: int, size: int) -> None:
        self.buffer, self.offset, self.size = buffer, offset, round_up(size, WORD) or EMPTY_TENSOR_BYTES
        self.binding = buffer.handle, offset, self.size  # a VkDescriptorBufferInfo


class _Uploaded(_VulkanMemory):
    def __init__(self, queue: Queue, storage: Bytes, offset: int, size: int) -> None:
        super().__init__(VulkanBuffer(queue, round_up(extent(storage, offset, size), WORD)), offset, size)
        self._storage = storage
        self.buffer.write(storage)

    def read_back(self) -> None:
        with reporting(LaunchError):
            self.buffer.read_into(self._storage)


class _VulkanPipeline(Pipeline):
    def __init__(self, device: _VulkanDevice, shader: Shader) -> None:
        super().__init__(shader)
        queue, owner, size = device.queue, owner_for(self), None
        self._queue, self._sets = queue, []
        for bindings in shader.groups:
            slots = [
                vk.VkDescriptorSetLayoutBinding(
                    binding=each.number, descriptorType=_kind(each), descriptorCount=1, stageFlags=_STAGE
                )
                for each in bindings
            ]
            self._sets.append(queue.create(owner, "DescriptorSetLayout", pBindings=slots or None))
        self._push_bytes = round_up(shader.push_bytes, WORD)
        pushed = [vk.VkPushConstantRange(stageFlags=_STAGE, size=self._push_bytes)] if self._push_bytes else None
        self._layout = queue.create(owner, "PipelineLayout", pSetLayouts=self._sets or None, pPushConstantRanges=pushed)
        if shader.uses_planes and device.fixes_plane_dim:
            size = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(requiredSubgroupSize=device.plane_dim())
        module = queue.create(owner, "ShaderModule", codeSize=len(shader.code), pCode=shader.code)
        stage = vk.VkPipelineShaderStageCreateInfo(pNext=size, stage=_STAGE, module=module, pName=shader.entry)
        request = vk.VkComputePipelineCreateInfo(stage=stage, layout=self._layout)
        self._handle = vk.vkCreateComputePipelines(queue.device, None, 1, [request], None)[0]
        owner.callback(vk.vkDestroyPipeline, queue.device, self._handle, None)

    def recorder(self, dispatch: Dispatch) -> Recorder:
        def record(commands: Handle) -> None:
            order_memory(commands)
            vk.lib.vkCmdBindPipeline(commands, _BIND_POINT, self._handle)
            if count := len(self._sets):
                vk.lib.vkCmdBindDescriptorSets(commands, _BIND_POINT, self._layout, 0, count, sets, 0, vk.ffi.NULL)
            if self._push_bytes:
                pushed = vk.ffi.from_buffer(dispatch.pushed.ljust(self._push_bytes, b"\0"))
                vk.vkCmdPushConstants(commands, self._layout, _STAGE, 0, self._push_bytes, pushed)
            if isinstance(cubes := dispatch.cubes, Memory):
                [stored] = narrowed([cubes], _VulkanMemory)
                vk.lib.vkCmdDispatchIndirect(commands, stored.buffer.handle, stored.offset)
            else:
                vk.lib.vkCmdDispatch(commands, *cubes)

        with reporting(LaunchError):
            memories = narrowed(dispatch.memories, _VulkanMemory)
            sets = self._descriptors(owner_for(record), memories) if self._sets else None
        return record

    @cached_property
    def _pool_request(self) -> Handle:
        sizes = [vk.VkDescriptorPoolSize(type=_kind(each), descriptorCount=1) for each in self.shader.bindings]
        return vk.VkDescriptorPoolCreateInfo(maxSets=len(self._sets), pPoolSizes=sizes)

    def _descriptors(self, owner: ExitStack, memories: Sequence[_VulkanMemory]) -> Handle:
        device = self._queue.device
        pool = vk.vkCreateDescriptorPool(device, self._pool_request, None)
        owner.callback(vk.lib.vkDestroyDescriptorPool, device, pool, vk.ffi.NULL)
        request = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=self._sets)
        sets = vk.vkAllocateDescriptorSets(device, request)
        # The binding's own constructors would take most of a call's time.
        buffers = vk.ffi.new("VkDescriptorBufferInfo[]", [memory.binding for memory in memories])
        writes = vk.ffi.new("VkWriteDescriptorSet[]", len(memories))
        for at, (write, each) in enumerate(zip(writes, self.shader.bindings, strict=True)):
            write.sType, write.descriptorType = vk.VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, _kind(each)
            write.dstSet, write.dstBinding = sets[each.group], each.number
            write.descriptorCount, write.pBufferInfo = 1, buffers + at
        vk.lib.vkUpdateDescriptorSets(device, len(writes), writes, 0, vk.ffi.NULL)
        return sets


class _TensorQueue(ShaderQueue):
    def __init__(self, device: _VulkanDevice, limits: Handle) -> None:
        super().__init__(device, limits.minStorageBufferOffsetAlignment)
        self._device, self._most_bytes = device, limits.maxStorageBufferRange

    def _allocate(self, size: int) -> Allocation:
        queue = self._device.queue
        with reporting(DeviceLimit):
            return Allocation(VulkanBuffer(queue, size), size)

    def memory(self, window: Window) -> Memory:
        self._device.check_limit("bytes in a tensor", window.size, self._most_bytes)
        return _VulkanMemory(window.allocation.native, window.offset, window.size)

    def _write(self, window: Window, data: Bytes) -> None:
        with reporting(LaunchError):
            window.allocation.native.write(data, window.offset)

    def _read(self, window: Window, data: Bytes) -> None:
        with reporting(LaunchError):
            window.allocation.native.read_into(data, window.offset)

    def _submit(self, commands: Sequence[Recorder]) -> Wait:
        return self._device.enqueue(commands)


def _kind(binding: Binding) -> int:
    return int(_UNIFORM if binding.kind == "uniform" else _STORAGE)
