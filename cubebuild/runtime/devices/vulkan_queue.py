"""A started Vulkan device: its one compute queue, and buffers."""

import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any, TypeAlias

import numpy as np
import vulkan as vk

from cubebuild.runtime.errors import CompileError, DeviceLimit, LaunchError, Unavailable
from cubebuild.runtime.memory import Bytes

Handle: TypeAlias = Any

_HOST = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_CACHED = _HOST | vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
_USAGE = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
)


@contextmanager
def reporting(kind: type[CompileError | DeviceLimit | LaunchError | Unavailable]) -> Iterator[None]:
    """The binding raises an exception named after each return code but success."""
    try:
        yield
    except (vk.VkError, vk.VkException) as problem:
        raise kind(f"Vulkan reports {type(problem).__name__}") from problem


_EVERYTHING = vk.VkMemoryBarrier(
    srcAccessMask=vk.VK_ACCESS_MEMORY_WRITE_BIT,
    dstAccessMask=vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT | vk.VK_ACCESS_HOST_READ_BIT,
)
_STAGES = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | vk.VK_PIPELINE_STAGE_HOST_BIT
_BARRIER = (*_STAGES, 0, 1, vk.ffi.addressof(_EVERYTHING), 0, vk.ffi.NULL, 0, vk.ffi.NULL)
_BEGINNING = vk.VkCommandBufferBeginInfo()
_FOR_EVER = 2**64 - 1


def order_memory(commands: Handle) -> None:
    """Whatever comes later, on the device or on the host, sees all earlier writes."""
    vk.lib.vkCmdPipelineBarrier(commands, *_BARRIER)  # `lib` spares the binding's conversions, at each dispatch


class Queue:
    def __init__(self, physical: Handle, family: int, features: Handle, extensions: Sequence[str] = ()) -> None:
        request = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, pQueuePriorities=[1.0])
        # A device that offers this extension, as MoltenVK does, must have it enabled.
        subset = vk.VK_KHR_PORTABILITY_SUBSET_EXTENSION_NAME
        is_subset = any(
            each.extensionName == subset for each in vk.vkEnumerateDeviceExtensionProperties(physical, None)
        )
        names = [*extensions, *[subset] * is_subset]
        description = vk.VkDeviceCreateInfo(
            pNext=features, pQueueCreateInfos=[request], ppEnabledExtensionNames=names or None
        )
        self.device = vk.vkCreateDevice(physical, description, None)
        self._queue = vk.vkGetDeviceQueue(self.device, family, 0)
        flags = vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT
        pool = vk.VkCommandPoolCreateInfo(flags=flags, queueFamilyIndex=family)
        self._pool = vk.vkCreateCommandPool(self.device, pool, None)
        self._idle: list[tuple[Handle, Handle, Handle]] = []  # command buffers, each with its fence and submission
        self._in_use = Lock()
        memory = vk.vkGetPhysicalDeviceMemoryProperties(physical)
        self.memory_types = [memory.memoryTypes[index].propertyFlags for index in range(memory.memoryTypeCount)]

    def create(self, owner: ExitStack, kind: str, **fields: object) -> Handle:
        """Most kinds of object are described, created and destroyed by functions that differ only in that name."""
        description = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        handle = getattr(vk, f"vkCreate{kind}")(self.device, description, None)
        owner.callback(getattr(vk, f"vkDestroy{kind}"), self.device, handle, None)
        return handle

    def run(self, record: Callable[[Handle], object]) -> float:
        """Seconds from submission to completion."""
        return self.enqueue(record)()

    def enqueue(self, record: Callable[[Handle], object]) -> Callable[[], float]:
        """Returns what waits for it, and gives the seconds since it was submitted."""
        with self._in_use:
            commands, fence, submission = slot = self._idle.pop() if self._idle else self._new_commands()
            vk.vkBeginCommandBuffer(commands, _BEGINNING)
            record(commands)
            order_memory(commands)
            vk.vkEndCommandBuffer(commands)
            vk.vkResetFences(self.device, 1, [fence])
            start = time.perf_counter()
            vk.vkQueueSubmit(self._queue, 1, [submission], fence)

        @cache  # the fence is another submission's afterwards
        def wait() -> float:
            with reporting(LaunchError):
                vk.vkWaitForFences(self.device, 1, [fence], vk.VK_TRUE, _FOR_EVER)
            self._idle.append(slot)
            return time.perf_counter() - start

        return wait

    def _new_commands(self) -> tuple[Handle, Handle, Handle]:
        one = vk.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
        fence = vk.vkCreateFence(self.device, vk.VkFenceCreateInfo(), None)
        commands = vk.vkAllocateCommandBuffers(self.device, one)[0]
        return commands, fence, vk.VkSubmitInfo(pCommandBuffers=[commands])


def owner_for(holder: object) -> ExitStack:
    """What it is given lasts as long as the holder. At exit the driver cleans up by itself."""
    owner = ExitStack()
    weakref.finalize(holder, owner.close).atexit = False
    return owner


def memory_type(types: Sequence[int], allowed: int, on_host: bool) -> int:
    """The index of the best. Vulkan promises the last choice for any buffer, and lists better types first."""
    choices = (_CACHED, _HOST) if on_host else (vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,)
    return next(
        index
        for wanted in choices
        for index, flags in enumerate(types)
        if allowed >> index & 1 and flags & wanted == wanted
    )


class VulkanBuffer:
    """A buffer in the device's own memory, unless it is `on_host`."""

    def __init__(self, queue: Queue, size: int, on_host: bool = False) -> None:
        self._queue, self.size, owner = queue, size, owner_for(self)
        self.handle = queue.create(owner, "Buffer", size=size, usage=_USAGE)
        needs = vk.vkGetBufferMemoryRequirements(queue.device, self.handle)
        kind = memory_type(queue.memory_types, needs.memoryTypeBits, on_host)
        flags = queue.memory_types[kind]
        # The host writes to uncached memory at full speed, but reads it many times more slowly than the device copies.
        self._is_read_in_place = on_host or flags & _CACHED == _CACHED
        request = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=kind)
        memory = vk.vkAllocateMemory(queue.device, request, None)
        owner.callback(vk.vkFreeMemory, queue.device, memory, None)
        vk.vkBindBufferMemory(queue.device, self.handle, memory, 0)
        self._mapped = None
        if flags & _HOST == _HOST:
            self._mapped = np.frombuffer(vk.vkMapMemory(queue.device, memory, 0, size, 0), np.uint8)

    def write(self, data: Bytes, offset: int = 0) -> None:
        if self._mapped is not None:
            self._mapped[offset : offset + len(data)] = data
        elif len(data):
            staging = VulkanBuffer(self._queue, len(data), on_host=True)
            staging.write(data)
            staging._copy_to(self, vk.VkBufferCopy(dstOffset=offset, size=len(data)))

    def read_into(self, data: Bytes, offset: int = 0) -> None:
        if self._mapped is not None and self._is_read_in_place:
            data[:] = self._mapped[offset : offset + len(data)]
        elif len(data):
            staging = VulkanBuffer(self._queue, len(data), on_host=True)
            self._copy_to(staging, vk.VkBufferCopy(srcOffset=offset, size=len(data)))
            staging.read_into(data)

    def _copy_to(self, other: "VulkanBuffer", region: Handle) -> None:
        self._queue.run(lambda commands: vk.vkCmdCopyBuffer(commands, self.handle, other.handle, 1, [region]))
