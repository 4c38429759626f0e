"""The structs of targets/_emulation/launch.h, which says what their fields mean."""

import ctypes
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_ssize_t, c_ubyte, c_uint, c_void_p
from enum import IntEnum

Triple = c_uint * 3
Problem = IntEnum(
    "Problem", "NONE FAILED NOT_EMULATED DIVERGENT DEADLOCK STUCK RACE STRAY READ_ONLY MISALIGNED UNWRITTEN", start=0
)
VERBS = ("reads", "writes", "atomically reads", "atomically writes", "atomically updates")  # by `Use`


class Region(ctypes.Structure):
    _fields_ = (("begin", c_ssize_t), ("size", c_size_t), ("is_writable", c_bool))


class Party(ctypes.Structure):
    _fields_ = (
        ("cube", c_size_t),
        ("unit", c_uint),
        ("use", c_ubyte),
        ("is_volatile", c_bool),
        ("file", c_char_p),
        ("line", c_int),
        ("calls", c_size_t * 24),
    )


class Report(ctypes.Structure):
    _fields_ = (
        ("problem", c_uint),
        ("why", ctypes.c_char * 512),
        ("one", Party),
        ("other", Party),
        ("region", c_int),
        ("offset", c_ssize_t),
        ("size", c_size_t),
    )


class Launch(ctypes.Structure):
    _fields_ = (
        ("entry", c_void_p),
        ("observer", c_void_p),
        ("regions", ctypes.POINTER(Region)),
        *((name, c_uint) for name in ("first_dynamic", "first_static", "first_variable", "region_count")),
        *((name, Triple) for name in ("cube_count", "cube_dim")),
        ("plane_dim", c_uint),
        *((name, c_bool) for name in ("returning_arrives", "is_in_lockstep", "has_forgotten", "has_unset_locals")),
        ("filler", c_ubyte),
        ("report", Report),
        ("undefined_shuffle", Party),
    )
